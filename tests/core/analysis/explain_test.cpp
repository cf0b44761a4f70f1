#include "core/analysis/explain/explain.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/report/explanation_words.h"
#include "tests/core/analysis/made_tensors.h"
#include "tests/support/explain_trial.h"

namespace layoutscope {
namespace {

using Faults = std::vector<Fault>;

std::vector<double> normals(const Shape& shape, std::uint64_t seed = 1) {
    std::mt19937_64 random(seed);
    std::normal_distribution<float> normal;
    std::vector<double> values(elementCount(shape));
    for (double& value : values) value = normal(random);
    return values;
}

template <typename Change>
std::vector<double> changed(std::vector<double> values, const Change& change) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = change(values[i], i);
    return values;
}

class Explain : public testing::Test {
protected:
    void use(const Shape& newShape) {
        shape = newShape;
        values = normals(shape);
    }
    [[nodiscard]] Tensor reference() const { return tensorOf(values, shape); }
    /// The verdict, with the best candidate left in `best`.
    Verdict verdictOn(const Suspect& suspect, const ExplainOptions& options = {}) {
        const Explanation explanation = explain(reference(), suspect, options);
        best = explanation.candidates.empty() ? std::nullopt : std::optional(explanation.candidates.front());
        return explanation.verdict;
    }
    void expectRecovered(const Shape& newShape, const std::string& layout, std::string_view words) {
        use(newShape);
        const Tensor packed = tensorOf(values, shape, DType::Float16, layout);
        ASSERT_EQ(verdictOn(bareBytes(packed)), Verdict::Explained) << layout;
        EXPECT_TRUE(sameBytes(best->layout, packed.layout())) << layout << " became " << best->layout.text();
        EXPECT_EQ(best->dtype, DType::Float16);
        EXPECT_EQ(best->faults, layout.starts_with("(g k)") ? Faults{Fault::MovedRuns} : Faults{}) << layout;
        EXPECT_NE(best->summary.find(words), std::string::npos) << best->summary;
    }

