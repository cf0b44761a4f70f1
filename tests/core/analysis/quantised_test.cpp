// A quantised tensor does not set its own tolerance.

#include "core/io/quantisation.h"
#include "core/values/block_grid.h"
#include "tests/core/analysis/audit_fixture.h"
#include "tests/support/graph_samples.h"

namespace layoutscope::auditing {
namespace {

class Quantised : public Auditing {
protected:
    /// With one scale, and the codes rounded to nearest.
    static Tensors withScale(const Weights& source, float scale) {
        std::string codes;
        for (const float value : source.values) codes += static_cast<char>(std::lround(value / scale));
        return {{"w", "I8", {source.rows, source.columns}, codes}, {"w_scale", "F32", {}, bytesOf<float>({scale})}};
    }

    bool passes(const Tensors& other) { return audit({weights.named("w")}, other).ok(); }

    Weights weights = Weights::random(32, 64, 1);
};

TEST_F(Quantised, AStepMayBeTwiceTheFinestButNotFarMore) {
    EXPECT_TRUE(passes(withScale(weights, 1.0F / 127)));
    EXPECT_TRUE(passes(withScale(weights, 1.0F / 64)));
    EXPECT_FALSE(passes(withScale(weights, 1.0F / 16)));
    EXPECT_FALSE(passes(withScale(weights, 10)));
}

TEST_F(Quantised, AFewCodesMayCarryTheErrorsOfOthersButNotAWholeRow) {
    const auto nudged = [&](int count, int stride, int by) {
        Tensors other = withScale(weights, 1.0F / 120);
        for (int i = 0; i < count; ++i) other[0].data[i * stride] = static_cast<char>(other[0].data[i * stride] + by);
        return other;
    };
    EXPECT_TRUE(passes(nudged(30, 65, 2)));
    EXPECT_FALSE(passes(nudged(1, 1, 6)));
    EXPECT_FALSE(passes(nudged(64, 1, 1)));
    // Each error is allowed, but their RMS is not.
    EXPECT_FALSE(passes(nudged(290, 7, 3)));
}

TEST_F(Quantised, CodesMustBeRoundedAndNotCut) {
    Tensors other = withScale(weights, 1.0F / 127);
    std::ranges::transform(weights.values, other[0].data.begin(),
                           [](float value) { return static_cast<char>(value * 127); });
    EXPECT_FALSE(passes(other));
}

TEST_F(Quantised, ScalesMayNotChangeOnceTheCodesAreChosen) {
    // So coarse a rounding loses 2% of the energy, which alone would excuse a gain of 0.96.
    const auto passesWith = [&](float factor, bool transposed) {
        const Weights source = transposed ? weights.transposed() : weights;
        std::string codes;
        for (std::size_t i = 0; i < source.values.size(); i += 2)
            codes += static_cast<char>((std::lround(source.values[i] * 3.5F) & 15) |
                                       std::lround(source.values[i + 1] * 3.5F) * 16);
        const std::string graph = samples::onnxInitializer("w", 22, {source.rows, source.columns}, codes) +
                                  samples::onnxInitializer("s", 1, {32}, bytesOf(std::vector(32, factor / 3.5F))) +
                                  samples::onnxNode("DequantizeLinear", {"w", "s"}, {"v"},
                                                    samples::onnxAttribute("axis", transposed ? 1 : 0));
        const std::string multiplied =
            graph + samples::onnxNode("Gemm", {"x", "v"}, {"y"}, samples::onnxAttribute("transB", transposed ? 0 : 1));
        return auditFiles(safetensorsFile({weights.named("fc.weight")}), samples::onnxModelOf(multiplied)).ok();
    };
    weights = Weights::random(32, 256, 1);
    for (const bool transposed : {false, true}) {
        EXPECT_TRUE(passesWith(1, transposed));
        EXPECT_TRUE(passesWith(0.996F, transposed));
        EXPECT_FALSE(passesWith(0.96F, transposed));
        EXPECT_FALSE(passesWith(1.025F, transposed));
    }
}

TEST_F(Quantised, AFaintRowMayRoundToZeroUnderAStepThatItShares) {
    // Half a step is 0.0039.
    for (int i = 0; i < 64; ++i) weights.values[64 + i] *= 0.003F;
    const Tensors other = withScale(weights, 1.0F / 127);
    ASSERT_EQ(other[0].data.substr(64, 64), std::string(64, 0));
    EXPECT_TRUE(passes(other));
    weights.values[70] = 0.006F;
    EXPECT_CONTAINS(textOf(audit({weights.named("w")}, other)), "set to zero");
}

TEST_F(Quantised, ARowWithAScaleOfItsOwnMayBecomeZeroOnlyIfItWasDead) {
    Tensors other = weights.asScaledInt8("w", 1, 64);
    other[0].data.replace(64, 64, 64, 0);
    for (int i = 0; i < 64; ++i) weights.values[64 + i] *= 0.003F;
    EXPECT_CONTAINS(textOf(audit({weights.named("w")}, other)), "set to zero");
    for (int i = 0; i < 64; ++i) weights.values[64 + i] *= 0.01F;
    EXPECT_TRUE(passes(other));
}

TEST_F(Quantised, AnOutlierIsNoExcuseForOrdinaryRowsThatBecameZero) {
    weights.values[0] = 1270;
    EXPECT_CONTAINS(textOf(audit({weights.named("w")}, withScale(weights, 10))), "set to zero");
}

TEST_F(Quantised, OneOrdinaryRowAmongManyMayRoundToZero) {
    const auto passesWithSmallRows = [&](int rows) {
        weights = Weights::random(128, 64, 1);
        weights.values.back() = 127;
        for (int i = 0; i < rows * 64; ++i) weights.values[i] = i % 2 == 0 ? 0.45F : -0.45F;
        return passes(withScale(weights, 1));
    };
    EXPECT_TRUE(passesWithSmallRows(1));
    EXPECT_FALSE(passesWithSmallRows(32));
}

TEST_F(Quantised, AColumnMayNotVanishWithinTheLeewayOfItsValues) {
    weights.values[0] = 127 * 0.4F;
    Tensors other = withScale(weights, 0.4F);
    EXPECT_TRUE(passes(other));
    for (int row = 0; row < 32; ++row) other[0].data[row * 64 + 9] = 0;
    EXPECT_CONTAINS(textOf(audit({weights.named("w")}, other)), "set to zero");
}

TEST_F(Quantised, RowsAreDeadBesideTheLiveOnesHoweverManyDied) {
    for (int i = 0; i < 20 * 64; ++i) weights.values[i] *= i < 64 ? 1e-5F : 1e-12F;
    Tensors other = weights.asScaledInt8("w", 1, 64);
    other[0].data.replace(0, 64, 64, 0);
    EXPECT_TRUE(passes(other));
    other[0].data.replace(25L * 64, 64, 64, 0);
    EXPECT_FALSE(passes(other));
}

TEST_F(Quantised, AWideStepMayCostGainWhicheverSideComesFirst) {
    // A step of 1.6 rounds five in six of the values to zero, which takes over a tenth off the gain.
    weights = Weights::random(512, 256, 1);
    for (std::size_t i = 0; i < weights.values.size(); ++i) weights.values[i] *= i % 4 == 0 ? 2.4F : 0.7F;
    weights.values[0] = 1.6F * 127;
    const Tensors other = withScale(weights, 1.6F);
    EXPECT_TRUE(passes(other));
    EXPECT_TRUE(audit(other, {weights.named("w")}).ok());
}

TEST_F(Quantised, TheQuantiserMayHaveBeenGivenFloat16) {
    // Under a scale of 2^-13, E4M3's least value is 2^-22. Float16 rounds 0.53 of that to half, and half goes to zero.
    weights = {1, 64, std::vector<float>(64, 448 * 0x1p-13F)};
    const Tensors other{{"w", "F8_E4M3", {1, 64}, std::string(1, 0) + std::string(63, 0x7E)},
                        {"w_scale", "F32", {}, bytesOf<float>({0x1p-13F})}};
    weights.values[0] = 0.53F * 0x1p-22F;
    EXPECT_TRUE(passes(other));
    weights.values[0] = 0.8F * 0x1p-22F;
    EXPECT_FALSE(passes(other));
}

TEST_F(Quantised, AFloorUnderTheScaleMayCoarsenOnlyADeadRow) {
    const auto passesWithRowOf = [&](float size, float floor) {
        weights = Weights::random(32, 64, 1);
        for (int i = 0; i < 64; ++i) weights.values[i] *= size;
        Tensors other = weights.asScaledInt8("w", 1, 64);
        other[1].data.replace(0, 4, bytesOf<float>({floor}));
        for (int i = 0; i < 64; ++i) other[0].data[i] = static_cast<char>(std::lround(weights.values[i] / floor));
        return passes(other);
    };
    EXPECT_TRUE(passesWithRowOf(2.2e-7F, std::numeric_limits<float>::epsilon()));
    EXPECT_TRUE(passesWithRowOf(1e-3F, 1e-4F));
    EXPECT_FALSE(passesWithRowOf(0.1F, 0.01F));
}

TEST_F(Quantised, TwoSchemesOfOneOriginalMayDifferByTheErrorsOfBoth) {
    // Q4_0 clips this value by a whole step of 1/8, and int8 moves it another half of 1/64 the other way.
    weights.values[5] = 1.008F;
    const std::string fine = safetensorsFile(withScale(weights, 1.0F / 64));
    EXPECT_TRUE(auditFiles(fine, ggufFile({weights.asQ4("w")})).ok());
    EXPECT_TRUE(auditFiles(ggufFile({weights.asQ4("w")}), fine).ok());
    weights.values[5] = 0.75F;
    EXPECT_FALSE(auditFiles(fine, ggufFile({weights.asQ4("w")})).ok());
    EXPECT_FALSE(auditFiles(ggufFile({weights.asQ4("w")}), fine).ok());
}

TEST_F(Quantised, BlocksWhoseStepsAreTooWideFail) {
    for (float& value : weights.values) value /= 20;
    EXPECT_FALSE(auditFiles(safetensorsFile({weights.named("w")}), ggufFile({weights.asQ4("w")})).ok());
}

TEST_F(Quantised, ACopyOfQuantisedWeightsMustKeepCodesAndScales) {
    const Tensors original = withScale(weights, 1.0F / 127);
    EXPECT_TRUE(audit(original, original).ok());
    Tensors other = original;
    other[1].data = bytesOf<float>({10.0F / 127});
    EXPECT_CONTAINS(textOf(audit(original, other)), "multiplied by 10");
    other = original;
    other[0].data[9] ^= 1;
    EXPECT_FALSE(audit(original, other).ok());
}

TEST_F(Quantised, ScalesThatATensorCarriesItselfCount) {
    const auto withItsOwn = [&](float scale) {
        const Tensors stored = withScale(weights, 1.0F / 127);
        Listing listing = *openCheckpoint(folder.write("codes", safetensorsFile({stored[0]})));
        const auto describe = [scale, load = listing.tensors[0].load] {
            return scaledCodes(
                load(), {32, 64},
                {.storage = Buffer::copyOf(std::as_bytes(std::span(&scale, 1))), .dtype = DType::Float32});
        };
        listing.tensors[0].quantised = std::make_shared<const QuantisedWeight>(
            QuantisedWeight{.scheme = "scaled int8", .shape = {32, 64}, .describe = describe});
        return std::make_shared<const Listing>(listing);
    };
    const auto original = openCheckpoint(folder.write("original", safetensorsFile({weights.named("w")})));
    EXPECT_TRUE(runAudit(original, withItsOwn(1.0F / 127)).ok());
    EXPECT_FALSE(runAudit(original, withItsOwn(10.0F / 127)).ok());
}

TEST_F(Quantised, TheScalesOfASquareMatrixMayFollowEitherAxis) {
    weights = Weights::random(48, 48, 2);
    for (int i = 0; i < 48 * 48; ++i) weights.values[i] *= std::abs(weights.values[i]) * static_cast<float>(1 + i % 5);
    for (const auto& [rows, columns] : {std::pair(1, 48), {48, 1}}) {
        Tensors other = weights.asScaledInt8("w", rows, columns);
        other[1].shape = {48};
        EXPECT_TRUE(passes(other)) << rows;
    }
}

TEST_F(Quantised, APartOfAFusedTensorSharesItsScale) {
    Weights small = Weights::random(16, 64, 2);
    for (float& value : small.values) value /= 8;
    EXPECT_EQ(summaryOf(audit({weights.named("a"), small.named("b")}, withScale(weights.above(small), 1.0F / 127))),
              "2 of 2 pairs ok");
}

TEST(BlockGrid, RunsNameTheBlockOfEachPosition) {
    const Shape shape{3, 5, 7};
    for (const Shape& block : {Shape{1, 1, 1}, {1, 5, 7}, {3, 5, 7}, {3, 1, 7}, {2, 2, 3}, {1, 5, 1}, {3, 2, 7}}) {
        const Shape counts{ceilDiv(3, block[0]), ceilDiv(5, block[1]), ceilDiv(7, block[2])};
        std::int64_t next = 4;
        BlockGrid(shape, block).forEachRun({4, 101}, [&](std::int64_t begin, std::int64_t end, std::int64_t number) {
            ASSERT_EQ(4 + begin, next);
            for (; next < 4 + end; ++next) {
                const Index at = unflatten(shape, next);
                ASSERT_EQ(number, flatten(counts, {at[0] / block[0], at[1] / block[1], at[2] / block[2]}));
            }
        });
        EXPECT_EQ(next, 101);
        EXPECT_EQ(BlockGrid(shape, block).count(), elementCount(counts));
    }
}

}  // namespace
}  // namespace layoutscope::auditing
