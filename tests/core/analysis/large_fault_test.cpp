// From 2^22 elements on, explain takes short cuts, and a pass has many pieces. Neither may change a result.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/analysis/compare/compare.h"
#include "tests/core/analysis/made_tensors.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kManyRows = 40'000;
constexpr std::int64_t kRowElems = 128;

std::vector<double> manyValues() {
    std::mt19937 engine(1);
    std::vector<double> values(kManyRows * kRowElems);
    for (double& value : values) value = static_cast<double>(engine() % 2'000'001) / 1e6 - 1;
    return values;
}

Tensor largeTensorOf(const std::vector<double>& values, DType dtype = DType::Float32,
                     std::string_view layout = "plain") {
    return tensorOf(values, {kManyRows, kRowElems}, dtype, layout);
}

TEST(LargeFaults, TwoRowsThatChangedPlacesAreAMove) {
    const std::vector<double> values = manyValues();
    std::vector<double> swapped = values;
    std::swap_ranges(&swapped[700 * kRowElems], &swapped[701 * kRowElems], &swapped[9000 * kRowElems]);
    const Explanation found = explain(largeTensorOf(values), {largeTensorOf(swapped, DType::Float16)});
    ASSERT_EQ(found.verdict, Verdict::Explained);
    EXPECT_EQ(found.candidates[0].faults, std::vector{Fault::MovedRuns});
}

TEST(LargeFaults, AZeroedTileIsOneFaultEvenWhereItWasNearlyZero) {
    std::vector<double> values = manyValues();
    values[160 * kRowElems] = 2e-5;
    std::vector<double> holed = values;
    for (std::int64_t row = 160; row < 176; ++row) std::fill_n(&holed[row * kRowElems], 16, 0);
    const Explanation found =
        explain(largeTensorOf(values), bareBytes(largeTensorOf(holed, DType::Float16, "FRACTAL_NZ")));
    ASSERT_EQ(found.verdict, Verdict::Partial);
    EXPECT_EQ(found.candidates[0].faults, std::vector{Fault::MissingValues});
    EXPECT_EQ(found.candidates[0].missing, 256);
}

TEST(LargeFaults, EachPieceIsRestoredWithItsOwnScales) {
    const std::vector<double> values = manyValues();
    std::vector<double> scaled = values;
    for (std::int64_t i = 0; i < std::ssize(scaled); ++i) scaled[i] *= static_cast<double>(1 + i / kRowElems % 7);
    const Tensor reference = largeTensorOf(values);
    const Suspect suspect{largeTensorOf(scaled)};
    const Explanation found = explain(reference, suspect);
    ASSERT_EQ(found.verdict, Verdict::Explained);
    EXPECT_LT(compareTensors(reference, restore(reference, suspect, found.candidates[0])).maxAbsError, 1e-5);
}

TEST(LargeFaults, SharedNansAndInfinitiesAreCountedAndLeftOutOfTheFigures) {
    std::vector<double> before(kManyRows * kRowElems);
    std::vector<double> after(before.size());
    for (std::size_t i = 0; i < before.size(); ++i) {
        before[i] = i % 4 == 0 ? NAN : i % 4 == 1 ? -HUGE_VAL : 0.5;
        after[i] = before[i] + 0x1p-22;
    }
    after[after.size() - 3] = HUGE_VAL;
    const Comparison result = compareTensors(largeTensorOf(before), largeTensorOf(after));
    EXPECT_EQ(result.mismatched, 1);
    EXPECT_EQ(result.referenceSpecials.nan, std::ssize(before) / 4);
    EXPECT_EQ(result.otherSpecials.infinite, std::ssize(before) / 4);
    EXPECT_NEAR(result.rmse, 0x1p-22, 1e-12);
}

TEST(LargeFaults, OneHugeIntegerAmongSmallOnesIsComparedExactly) {
    const auto idsWith = [](std::int64_t last) {
        std::vector<std::int64_t> ids(100'000, 7);
        ids.back() = last;
        return Tensor(
            {.storage = Buffer::copyOf(std::as_bytes(std::span(ids))), .dtype = DType::Int64, .shape = {100'000}});
    };
    constexpr std::int64_t kHuge = std::int64_t{1} << 60;
    EXPECT_EQ(compareTensors(idsWith(kHuge), idsWith(kHuge + 1)).mismatched, 1);
    EXPECT_EQ(compareTensors(idsWith(7), idsWith(8)).mismatched, 1);
    EXPECT_EQ(compareTensors(idsWith(7), idsWith(kHuge + 1)).worst.at(0).otherRest, 1);
}

}  // namespace
}  // namespace layoutscope
