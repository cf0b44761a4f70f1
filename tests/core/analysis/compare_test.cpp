#include "core/analysis/compare/compare.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "core/report/reports.h"
#include "tests/core/analysis/made_tensors.h"

namespace layoutscope {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<double> counting(const Shape& shape) {
    std::vector<double> values(elementCount(shape));
    std::iota(values.begin(), values.end(), 1);
    return values;
}

std::string whereZeroed(const Shape& shape, const std::function<bool(const Index&)>& zeroed) {
    std::vector<double> values = counting(shape);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] *= zeroed(unflatten(shape, i)) ? 0 : 1;
    return compareTensors(tensorOf(counting(shape), shape), tensorOf(values, shape)).where;
}

TEST(Compare, FiguresAreThoseOfAHandCalculation) {
    const Comparison result = compareTensors(tensorOf({3, 4, 0, 1}, {4}), tensorOf({4, 2, 0, 1}, {4}, DType::Float16));
    EXPECT_EQ(result.mismatched, 2);
    EXPECT_EQ(result.maxAbsError, 2);
    EXPECT_EQ(result.maxRelError, 0.5);
    EXPECT_EQ(result.maxUlpError, 512);
    EXPECT_DOUBLE_EQ(result.rmse, std::sqrt(5.0 / 4));
    EXPECT_DOUBLE_EQ(result.cosine, 21 / std::sqrt(26.0 * 21));
    ASSERT_EQ(result.worst.size(), 2U);
    EXPECT_EQ(result.worst[0].index, Index{1});
    EXPECT_EQ(result.worst[0].other, 2);
}

TEST(Compare, ToleranceFollowsTheNarrowerDType) {
    const Tensor reference = tensorOf({1.0003}, {1});
    EXPECT_TRUE(compareTensors(reference, tensorOf({1}, {1}, DType::Float16)).equal());
    EXPECT_FALSE(compareTensors(reference, tensorOf({1}, {1})).equal());
    EXPECT_TRUE(compareTensors(reference, tensorOf({1}, {1}), {.absolute = 1e-3}).equal());
}

TEST(Compare, TheAbsoluteToleranceScalesWithTheReference) {
    for (const double unit : {1e-30, 1e-6, 1.0, 1e12}) {
        const auto equalTo = [&](double residue, double sign) {
            return compareTensors(tensorOf({1.3 * unit, -0.7 * unit, 0, 2.1 * unit}, {4}),
                                  tensorOf({sign * 1.3 * unit, -0.7 * unit, residue * unit, 2.1 * unit}, {4}))
                .equal();
        };
        EXPECT_TRUE(equalTo(1e-7, 1)) << unit;
        EXPECT_FALSE(equalTo(1e-3, 1)) << unit;
        EXPECT_FALSE(equalTo(0, -1)) << unit;
    }
}

TEST(Compare, DataFarFromZeroIsHeldToItsSpread) {
    const Tensor times = tensorOf({1.7e9 + 0.5, 1.7e9 + 1.5, 1.7e9 + 2.5}, {3}, DType::Float64);
    EXPECT_EQ(compareTensors(times, tensorOf({1.7e9 + 2.5, 1.7e9 + 1.5, 1.7e9 + 0.5}, {3}, DType::Float64)).mismatched,
              2);
}

TEST(Compare, AMaskDoesNotWidenTheTolerance) {
    const auto masked = [](double offset) {
        std::vector<double> values(256, -1e9);
        for (int i = 0; i < 100; ++i) values[i] = std::sin(i) + offset;
        return tensorOf(values, {256});
    };
    EXPECT_EQ(compareTensors(masked(0), masked(1e-3)).mismatched, 100);
    EXPECT_TRUE(compareTensors(tensorOf({0, -1e4}, {2}), tensorOf({0, -1e4}, {2}, DType::BFloat16)).equal());
}