    Shape shape{2, 20, 5, 7};
    std::vector<double> values = normals(shape);
    std::optional<Candidate> best;
};

TEST_F(Explain, ACastInTheSameOrderMatches) {
    EXPECT_EQ(verdictOn(bareBytes(tensorOf(values, shape, DType::BFloat16))), Verdict::Match);
    EXPECT_EQ(best->dtype, DType::BFloat16);
    EXPECT_EQ(verdictOn({tensorOf(values, shape, DType::Float16, "NC1HWC0")}), Verdict::Match);
}

TEST_F(Explain, WrongValuesAmongMasksAreNotNoise) {
    shape = {200'000};
    for (const int kept : {1, 5}) {
        values.assign(shape[0], -1e9);
        std::vector<double> found = values;
        for (int i = 0; i < kept; ++i) {
            values[i * 30'011 + 7] = 10.5 + i;
            found[i * 30'011 + 7] = -3.25 - i * i * 7 % 11;
        }
        EXPECT_NE(verdictOn({tensorOf(found, shape)}), Verdict::Match) << kept;
        EXPECT_TRUE(!best || best->noisy == 0) << kept;
    }
}

TEST_F(Explain, NamesCatalogLayouts) {
    expectRecovered({2, 20, 5, 7}, "nChw16c", "layout NC1HWC0");
    expectRecovered({20, 28, 3, 3}, "FRACTAL_Z:groups=4", "FRACTAL_Z");
    expectRecovered({24, 64}, "SWIZZLE_128B", "swizzled");
}

TEST_F(Explain, RecoversLayoutsThatHaveNoName) {
    expectRecovered({13, 22, 2, 3}, "(n1 n0) (c1 c0) h w -> w c1 n1 h c0 n0, n0=5, c0=6", "c is cut into blocks of 6");
    expectRecovered({4, 9, 9}, "c h w -> c (h w) | c p -> c p, p=86",
                    "the plane pitch is 86 elements, where a plane has 81");
    expectRecovered({64, 20}, "(g k) w -> (g[0,3,1,2] k) w, g=4",
                    "blocks of 16 along the row axis are in the order 0, 3, 1, 2");
    expectRecovered({96, 16}, "(h two d) k -> (h d two) k, h=3, two=2", "rotary permutation for 3 heads");
    expectRecovered({10, 240}, "o (c p) -> o (p c), c=16", "taken as 16×15");
    expectRecovered({3, 10, 12}, "c h w -> c[::-1] h w | c h w -> h w c, c=4",
                    "(BGR against RGB); the channels come last (HWC); each pixel is padded to 4 channels");
    expectRecovered({3, 10, 12}, "pad:h=1+2,w=2+1", "border");
    expectRecovered({6, 5, 7}, "c h w -> c (h w) | c (k1 k0) -> k1 c k0, k0=8", "35 padded to 40");
}

TEST_F(Explain, SaysWhichAxesWereMerged) {
    expectRecovered({2, 5, 6, 11}, "n c h w -> n (c h) w | n (a b) w -> n a w b, b=8",
                    "the axes c h w are merged into one, chw; chw, taken as 4×8×11");
}

TEST_F(Explain, DirtAfterTheLastSliceIsPaddingButMoreDataIsLeftOver) {
    use({3, 20, 5, 7});
    const auto followedBy = [&](const std::vector<double>& tail) {
        std::vector<double> all = values;
        all.insert(all.end(), tail.begin(), tail.end());
        EXPECT_EQ(verdictOn(bareBytes(tensorOf(all, {std::ssize(all)}))), Verdict::Explained);
        return std::pair(best->dirtyPadding, best->spareBytes);
    };
    using Counts = std::pair<std::int64_t, std::int64_t>;
    EXPECT_EQ(followedBy(std::vector<double>(700, NAN)), Counts(700, 0));
    EXPECT_EQ(best->layout.deviceShape(), (Shape{4, 20, 5, 7}));
    EXPECT_EQ(followedBy(std::vector<double>(699, 7)), Counts(0, 4 * 699));
    EXPECT_EQ(followedBy(normals({700}, 2)), Counts(0, 4 * 700));
}

TEST_F(Explain, RecoversBordersThatCopy) {
    expectRecovered({3, 10, 12}, "pad:h=1,w=1,mode=reflect", "h: reflected border of 1 + 1");
    expectRecovered({3, 10, 12}, "pad:h=0+1,w=0+1,mode=replicate", "w: replicated border of 0 + 1");
    expectRecovered({1, 20, 9, 11}, "pad:h=2+3,w=3+2,mode=reflect | NHWC", "w: reflected border of 3 + 2");
    expectRecovered({2, 20, 9, 11}, "pad:h=2,w=2,mode=replicate | NC1HWC0", "c is cut into blocks of 16");
}

TEST_F(Explain, ASmallErrorInOneChannelIsNotNoise) {
    const auto faulty = changed(values, [](double x, std::size_t i) { return i / 35 % 20 == 3 ? 1.1 * x : x; });
    for (const DType dtype : {DType::Float32, DType::Float16}) {
        ASSERT_EQ(verdictOn({tensorOf(faulty, shape, dtype)}), Verdict::Explained);
        EXPECT_TRUE(best->summary.starts_with("Only channel 3 was multiplied by 1.1.")) << best->summary;
        ASSERT_EQ(verdictOn({tensorOf(faulty, shape, dtype)}, {.admitsChanges = false}), Verdict::Partial);
        EXPECT_EQ(best->where, "all in channel 3");
    }
}

TEST_F(Explain, AMaskDoesNotHideTheValuesBesideIt) {
    for (const double kept : {0, 1}) {
        const auto masked = [&](double x, std::size_t i) { return i % 7 <= i / 7 % 5 ? x : kept * x - 1e4; };
        values = changed(normals(shape), masked);
        EXPECT_EQ(verdictOn({tensorOf(values, shape, DType::BFloat16)}), Verdict::Match);
        const Verdict unrelated = verdictOn({tensorOf(changed(normals(shape, 2), masked), shape)});
        EXPECT_TRUE(unrelated == Verdict::Partial || unrelated == Verdict::Unexplained) << nameOf(unrelated);
    }
}

TEST_F(Explain, AWrongTokenIsNotExplainedAway) {
    values = changed(values, [](double x, std::size_t) { return std::round(std::abs(x) * 10000); });
    const auto wrong = changed(values, [](double x, std::size_t i) { return i == 9 ? x + 1 : x; });
    ASSERT_EQ(verdictOn({tensorOf(wrong, shape, DType::Int32)}), Verdict::Partial);
    EXPECT_EQ(best->where, "only at [0, 0, 1, 2]");
}

TEST_F(Explain, HugeValuesDoNotMatchWhateverTheyAre) {
    const auto times = [&](double factor) {
        return tensorOf(changed(values, [&](double x, std::size_t) { return x * factor; }), shape, DType::Float64);
    };
    EXPECT_EQ(explain(times(1e307), {times(1e307)}).verdict, Verdict::Match);
    EXPECT_NE(explain(times(1e307), {times(2e307)}).verdict, Verdict::Match);
}

TEST_F(Explain, FindsScaleAndBiasThroughQuantisation) {
    const auto quantised = changed(values, [](double x, std::size_t) { return std::nearbyint(x * 25 + 128); });
    ASSERT_EQ(verdictOn(bareBytes(tensorOf(quantised, shape, DType::UInt8, "n c h w -> w n h c"))), Verdict::Explained);
    EXPECT_EQ(best->faults, Faults{Fault::Scale});
    EXPECT_NEAR(best->rescale.scale, 25, 0.03);
    EXPECT_NEAR(best->rescale.bias, 128, 0.03);
}

TEST_F(Explain, NamesEachFaultOfTheBytes) {
    const Tensor half = tensorOf(values, shape, DType::Float16);
    std::vector<std::byte> bytes(half.stored().footprint().begin(), half.stored().footprint().end());
    for (std::size_t i = 0; i < bytes.size(); i += 2) std::swap(bytes[i], bytes[i + 1]);
    bytes.insert(bytes.begin(), 7, std::byte{0x41});
    ASSERT_EQ(verdictOn(bareBytes(bytes)), Verdict::Explained);
    EXPECT_EQ(best->faults, (Faults{Fault::ByteOrder, Fault::Header}));
    EXPECT_EQ(best->byteOffset, 7);

    StoredArray mislabelled = half.stored();
    mislabelled.dtype = DType::BFloat16;
    ASSERT_EQ(verdictOn({Tensor(mislabelled)}), Verdict::Explained);
    EXPECT_EQ(best->faults, Faults{Fault::WrongDType});

    ASSERT_EQ(verdictOn(bareBytes(tensorOf(values, shape, DType::Float16, "NC1HWC0", 0x7E00))), Verdict::Explained);
    EXPECT_EQ(best->dirtyPadding, 2 * 12 * 5 * 7);
}

TEST_F(Explain, NamesRoundingAndOverflow) {
    const auto cut = changed(values, [](double x, std::size_t) {
        return std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(x)) & 0xFFFF0000);
    });
    for (const DType dtype : {DType::BFloat16, DType::Float32}) {
        ASSERT_EQ(verdictOn({tensorOf(cut, shape, dtype)}), Verdict::Explained);
        EXPECT_EQ(best->faults,
                  (dtype == DType::BFloat16 ? Faults{Fault::Rounding} : Faults{Fault::Precision, Fault::Rounding}));
    }
    values[3] = 1e5;
    values[9] = -1e6;
    ASSERT_EQ(verdictOn({tensorOf(values, shape, DType::Float16)}), Verdict::Explained);
    EXPECT_EQ(best->overflowed, 2);
}

TEST_F(Explain, LeftOverBytesAreNeverAMatch) {
    std::vector<double> longer = values;
    longer.insert(longer.end(), {1, 2, 3});
    ASSERT_EQ(verdictOn({tensorOf(longer, {std::ssize(longer)})}), Verdict::Explained);
    EXPECT_EQ(best->spareBytes, 12);
}

TEST_F(Explain, OneWrongElementOutsideTheSampleIsFound) {
    use({300, 1000});
    const Tensor other =
        tensorOf(changed(values, [](double x, std::size_t i) { return i == 123'456 ? x + 1 : x; }), shape);
    ASSERT_EQ(verdictOn({other}), Verdict::Partial);
    EXPECT_EQ(best->mismatched, 1);
    EXPECT_EQ(best->where, "only at [123, 456]");
    EXPECT_EQ(matchedText(*best), "99.9%");
}

TEST_F(Explain, RestoresWithNanWhereValuesAreLost) {
    const auto isLost = [](std::size_t i) { return i / 35 % 20 >= 16; };
    const Suspect suspect =
        bareBytes(tensorOf(changed(values, [&](double x, std::size_t i) { return isLost(i) ? 0 : 4 * x; }), shape,
                           DType::Float32, "NHWC"));
    ASSERT_EQ(verdictOn(suspect), Verdict::Partial);
    EXPECT_EQ(best->where, "all in channels 16 to 19 (the last partial block of 16)");
    const std::vector<double> restored =
        ElementStream(restore(reference(), suspect, *best)).values({0, std::ssize(values)});
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (std::abs(values[i]) > 0.01) {
            ASSERT_TRUE(isLost(i) ? std::isnan(restored[i]) : restored[i] == values[i]) << i;
        }
    }
}

TEST_F(Explain, UnrelatedAndShuffledValuesAreUnexplained) {
    EXPECT_EQ(verdictOn({tensorOf(normals(shape, 2), shape)}), Verdict::Unexplained);
    EXPECT_EQ(verdictOn(bareBytes(tensorOf(std::vector<double>(values.size()), shape))), Verdict::Unexplained);
    use({40});
    std::vector<double> shuffled = values;
    std::ranges::shuffle(shuffled, std::mt19937_64(1));
    EXPECT_EQ(verdictOn({tensorOf(shuffled, shape)}), Verdict::Unexplained);
}

TEST_F(Explain, SharedZerosOfSparseDataExplainNothing) {
    const auto sparse = [](double x, std::size_t) { return x > 2 ? x : 0; };
    values = changed(values, sparse);
    EXPECT_EQ(verdictOn({tensorOf(changed(normals(shape, 2), sparse), shape)}), Verdict::Unexplained);
    EXPECT_EQ(verdictOn({tensorOf(values, shape, DType::Float32, "NHWC")}), Verdict::Match);
    EXPECT_EQ(verdictOn(bareBytes(tensorOf(values, shape, DType::Float32, "NHWC"))), Verdict::Explained);
}

TEST_F(Explain, IdenticalDataMatchesHoweverAlikeItIs) {
    values.assign(values.size(), 1);
    EXPECT_EQ(verdictOn({reference()}), Verdict::Match);
    EXPECT_EQ(verdictOn(bareBytes(reference())), Verdict::Match);
    use({0, 3});
    EXPECT_EQ(verdictOn({reference()}), Verdict::Match);
}

TEST_F(Explain, ErrorsBeyondTheToleranceAreNamedByTheirKind) {
    const std::vector<double> draws = normals(shape, 2);
    const auto faultsOn = [&](const auto& change) {
        EXPECT_EQ(verdictOn({tensorOf(changed(values, change), shape)}), Verdict::Explained);
        return best ? best->faults : Faults{};
    };
    EXPECT_EQ(faultsOn([&](double x, std::size_t i) { return x + 0.01 * draws[i]; }), Faults{Fault::Noise});
    EXPECT_NEAR(best->relativeError(), 0.01, 0.001);
    EXPECT_EQ(faultsOn([&](double x, std::size_t i) { return x * (i / 35 % 2 == 0 ? 1.04 : 0.96); }),
              Faults{Fault::AxisScale});
    const std::vector<double> halves =
        ElementStream(tensorOf(values, shape, DType::Float16)).values({0, std::ssize(values)});
    EXPECT_EQ(faultsOn([&](double, std::size_t i) { return halves[i]; }), Faults{Fault::Precision});
    EXPECT_EQ(best->through, DType::Float16);
    EXPECT_EQ(verdictOn({tensorOf(halves, shape)}, {.relative = 1e-3, .absolute = 1e-6}), Verdict::Match);
}

TEST_F(Explain, ASmallScaleIsNoMatchThoughTheToleranceAdmitsIt) {
    const auto scaled = changed(values, [](double x, std::size_t) { return 1.01 * x; });
    ASSERT_EQ(verdictOn({tensorOf(scaled, shape, DType::BFloat16)}), Verdict::Explained);
    EXPECT_NEAR(best->rescale.scale, 1.01, 1e-3);
}

TEST_F(Explain, SmallErrorsInOnePlaceAreLocatedAndNotCalledNoise) {
    use({32, 48});
    values = changed(values, [](double x, std::size_t i) { return i / 48 == 9 ? x / 2000 : x; });
    const auto zeroed = changed(values, [](double x, std::size_t i) { return i / 48 == 9 ? 0 : x; });
    ASSERT_EQ(verdictOn({tensorOf(zeroed, shape, DType::BFloat16)}), Verdict::Partial);
    EXPECT_EQ(best->where, "all in row 9");
    EXPECT_EQ(best->faults, Faults{Fault::MissingValues});
}

TEST_F(Explain, AMaskThatOverflowedIsAnOverflow) {
    use({32, 32});
    values = changed(
        values, [](double x, std::size_t i) { return i % 32 > i / 32 ? std::numeric_limits<float>::lowest() : x; });
    ASSERT_EQ(verdictOn({tensorOf(values, shape, DType::BFloat16)}), Verdict::Explained);
    EXPECT_EQ(best->faults, Faults{Fault::Overflow});
    values = changed(values, [](double x, std::size_t) { return x < -1e30 ? x : 0; });
    EXPECT_NE(verdictOn({tensorOf(values, shape, DType::BFloat16)}), Verdict::Match);
    EXPECT_EQ(best.value().faults, Faults{Fault::Overflow});
}

TEST_F(Explain, AReshapeIsNoMatch) {
    use({6, 8});
    ASSERT_EQ(verdictOn({tensorOf(values, {8, 6})}), Verdict::Explained);
    EXPECT_NE(best->summary.find("reshaped to [8, 6]"), std::string::npos);
    EXPECT_EQ(verdictOn({tensorOf(values, {48})}), Verdict::Match);
}

TEST_F(Explain, ErrorsIncludeTheValuesThatAreMissing) {
    use({32, 48});
    values[5] = -7;
    ASSERT_EQ(
        verdictOn({tensorOf(changed(values, [](double x, std::size_t i) { return i % 48 == 5 ? 0 : x; }), shape)}),
        Verdict::Partial);
    EXPECT_EQ(best->maxAbsError, 7);
    EXPECT_EQ(best->missing, 32);
}

TEST_F(Explain, WithNoAnswerThereIsStillANearestReading) {
    const std::vector<double> draws = normals(shape, 2);
    const auto blurred = changed(values, [&](double x, std::size_t i) { return x + 0.75 * draws[i]; });
    const Explanation explanation = explain(reference(), bareBytes(tensorOf(blurred, shape, DType::Float16, "NHWC")));
    ASSERT_EQ(explanation.verdict, Verdict::Unexplained);
    EXPECT_EQ(explanation.nearest.value().layout.text(), "NHWC");
    EXPECT_EQ(explanation.nearest->dtype, DType::Float16);
    EXPECT_NEAR(explanation.nearest->cosine, 0.8, 0.03);  // 1 / √(1 + 0.75²)
    EXPECT_NE(explanation.summary.find("upstream"), std::string::npos);
}

TEST_F(Explain, BytesThatNothingFitsAreReadInTheClaimedLayout) {
    use({16, 16, 3, 3});
    const Tensor unrelated = tensorOf(normals({8 * elementCount(shape)}, 2), {8 * elementCount(shape)});
    const std::pair<int, DType> dtypesByBytesPerElement[] = {
        {2, DType::Float16},
        {8, DType::Float64},  // These fill the shape.
        {9, DType::Float32},  // The reference's, though float64 would have room too.
        {3, DType::Float16},  // The widest that has room.
    };
    for (const auto& [bytes, dtype] : dtypesByBytesPerElement) {
        const Suspect suspect = bareBytes(unrelated.stored().footprint().first(bytes * values.size()));
        const Candidate nearest = explain(reference(), suspect).nearest.value();
        EXPECT_EQ(nearest.layout.text(), "plain") << bytes;
        EXPECT_EQ(nearest.dtype, dtype) << bytes;
    }
}

TEST_F(Explain, SymmetricDataIsAmbiguous) {
    use({12, 12});
    values = changed(values, [&](double x, std::size_t i) { return x + values[i % 12 * 12 + i / 12]; });
    const Explanation explanation =
        explain(reference(), {tensorOf(changed(values, [](double x, std::size_t) { return 2 * x; }), shape)});
    EXPECT_EQ(explanation.verdict, Verdict::Ambiguous);
    EXPECT_EQ(explanation.candidates.size(), 2U);
    EXPECT_NE(explanation.summary.find("probe --shape"), std::string::npos);
}

TEST_F(Explain, StopsWhenAsked) {
    std::stop_source stop;
    const PassControl control{stop.get_token(), [&](double) { stop.request_stop(); }};
    EXPECT_THROW((void)explain(reference(), {tensorOf(normals(shape, 2), shape)}, {}, control), Cancelled);
}

std::int64_t fromEnvironment(const char* name, std::int64_t otherwise) {
    const char* text = std::getenv(name);
    return text == nullptr ? otherwise : parseInteger(text).value_or(otherwise);
}

// Each of these tempts a cause that fits and did not happen: scales for the columns of sparse data, a curve from a
// float to its upper byte, log on the upper bytes of codes, and exp with a scale for each line in place of a softmax.
TEST(ExplainTrials, NoCauseIsInventedWhereOneWouldFit) {
    for (const std::uint64_t seed : {43176, 43563, 41328, 41211}) {
        const ExplainTrial trial = makeExplainTrial(seed);
        const Explanation explanation = explain(trial.reference, trial.suspect);
        EXPECT_EQ(judgeTrial(trial, explanation), TrialOutcome::Recovered) << trial.story << '\n'
                                                                           << explanation.summary;
    }
}

// EXPLAIN_TRIALS and EXPLAIN_FIRST_SEED give a longer run, or one seed. EXPLAIN_UNRELATED is a percentage.
TEST(ExplainTrials, NearlyAllAreRecoveredAndNoneIsWrong) {
    const std::int64_t first = fromEnvironment("EXPLAIN_FIRST_SEED", 0);
    const std::int64_t trials = fromEnvironment("EXPLAIN_TRIALS", 120);
    std::int64_t recovered = 0;
    std::int64_t unrelated = 0;
    for (std::int64_t seed = first; seed < first + trials; ++seed) {
        const ExplainTrial trial = makeExplainTrial(seed, static_cast<int>(fromEnvironment("EXPLAIN_UNRELATED", 12)));
        const Explanation explanation = explain(trial.reference, trial.suspect);
        const TrialOutcome outcome = judgeTrial(trial, explanation);
        const std::string account =
            fmt::format("seed {}: {}\n    {}: {}", seed, trial.story, nameOf(explanation.verdict), explanation.summary);
        EXPECT_NE(outcome, TrialOutcome::Wrong) << account;
        if (outcome == TrialOutcome::Missed) fmt::print("missed {}\n", account);
        recovered += outcome == TrialOutcome::Recovered && trial.related ? 1 : 0;
        unrelated += trial.related ? 0 : 1;
    }
    fmt::print("{} of {} related pairs recovered; {} pairs were unrelated\n", recovered, trials - unrelated, unrelated);
    EXPECT_GE(recovered * 100, (trials - unrelated) * 95);
}

}  // namespace
}  // namespace layoutscope
