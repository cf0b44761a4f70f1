#include <gtest/gtest.h>

#include <cmath>

#include "core/view/raster.h"
#include "tests/core/analysis/values.h"
#include "tests/core/view/matrix.h"

namespace layoutscope {
namespace {

constexpr BufferLimits kTinyPieces{.wholeSlots = 0, .pieceSlots = 6, .cachedPieces = 2};

std::vector<std::int64_t> slotsOf(const SelectionMask& mask, std::int64_t slotCount) {
    SelectionMask::Reader reader(mask);
    std::vector<std::int64_t> slots;
    for (std::int64_t slot = 0; slot < slotCount; ++slot) {
        if (reader.contains(slot)) slots.push_back(slot);
    }
    return slots;
}

TEST(ShownBuffer, HoldsTheSameWholeOrInPieces) {
    const Tensor source = tensorOfValues({1, 2, 3, 4, 5, 6, 7, -8, -7}, DType::Int8, {3, 3});
    const Conversion conversion{source, Layout::make("h w -> w h, h=5", {3, 3}, DType::Int4), DType::Int4};
    const std::vector<double> expected{1, 4, 7, 0, 0, 2, 5, -8, 0, 0, 3, 6, -7, 0, 0};
    for (const BufferLimits& limits : {BufferLimits{}, kTinyPieces}) {
        const ShownBuffer buffer = ShownBuffer::ofResult(conversion, Converter("reference"), limits);
        SlotReader reader(buffer);
        for (const std::int64_t slot : {14, 0, 7, 13, 1, 6, 12, 2, 3, 11, 4, 5, 10, 9, 8}) {
            EXPECT_EQ(reader.valueAt(slot), expected[slot]) << slot;
            EXPECT_EQ(reader.isPadding(slot), slot % 5 >= 3) << slot;
        }
        EXPECT_EQ(buffer.values->report().backend, "reference");
        EXPECT_EQ(buffer.values->isWhole(), limits.wholeSlots > 0);
    }
}

TEST(ShownBuffer, PeeksAtASlotWithoutMakingItsPiece) {
    const Tensor source = tensorOfValues({1, 2, 3, 4, 5, 6, 7, -8, -7}, DType::Int8, {3, 3});
    const Conversion conversion{source, Layout::make("h w -> w h", {3, 3}, DType::Int4), DType::Int4};
    const SlotBuffer buffer(conversion, Converter("cpu"), kTinyPieces);
    const std::int64_t movedBytes = buffer.report().bytesMoved;
    std::vector<std::uint64_t> bits(9);
    for (std::int64_t slot = 0; slot < 9; ++slot) bits[slot] = buffer.peekBits(slot);
    EXPECT_EQ(bits, (std::vector<std::uint64_t>{1, 4, 7, 2, 5, 0b1000, 3, 6, 0b1001}));
    EXPECT_EQ(buffer.report().bytesMoved, movedBytes);
}

TEST(ShownBuffer, ReadsAnywhereInATensorLargerThanMemory) {
    StoredArray rows = tensorOfValues({1, 2, 3}, DType::Float32, {3}).stored();
    rows.shape = {std::int64_t{1} << 40, 3};
    rows.strideElems = {0, 1};
    const Conversion conversion{Tensor(rows), Layout::make("h w -> h w, w=4", rows.shape, DType::UInt8), DType::UInt8};
    const ShownBuffer buffer = ShownBuffer::ofResult(conversion, Converter("cpu"));
    EXPECT_EQ(buffer.bitsAt((std::int64_t{1} << 41) + 2), 3);
    EXPECT_TRUE(SlotReader(buffer).isPadding((std::int64_t{1} << 41) + 3));
}

TEST(ShownBuffer, CountsPaddingThatIsNotTheFill) {
    const Tensor dump = tensorOfValues({1, 2, 0, NAN, 3, 4, 9, NAN}, DType::Float32, {2, 2}, "h w -> h w, w=4");
    EXPECT_EQ(countDirtyPadding(ShownBuffer::ofSource(dump, 0)), 3);
    EXPECT_EQ(countDirtyPadding(ShownBuffer::ofSource(dump, parseFill("nan", DType::Float32))), 2);
}

TEST(Pooling, KeepsExtremesAndFlags) {
    const RasterSource source =
        matrixOf(tensorOfValues({1, -5, NAN, 0, 2, 3, -INFINITY, 7}, DType::Float32, {2, 3}, "h w -> h w, w=4"));
    const Raster raster = poolCells(source, Bins({0, 2}), Bins({0, 2, 3, 4}));
    EXPECT_EQ(raster.at(0, 0).extreme(0), -5);
    EXPECT_EQ(raster.at(0, 0).extreme(-4), 3);
    EXPECT_EQ(raster.at(0, 1).flags, CellSummary::kNan | CellSummary::kMinusInfinity);
    EXPECT_EQ(raster.at(0, 2).flags, CellSummary::kPadding | CellSummary::kDirtyPadding);
    EXPECT_FALSE(raster.at(0, 2).hasValue());
    EXPECT_FALSE(raster.sampled);
}

TEST(Pooling, SaysWhenItOnlySampled) {
    const RasterSource source = matrixOf(tensorOfValues({1, 2, 3, 4}, DType::UInt8, {2, 2}));
    const Raster sample = sampleCells(source, Bins({0, 2}), Bins({0, 2}));
    EXPECT_TRUE(sample.sampled);
    EXPECT_EQ(sample.at(0, 0).high, 1);
    EXPECT_FALSE(sampleCells(source, Bins({0, 1, 2}), Bins({0, 1, 2})).sampled);
}

TEST(Pooling, WalksATransposedMatrixInStrips) {
    const Tensor tensor = tensorOfValues(counting(300 * 300), DType::Int32, {300, 300});
    const Grid transposed({300, 300}, {{AxisRole::Columns, AxisRole::Rows}, {0, 0}}, 1);
    const Raster raster =
        poolCells({ShownBuffer::ofSource(tensor, 0), {transposed}}, Bins({0, 300}), Bins({0, 100, 200, 300}));
    EXPECT_EQ(raster.at(0, 1).low, 100 * 300);
    EXPECT_EQ(raster.at(0, 2).high, 300 * 300 - 1);
}

TEST(Pooling, TellsCopiesFromElements) {
    const RasterSource source =
        matrixOf(tensorOfValues({2, 1, 2, 3, 2}, DType::UInt8, {1, 3}, "h w -> h w | pad:w=1+1,mode=reflect"));
    const Raster raster = poolCells(source, Bins({0, 1}), Bins({0, 1, 4, 5}));
    EXPECT_TRUE(raster.at(0, 0).has(CellSummary::kCopy));
    EXPECT_FALSE(raster.at(0, 1).has(CellSummary::kCopy));
    EXPECT_TRUE(raster.at(0, 2).has(CellSummary::kCopy));
}

TEST(SelectionMask, MapsAWholeIndexAndABoxBothWays) {
    const Layout host = Layout::plain({3, 2});
    const Layout device = Layout::make("(c1 c0) w -> c1 w c0, c0=2", {3, 2}, DType::UInt8);
    using Slots = std::vector<std::int64_t>;
    EXPECT_EQ(slotsOf(SelectionMask::counterpart(Box::wholeIndex({3, 2}, 0, 2), host, device), 8), (Slots{4, 6}));

    const Box lastColumn{{0, 1, 1}, {1, 1, 1}};
    EXPECT_EQ(slotsOf(SelectionMask::of(lastColumn, device.deviceShape()), 8), (Slots{3, 7}));
    EXPECT_EQ(slotsOf(SelectionMask::counterpart(lastColumn, device, host), 6), Slots{3});
    EXPECT_EQ(slotsOf(SelectionMask::counterpart({{0, 0}, {2, 1}}, host, device), 8), (Slots{0, 1, 2, 3, 4, 6}));
}

}  // namespace
}  // namespace layoutscope