TEST(Compare, HoweverFewValuesAMaskLeavesTheyAreCheckedClosely) {
    for (const double mask : {-1e9, double{std::numeric_limits<float>::lowest()}, -9999.5, 9.96921e36}) {
        for (const int kept : {1, 5, 50, 400}) {
            std::vector<double> wanted(400'000, mask);
            for (std::size_t i = 0; kept == 50 && mask == -1e9 && i < wanted.size(); i += 3) wanted[i] = 3 * mask;
            std::vector<double> found = wanted;
            for (int i = 0; i < kept; ++i) found[i * 997 + 1] = (wanted[i * 997 + 1] = 5.5 + i % 7) + 0.01;
            EXPECT_EQ(compareTensors(tensorOf(wanted, {400'000}), tensorOf(found, {400'000})).mismatched, kept) << mask;
        }
    }
    EXPECT_EQ(compareTensors(tensorOf({0, -1e9, 0, 0}, {4}), tensorOf({0, -1e9, 1, 0}, {4})).mismatched, 1);
}

TEST(Compare, EveryValueDecidesWhetherATensorHoldsWholeNumbers) {
    const Shape shape{1'000'003};
    const auto survivesHalf = [&](const std::vector<double>& values) {
        return compareTensors(tensorOf(values, shape), tensorOf(values, shape, DType::Float16)).equal();
    };
    std::vector<double> values(shape[0]);
    values[777] = 2049;
    EXPECT_FALSE(survivesHalf(values));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 50);
    values[999'777] = 0.3;
    EXPECT_TRUE(survivesHalf(values));
}

TEST(Compare, WithNoFinitePairThereAreNoFigures) {
    const double nan = std::nan("");
    const Comparison lost = compareTensors(tensorOf({1.5, nan}, {2}), tensorOf({nan, 2.5}, {2}));
    EXPECT_FALSE(lost.hasFigures);
    EXPECT_EQ(lost.cosine, 0);
    EXPECT_TRUE(compareTensors(tensorOf({1.5, 2.5}, {2}), tensorOf({nan, 2.5}, {2})).hasFigures);
}

TEST(Compare, WholeNumbersMustBeEqualWhateverHoldsThem) {
    for (const DType dtype : {DType::Int64, DType::Float32}) {
        const Tensor ids = tensorOf({7, 2049, 1000001}, {3}, dtype);
        EXPECT_TRUE(compareTensors(ids, tensorOf({7, 2049, 1000001}, {3}, DType::Float64)).equal());
        EXPECT_EQ(compareTensors(ids, tensorOf({7, 2049, 1000002}, {3})).mismatched, 1);
        EXPECT_EQ(compareTensors(tensorOf({7, 2049}, {2}, dtype), tensorOf({7, 2049}, {2}, DType::Float16)).mismatched,
                  1);
    }
}

TEST(Compare, ACastMayFlushNegligibleValuesButNotTheTensor) {
    const auto survives = [](const std::vector<double>& values) {
        return compareTensors(tensorOf(values, {3}), tensorOf(values, {3}, DType::Float16)).equal();
    };
    EXPECT_TRUE(survives({1e-9, -2e-9, 0.001}));
    EXPECT_FALSE(survives({1e-9, -2e-9, 3e-9}));
}

TEST(Compare, FiguresOfALargeTensorAreThoseOfAPlainLoop) {
    const Shape shape{37, 60001};
    std::vector<double> xs(elementCount(shape));
    std::vector<double> ys(xs.size());
    for (std::size_t i = 0; i < xs.size(); ++i) {
        xs[i] = static_cast<float>(std::sin(static_cast<double>(i)));
        ys[i] = static_cast<float>(xs[i] + 1e-3 * std::cos(static_cast<double>(i) * 0.37) *
                                               static_cast<double>(i % 1013) / 1013);
    }
    double squares = 0, mostRelative = 0, mostPlaces = 0;
    std::vector<double> errors;
    for (std::size_t i = 0; i < xs.size(); ++i) {
        const double error = errors.emplace_back(std::abs(ys[i] - xs[i]));
        squares += error * error;
        if (xs[i] == 0) continue;
        mostRelative = std::max(mostRelative, error / std::abs(xs[i]));
        mostPlaces = std::max(mostPlaces, std::ldexp(error, 23 - std::ilogb(xs[i])));
    }
    std::ranges::partial_sort(errors, errors.begin() + 10, std::greater{});
    const Comparison result = compareTensors(tensorOf(xs, shape), tensorOf(ys, shape), {.absolute = 0.01});
    EXPECT_TRUE(result.equal());
    EXPECT_NEAR(result.rmse / std::sqrt(squares / static_cast<double>(xs.size())), 1, 1e-6);
    EXPECT_NEAR(result.maxRelError / mostRelative, 1, 1e-5);
    EXPECT_NEAR(result.maxUlpError / mostPlaces, 1, 1e-5);
    for (std::size_t i = 0; i < 10; ++i) EXPECT_NEAR(std::abs(result.worst.at(i).error), errors[i], 1e-10);
}

TEST(Compare, NanAndInfinityAgreeOnlyWithThemselves) {
    const Comparison result = compareTensors(tensorOf({kNan, kInfinity, kInfinity, 1, 5}, {5}),
                                             tensorOf({kNan, kInfinity, -kInfinity, kNan, 5}, {5}));
    EXPECT_EQ(result.mismatched, 2);
    EXPECT_EQ(result.otherSpecials.nan, 2);
    EXPECT_EQ(result.referenceSpecials.infinite, 2);
    EXPECT_EQ(result.maxAbsError, 0);
}

TEST(Compare, WideIntegersDifferByOne) {
    const auto one = [](std::int64_t value) {
        return Tensor(
            {.storage = Buffer::copyOf(std::as_bytes(std::span(&value, 1))), .dtype = DType::Int64, .shape = {1}});
    };
    const std::int64_t large = std::int64_t{1} << 60;
    EXPECT_EQ(compareTensors(one(large), one(large - 1)).maxAbsError, 1);
    EXPECT_EQ(compareTensors(one(large), one(large - 1)).worst.at(0).error, -1);
    EXPECT_TRUE(compareTensors(one(large), one(large)).equal());

    const Comparison listed = compareTensors(one(large), one(large - 1));
    EXPECT_EQ(jsonOf(listed)["worst"][0]["other"].dump(), "1152921504606846975");
    EXPECT_EQ(std::get<Table>(textOf(listed, one(large), one(large - 1)).back()).rows.at(0),
              (Row{"[0]", "1152921504606846976", "1152921504606846975", "-1"}));
}

TEST(Compare, OneWrongWideIntegerIsFoundAmongEqualRunsOfEitherSign) {
    for (const auto& [dtype, size] : {std::pair(DType::Int64, 0x1p62), std::pair(DType::UInt64, 0x3p62)}) {
        std::vector<std::uint64_t> bits(300'000, std::uint64_t{3} << 62);
        const auto tensor = [&] {
            return Tensor(
                {.storage = Buffer::copyOf(std::as_bytes(std::span(bits))), .dtype = dtype, .shape = {600, 500}});
        };
        const Tensor reference = tensor();
        bits[432 * 500 + 7] += 3;
        const Comparison result = compareTensors(reference, tensor());
        EXPECT_EQ(result.mismatched, 1);
        EXPECT_EQ(result.worst.at(0).index, (Index{432, 7}));
        EXPECT_EQ(result.worst.at(0).error, 3);
        EXPECT_DOUBLE_EQ(result.referenceRms, size);
        EXPECT_DOUBLE_EQ(result.rmse, 3 / std::sqrt(300'000.0));
    }
}

TEST(Compare, WideIntegersAreWrongAtAnyPlaceInARun) {
    std::vector<std::int64_t> values(70'001, std::int64_t{1} << 62);
    const auto tensor = [&] {
        return Tensor(
            {.storage = Buffer::copyOf(std::as_bytes(std::span(values))), .dtype = DType::Int64, .shape = {70'001}});
    };
    const Tensor reference = tensor();
    for (std::size_t at = 0; at < values.size(); at += 175) ++values[at];
    const Comparison result = compareTensors(reference, tensor());
    EXPECT_EQ(result.mismatched, 401);
    EXPECT_DOUBLE_EQ(result.rmse, std::sqrt(401 / 70'001.0));
    EXPECT_DOUBLE_EQ(result.referenceRms, 0x1p62);
}

TEST(Compare, AmongManyWrongBytesOnlyTheLowestThatRoseByOneWasClamped) {
    const std::vector<double> lowest(400'000, -128);
    std::vector<double> other(lowest.size(), 5);
    other[333'333] = -127;
    const Comparison result =
        compareTensors(tensorOf(lowest, {400, 1000}, DType::Int8), tensorOf(other, {400, 1000}, DType::Int8));
    EXPECT_EQ(result.mismatched, 400'000);
    EXPECT_EQ(result.overflowed, 1);
}

TEST(Compare, ManyNansOfTheOtherSideAreCountedAndLocatedAmongFiniteMismatches) {
    std::vector<double> values(400'000, 2);
    const Tensor reference = tensorOf(values, {400, 1000});
    for (std::size_t at = 3; at < values.size(); at += 10) {
        values[at] = at % 20 == 3 ? kNan : -kInfinity;
        values[at + 4] = 0;
    }
    const Comparison result = compareTensors(reference, tensorOf(values, {400, 1000}));
    EXPECT_EQ(result.mismatched, 80'000);
    EXPECT_EQ(result.missing, 40'000);
    EXPECT_EQ(result.notFinite, 40'000);
    EXPECT_EQ(result.otherSpecials.nan, 20'000);
    EXPECT_EQ(result.otherSpecials.infinite, 20'000);
    EXPECT_EQ(result.mismatches.last, 399'997);
    EXPECT_EQ(std::ranges::count(result.mismatches.indices.at(1), true), 200);
    EXPECT_DOUBLE_EQ(result.rmse, 2.0 / 3);  // One in nine of the finite values is off by 2.
}

TEST(Compare, PaddingIsCheckedAgainstTheFill) {
    const Shape shape{1, 3, 2, 2};
    const Tensor reference = tensorOf(counting(shape), shape);
    const std::uint64_t seven = parseFill("7", DType::Float16);
    const Tensor blocked = tensorOf(counting(shape), shape, DType::Float16, "nChw4c", seven);
    const Comparison result = compareTensors(reference, blocked);
    EXPECT_EQ(result.mismatched, 0);
    EXPECT_EQ(result.padding.dirty, 4);
    EXPECT_EQ(result.padding.firstDirtySlot, 3);
    EXPECT_FALSE(result.equal());
    EXPECT_TRUE(compareTensors(reference, blocked, {.fillBits = seven}).equal());
}

TEST(Compare, TheCopiesInABorderAreChecked) {
    const Tensor reference = tensorOf({1, 2, 3}, {3});
    const Layout reflected = Layout::make("pad:w=2+1,mode=reflect", {3}, DType::Float32);
    EXPECT_TRUE(compareTensors(reference, {tensorOf({3, 2, 1, 2, 3, 2}, {6}).stored(), reflected}).equal());
    const Comparison replicated = compareTensors(reference, {tensorOf({3, 1, 1, 2, 3, 3}, {6}).stored(), reflected});
    EXPECT_EQ(replicated.padding.slotCount, 3);
    EXPECT_EQ(replicated.padding.dirty, 2);
    EXPECT_EQ(replicated.padding.firstDirtySlot, 1);
}

TEST(Compare, NeighbouringValuesOfANarrowFloatDiffer) {
    for (const DType dtype : {DType::Float8E8M0Fnu, DType::Float4E2M1Fn})
        EXPECT_EQ(compareTensors(tensorOf({1, 2}, {2}, dtype), tensorOf({0.5, 2}, {2}, dtype)).mismatched, 1);
}

TEST(Compare, SaysWhereErrorsCluster) {
    EXPECT_EQ(whereZeroed({2, 20, 60, 70}, [](const Index& i) { return i[1] >= 16; }),
              "all in channels 16 to 19 (the last partial block of 16)");
    EXPECT_EQ(whereZeroed({8, 32}, [](const Index& i) { return i[1] % 8 == 7; }), "all in columns 7 of every 8");
    EXPECT_EQ(whereZeroed({99}, [](const Index& i) { return i[0] % 4 > 1; }), "all in elements 2 to 3 of every 4");
    EXPECT_EQ(whereZeroed({99}, [](const Index& i) { return i[0] % 4 > 1 && i[0] < 40; }), "all in elements 2 to 39");
    EXPECT_EQ(whereZeroed({99}, [](const Index& i) { return i[0] % 40 == 1 && i[0] < 50; }), "all in elements 1, 41");
    EXPECT_EQ(whereZeroed({8, 32}, [](const Index& i) { return i == Index{2, 5}; }), "only at [2, 5]");
    EXPECT_EQ(whereZeroed({8, 32}, [](const Index& i) { return (i[0] + i[1]) % 2 == 0; }),
              "spread over the whole tensor");
}

TEST(Compare, RefusesOtherShapesButNotUnitAxes) {
    EXPECT_THROW((void)compareTensors(tensorOf(counting({6}), {2, 3}), tensorOf(counting({6}), {3, 2})), Error);
    EXPECT_TRUE(compareTensors(tensorOf(counting({6}), {2, 3}), tensorOf(counting({6}), {1, 2, 3})).equal());
}

}  // namespace
}  // namespace layoutscope
