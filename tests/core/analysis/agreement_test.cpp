// compare, explain and audit give one answer under one tolerance.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/analysis/audit/audit.h"
#include "core/analysis/compare/compare.h"
#include "tests/core/analysis/made_tensors.h"
#include "tests/support/listed_tensor.h"
#include "tests/support/random_conversion.h"

namespace layoutscope {
namespace {

struct RandomPair {
    explicit RandomPair(Random& random)
        : shape{random.between(1, 3), random.between(1, 20), random.between(1, 6), random.between(1, 9)},
          reference(tensorOf({0}, {})),
          other(reference) {
        std::normal_distribution<double> normal;
        const double unit = random.pick(std::array{1e-7, 0.02, 1.0, 1.0, 300.0});
        const std::int64_t kind = random.between(0, 5);
        std::vector<double> values(elementCount(shape));
        for (double& value : values) {
            const double draw = normal(random.engine());
            value = kind == 0   ? std::round(50 * std::abs(draw))
                    : kind == 1 ? unit
                                : unit * (kind == 2 ? std::max(draw - 1, 0.0) : draw);
        }
        if (kind > 0 && random.chance(10)) values[0] = random.pick(std::array{HUGE_VAL, std::nan("")});
        const std::array floats{DType::Float64, DType::Float32, DType::Float32, DType::Float16, DType::BFloat16};
        reference = tensorOf(values, shape, kind == 0 && random.chance(50) ? DType::Int32 : random.pick(floats));

        const double size = random.pick(std::array{1e-7, 1e-5, 1e-3, 0.1});
        const std::int64_t change = random.between(0, 6);
        for (double& value : values) {
            if (change == 0) value += size * unit * normal(random.engine());
            if (change == 1) value *= 1 + size;
        }
        if (change == 2) values[random.between(0, std::ssize(values) - 1)] += size * unit;
        if (change == 3) std::ranges::shuffle(values, random.engine());
        const DType dtype = random.pick(floats);
        other = tensorOf(values, shape, dtype, random.pick(std::array{"plain", "plain", "NHWC", "NC1HWC0"}),
                         parseFill(random.chance(10) ? "1" : "0", dtype));
    }

    Shape shape;
    Tensor reference;
    Tensor other;
};

/// The rule, written out.
bool agreeByHand(const RandomPair& pair, double relative, double absolute) {
    const SlotRange all{0, elementCount(pair.shape)};
    return std::ranges::equal(ElementStream(pair.reference).values(all), ElementStream(pair.other).values(all),
                              [&](double x, double y) {
                                  return x == y || (std::isnan(x) && std::isnan(y)) ||
                                         (std::isfinite(x) && std::abs(y - x) <= absolute + relative * std::abs(x));
                              });
}

TEST(Agreement, TheCommandsGiveOneAnswerUnderOneTolerance) {
    int passed = 0;
    constexpr int kPairs = 120;
    for (int seed = 0; seed < kPairs; ++seed) {
        Random random(seed);
        const RandomPair pair(random);
        const std::array<std::optional<double>, 4> choices{0.0, 3e-6, 2e-3, 0.3};
        const std::optional<double> relative = random.chance(20) ? std::nullopt : random.pick(choices);
        const std::optional<double> absolute = relative && random.chance(30) ? std::nullopt : random.pick(choices);

        const Comparison compared = compareTensors(pair.reference, pair.other, {relative, absolute});
        const Explanation explained =
            explain(pair.reference, {pair.other}, {.relative = relative, .absolute = absolute});
        const auditing::Audit audited = auditing::runAudit(listingOf(pair.reference), listingOf(pair.other),
                                                           {.relative = relative, .absolute = absolute});
        EXPECT_EQ(explained.verdict == Verdict::Match, compared.equal())
            << "seed " << seed << ": " << explained.summary;
        EXPECT_EQ(audited.ok(), compared.equal()) << "seed " << seed;
        if (relative && absolute) {
            EXPECT_EQ(compared.mismatched == 0, agreeByHand(pair, *relative, *absolute)) << "seed " << seed;
        }
        passed += compared.equal() ? 1 : 0;
    }
    EXPECT_GT(passed, kPairs / 4);
    EXPECT_LT(passed, kPairs * 3 / 4);
}

TEST(Agreement, ByDefaultExplainMatchesWhatComparePassesUnlessErrorsPointOneWay) {
    for (int seed = 1000; seed < 1120; ++seed) {
        Random random(seed);
        const RandomPair pair(random);
        const Explanation explained = explain(pair.reference, {pair.other});
        const auto pointsOneWay = [](const Candidate& c) { return c.has(Fault::Rounding) || c.has(Fault::Scale); };
        if (std::ranges::any_of(explained.candidates, pointsOneWay)) continue;
        EXPECT_EQ(explained.verdict == Verdict::Match, compareTensors(pair.reference, pair.other).equal())
            << "seed " << seed << ": " << explained.summary;
    }
}

}  // namespace
}  // namespace layoutscope
