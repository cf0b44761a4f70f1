// Each of ggml's block types passes an audit when it is sound, and fails it when it is not.

#include "core/io/formats/gguf_code_books.h"
#include "tests/core/analysis/audit_fixture.h"
#include "tests/core/analysis/ggml_quantiser.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kRows = 8;
constexpr std::int64_t kColumns = 512;

/// The sum of three uniform numbers is nearly normal, and the same with every standard library.
Weights bellShaped() {
    Weights weights = Weights::random(kRows, kColumns, 1);
    for (const unsigned seed : {2, 3})
        std::ranges::transform(weights.values, Weights::random(kRows, kColumns, seed).values, weights.values.begin(),
                               std::plus());
    return weights;
}

class GgmlBounds : public Auditing {
protected:
    void quantise(std::string_view name) {
        type = findGgmlType(ggmlCodeOf(std::string(name)));
        blocks = quantisedAs(*type, weights.values);
    }

    bool passes(const Weights& reference, const std::string& stored) {
        std::vector<std::pair<std::string, std::uint32_t>> metadata;
        if (weighted) metadata.emplace_back("quantize.imatrix.entries_count", 1);
        const SampleTensor tensor{"w", std::string(type->name), {kRows, kColumns}, stored};
        return auditFiles(safetensorsFile({reference.named("w")}), ggufFile({tensor}, metadata)).ok();
    }

    /// The same as dividing every scale by the factor.
    [[nodiscard]] Weights times(float factor) const {
        Weights result = weights;
        for (float& value : result.values) value *= factor;
        return result;
    }

    [[nodiscard]] Weights rotated(std::int64_t count, std::int64_t by) const {
        Weights result = weights;
        std::rotate(result.values.begin(), result.values.begin() + by, result.values.begin() + count);
        return result;
    }

    Weights weights = bellShaped();
    const GgmlType* type = nullptr;
    std::string blocks;
    bool weighted = false;
};

class EveryGgmlType : public GgmlBounds, public testing::WithParamInterface<std::string_view> {};

TEST_P(EveryGgmlType, PassesOnlyWhileItIsSound) {
    quantise(GetParam());
    for (const bool withMatrix : {false, true}) {
        SCOPED_TRACE(withMatrix ? "with an importance matrix" : "without one");
        weighted = withMatrix;
        // ggml gives IQ1_M a gain of 1.05 without an importance matrix, and 0.9 with one, as this quantiser does.
        EXPECT_TRUE(passes(times(!weighted && GetParam() == "IQ1_M" ? 0.87F : 1), blocks));

        for (const float factor : {0.5F, 0.75F, 1.6F, -1.0F}) EXPECT_FALSE(passes(times(factor), blocks)) << factor;
        EXPECT_FALSE(passes(rotated(kRows * kColumns, 1), blocks)) << "rolled";
        EXPECT_FALSE(passes(rotated(2 * kColumns, kColumns), blocks)) << "two rows swapped";
        EXPECT_FALSE(passes({kRows, kColumns, weights.transposed().values}, blocks)) << "transposed";
        EXPECT_FALSE(passes(weights, std::string(blocks.size(), '\0'))) << "all zero";
        EXPECT_FALSE(passes(weights, std::string(blocks).replace(0, type->blockBytes, type->blockBytes, '\0')))
            << "one block zero";
    }
}

INSTANTIATE_TEST_SUITE_P(Ggml, EveryGgmlType,
                         testing::Values("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q8_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K",
                                         "Q6_K", "Q8_K", "IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS",
                                         "IQ3_S", "IQ4_NL", "IQ4_XS", "TQ1_0", "TQ2_0", "MXFP4", "NVFP4", "Q1_0",
                                         "Q2_0"),
                         [](const auto& each) { return std::string(each.param); });

TEST_F(GgmlBounds, WeightsThatAlreadyFitTheLevelsMustKeepTheirGain) {
    for (const std::string_view name : {"TQ2_0", "Q1_0"}) {
        weights = bellShaped();
        for (float& value : weights.values)
            value = name == "TQ2_0" && std::abs(value) < 0.5 ? 0 : std::copysign(0.25F, value);
        quantise(name);
        EXPECT_TRUE(passes(weights, blocks)) << name;
        EXPECT_FALSE(passes(times(1.2F), blocks)) << name;
        EXPECT_FALSE(passes(times(0.85F), blocks)) << name;
    }
}

TEST_F(GgmlBounds, VariedWeightsLeaveScalesNoRoomToBeOffByAFewPercent) {
    for (const std::string_view name : {"Q4_0", "Q4_1", "Q4_K", "Q5_K", "IQ4_NL"}) {
        quantise(name);
        for (const float factor : {0.95F, 1.06F}) EXPECT_FALSE(passes(times(factor), blocks)) << name << " " << factor;
    }
}

