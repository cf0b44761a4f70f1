// Tensors large enough to be compared in tiles.

#include <gtest/gtest.h>

#include <cmath>

#include "core/analysis/compare/compare.h"
#include "core/analysis/measure/pieces.h"
#include "tests/core/analysis/made_tensors.h"

namespace layoutscope {
namespace {

struct Tiled {
    Shape shape;
    const char* layout;
};

/// None of their extents is a multiple of a tile's.
const std::vector<Tiled> kTiled = {
    {{2, 70, 37, 61}, "NC1HWC0"},           {{1, 3, 351, 301}, "NHWC"},        {{35, 9001}, "r c -> c r"},
    {{37, 1100, 3, 3}, "OIhw16i16o"},       {{34, 3, 4100}, "a b c -> c b a"}, {{3, 67, 9, 301}, "a b c d -> d c b a"},
    {{65, 2, 5, 601}, "a b c d -> d c a b"}};

/// Whole numbers from 1 to 997, which float16 holds.
std::vector<double> sawtooth(const Shape& shape) {
    std::vector<double> values(elementCount(shape));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 997 + 1);
    return values;
}

TEST(TiledPass, LinesHoldEveryElementOnce) {
    for (const auto& [shape, layout] : kTiled) {
        const std::vector<double> values = sawtooth(shape);
        const Values stored = tensorOf(values, shape, DType::Float16, layout);
        const Pieces pieces(tensorOf(values, shape), stored, 1);
        ASSERT_GT(pieces.at(0).lines.size(), 1U) << layout;
        const Values ordered = pieces.ordered(stored);
        std::vector<double> sums(values.size());
        for (std::int64_t number = 0; number < pieces.count(); ++number) {
            const Pieces::Piece piece = pieces.at(number);
            std::vector<float> slots(piece.slots.size());
            ordered.read(piece.slots, slots.data());
            for (const auto& [offset, position, count] : piece.lines) {
                for (std::int64_t i = 0; i < count; ++i) sums.at(position + i) += slots.at(offset + i);
            }
        }
        EXPECT_TRUE(sums == values) << layout;
    }
}

TEST(TiledPass, MismatchesAreFoundWhereTheyWerePut) {
    for (const auto& [shape, layout] : kTiled) {
        const std::vector<double> wanted = sawtooth(shape);
        std::vector<double> found = wanted;
        const std::int64_t count = elementCount(shape);
        std::vector<SpillVector<bool>> indices;
        for (const std::int64_t extent : shape) indices.emplace_back(extent);
        std::vector<std::int64_t> planted;
        for (std::int64_t position = count / 50; position < count; position += 1009) {
            found[position] += 2;
            planted.push_back(position);
            const Index index = unflatten(shape, position);
            for (std::size_t axis = 0; axis < shape.size(); ++axis) indices[axis][index[axis]] = true;
        }
        const Comparison result =
            compareTensors(tensorOf(wanted, shape), tensorOf(found, shape, DType::Float16, layout));
        EXPECT_EQ(result.mismatched, std::ssize(planted)) << layout;
        EXPECT_EQ(result.mismatches.first, planted.front()) << layout;
        EXPECT_EQ(result.mismatches.last, planted.back()) << layout;
        EXPECT_EQ(result.mismatches.indices, indices) << layout;
        EXPECT_DOUBLE_EQ(result.rmse,
                         std::sqrt(4.0 * static_cast<double>(planted.size()) / static_cast<double>(count)));
        EXPECT_EQ(result.padding.dirty, 0) << layout;
    }
}

TEST(TiledPass, CountsAndSumsHoldWhereMostValuesAreWrong) {
    // So large that later pieces start with a full list of the worst.
    const Shape shape{5003, 1001};
    const std::vector<double> wanted = sawtooth(shape);
    const std::size_t worst = 4'900'001;
    for (const double factor : {-1.0, 1e6}) {
        std::vector<double> found(wanted.size());
        Measurement expected;
        long double xx = 0, xy = 0, ee = 0;
        for (std::size_t i = 0; i < found.size(); ++i) {
            const double x = wanted[i];
            const double scaled = static_cast<float>(x * factor * (i == worst ? 2000 : 1));
            const double y = found[i] = i % 7 == 0 ? x + 1 : i % 11 == 0 ? 0 : scaled;
            expected.mismatched += std::abs(y - x) > 1.5 ? 1 : 0;
            expected.missing += y == 0 && x > 1.5 ? 1 : 0;
            xx += x * x;
            xy += x * y;
            ee += (y - x) * (y - x);
        }
        const Comparison result =
            compareTensors(tensorOf(wanted, shape), tensorOf(found, shape), {.relative = 0, .absolute = 1.5});
        EXPECT_EQ(result.mismatched, expected.mismatched);
        EXPECT_EQ(result.mismatches.last, 5003 * 1001 - 1);
        EXPECT_EQ(result.missing, expected.missing);
        EXPECT_EQ(result.noisy, 0);
        EXPECT_EQ(result.worst.at(0).index, (Index{4895, 106}));
        EXPECT_NEAR(result.gain / static_cast<double>(xy / xx), 1, 1e-5);
        EXPECT_NEAR(result.rmse / static_cast<double>(std::sqrt(ee / found.size())), 1, 1e-5);
    }
}

TEST(TiledPass, ATileSpansTheCloseAxesOfBothSides) {
    const Shape shape{3, 40, 64, 64};
    const std::vector<double> values = sawtooth(shape);
    const Pieces pieces(tensorOf(values, shape, DType::Float64, "n c h w -> c h w n"),
                        tensorOf(values, shape, DType::Float16, "NHWC"), 1);
    EXPECT_EQ(pieces.at(0).lines.size(), 3U * 40);
}

TEST(TiledPass, ACopyWithSpecialsHasTheSumsOfItsFiniteValues) {
    std::vector<double> values(300'000, 3);
    for (std::size_t i = 0; i < values.size(); i += 10) {
        values[i] = std::nan("");
        values[i + 1] = values[i + 2] = -HUGE_VAL;
    }
    const Tensor tensor = tensorOf(values, {300'000});
    const Comparison result = compareTensors(tensor, tensor);
    EXPECT_EQ(result.mismatched, 0);
    EXPECT_EQ(result.otherSpecials.nan, 30'000);
    EXPECT_EQ(result.referenceSpecials.infinite, 60'000);
    EXPECT_DOUBLE_EQ(result.referenceRms, 3);
}

TEST(TiledPass, OfEqualErrorsTheFirstAreListed) {
    // The second row's errors are in the first tile, and the first row's in the last.
    const Shape shape{32, 400'000};
    for (const double wrong : {3.0, std::nan("")}) {
        std::vector<double> found(elementCount(shape), 1);
        std::fill_n(&found[shape[1] - 20], 40, wrong);
        const Comparison result = compareTensors(tensorOf(std::vector<double>(found.size(), 1), shape),
                                                 tensorOf(found, shape, DType::Float32, "r c -> c r"));
        ASSERT_EQ(result.worst.size(), 10U);
        for (std::int64_t i = 0; i < 10; ++i) EXPECT_EQ(result.worst[i].index, (Index{0, shape[1] - 20 + i}));
    }
}

TEST(TiledPass, OneDirtySlotIsFoundAmongStretchesWithoutPadding) {
    const Shape shape{1, 40, 100, 100};
    const Tensor reference = tensorOf(sawtooth(shape), shape);
    const Tensor clean = tensorOf(sawtooth(shape), shape, DType::Float16, "NC1HWC0");
    const std::int64_t slot = (2 * 100 * 100 + 77) * 16 + 8;
    const auto bytes = Buffer::copyOf(clean.stored().footprint());
    bytes->writable()[2 * slot + 1] = std::byte{0x3C};
    StoredArray dirty = clean.stored();
    dirty.storage = bytes;
    const PaddingCheck check = compareTensors(reference, Tensor(dirty, clean.layout())).padding;
    EXPECT_EQ(check.dirty, 1);
    EXPECT_EQ(check.firstDirtySlot, slot);
}

}  // namespace
}  // namespace layoutscope