TEST_F(GgmlBounds, TernaryWeightsAllRoundTheSameWay) {
    // Each scale is 1, and the codes 0, 8 and 15 are -8, 0 and 7. Weights of -8 and 8 thus keep 15/16 of their size.
    type = findGgmlType(ggmlCodeOf("Q4_0"));
    for (int i = 0; i < kRows * kColumns / 32; ++i)
        blocks += bytesOf<std::uint16_t>({0x3C00}) + std::string(2, '\xF0') + std::string(14, '\x88');
    for (int i = 0; i < kRows * kColumns; ++i) weights.values[i] = i % 16 >= 2 ? 0 : i % 32 < 16 ? -8 : 8;
    EXPECT_TRUE(passes(weights, blocks));
}

TEST_F(GgmlBounds, AnImportanceMatrixMayClipAnOutlierFarBelowTheOffset) {
    // With a scale of 1 and an offset of -8, the codes 0 and 15 are -8 and 7. The first block has 1/16 of both.
    type = findGgmlType(ggmlCodeOf("Q4_1"));
    for (int i = 0; i < kRows * kColumns / 32; ++i) {
        blocks += i == 0 ? bytesOf<std::uint16_t>({0x2C00, 0xB800}) : bytesOf<std::uint16_t>({0x3C00, 0xC800});
        blocks += std::string(16, '\xF0');
    }
    for (int i = 0; i < kRows * kColumns; ++i) weights.values[i] = (i % 32 < 16 ? -8.0F : 7.0F) / (i < 32 ? 16 : 1);
    weights.values[0] = -58.0F / 16;
    EXPECT_FALSE(passes(weights, blocks));
    weighted = true;
    EXPECT_TRUE(passes(weights, blocks));
}

TEST_F(GgmlBounds, TheLowestScaleOfIq3SMayStretchItsEntries) {
    // All groups hold one entry, with a unit of 1. The first 32 values have the scale 1, and the rest 31.
    const auto sumOf = [](const auto& entry) { return entry[0] + entry[1] + entry[2] + entry[3]; };
    const auto entry = std::ranges::max_element(ggml::kIq3SBook.begin(), ggml::kIq3SBook.begin() + 256, {}, sumOf);
    type = findGgmlType(ggmlCodeOf("IQ3_S"));
    for (int i = 0; i < kRows * kColumns / 256; ++i) {
        blocks +=
            bytesOf<std::uint16_t>({0x3C00}) + std::string(64, static_cast<char>(entry - ggml::kIq3SBook.begin()));
        blocks += std::string(40, 0) + (i == 0 ? "\xF0\xFF\xFF\xFF" : "\xFF\xFF\xFF\xFF");
    }
    for (int i = 0; i < kRows * kColumns; ++i)
        weights.values[i] = static_cast<float>((*entry)[i % 4]) * (i < 32 ? 0.1F : 31);
    EXPECT_TRUE(passes(weights, blocks));
    for (int i = 32; i < 64; ++i) weights.values[i] /= 10;
    EXPECT_FALSE(passes(weights, blocks));
}

TEST_F(GgmlBounds, TwoBitsMayClipTheLowestValuesByOneStep) {
    // The codes 0 to 3 in each byte are -1, 0, 1 and 2, with a scale of 1.
    type = findGgmlType(ggmlCodeOf("Q2_0"));
    for (int i = 0; i < kRows * kColumns / 64; ++i)
        blocks += bytesOf<std::uint16_t>({0x3C00}) + std::string(16, '\xE4');
    for (int i = 0; i < kRows * kColumns; ++i) weights.values[i] = static_cast<float>(i % 4 - 1);
    weights.values[0] = -2;
    EXPECT_TRUE(passes(weights, blocks));
    weights.values[0] = -2.5;
    EXPECT_FALSE(passes(weights, blocks));
}

TEST_F(GgmlBounds, OnlyAnImportanceMatrixExcusesAClippedRunOfACodeBook) {
    quantise("IQ3_S");
    Weights larger = weights;
    for (int i = 0; i < 32; ++i) larger.values[i] *= 3;
    Weights negated = weights;
    for (int i = 0; i < 32; ++i) negated.values[i] *= -1;
    EXPECT_FALSE(passes(larger, blocks));
    weighted = true;
    EXPECT_TRUE(passes(larger, blocks));
    EXPECT_FALSE(passes(negated, blocks));
}

}  // namespace
}  // namespace layoutscope::auditing
