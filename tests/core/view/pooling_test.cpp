#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "core/view/raster.h"
#include "tests/core/analysis/values.h"
#include "tests/core/view/matrix.h"

namespace layoutscope {
namespace {

constexpr BufferLimits kTinyPieces{.wholeSlots = 0, .pieceSlots = 6, .cachedPieces = 2, .stretchSlots = 50};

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
    const ShownBuffer inPieces = ShownBuffer::ofSource(dump, 0, {.wholeSlots = 0, .pieceSlots = 2, .stretchSlots = 6});
    EXPECT_EQ(countDirtyPadding(inPieces), 3);
    EXPECT_EQ(findDirtyPadding(inPieces, 3), 6);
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

/// Random bins over a random part of `count` cells.
Bins someBins(std::int64_t count, std::minstd_rand& random) {
    const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
    const bool isAll = below(2) == 0;
    std::vector<std::int64_t> edges{isAll ? 0 : below(count)};
    const std::int64_t end = isAll ? count : edges[0] + 1 + below(count - edges[0]);
    for (const std::int64_t widest = 1 + below(count); edges.back() < end;)
        edges.push_back(std::min(edges.back() + 1 + below(widest), end));
    return Bins(edges);
}

/// What a bin holds, from the tensor itself, cell by cell.
CellSummary summaryByHand(const Tensor& tensor, const Grid& grid, const Box& selected, Cell first, Cell end) {
    CellSummary summary;
    for (std::int64_t row = first.row; row < end.row; ++row) {
        for (std::int64_t column = first.column; column < end.column; ++column) {
            const std::optional<Index> index = grid.indexAt({row, column});
            if (!index) continue;
            const std::int64_t slot = flatten(grid.shape(), *index);
            const double value = valueOf(tensor.stored().bitsAt(slot), tensor.dtype());
            if (selected.holds(*index)) summary.flags |= CellSummary::kSelected;
            if (!tensor.layout().indexAt(slot)) {
                summary.flags |= CellSummary::kPadding | (value == 0 ? 0 : CellSummary::kDirtyPadding);
            } else if (std::isfinite(value)) {
                summary = {std::min(summary.low, value), std::max(summary.high, value), summary.flags};
            } else {
                summary.flags |= std::isnan(value) ? CellSummary::kNan : CellSummary::kPlusInfinity;
            }
        }
    }
    return summary;
}

TEST(Pooling, AgreesWithAPlainLoopInAnyArrangementAndView) {
    constexpr std::array kTypes{DType::Float32, DType::Float16, DType::Int4,
                                DType::Float64, DType::Int64,   DType::UInt8};
    constexpr std::array kRoles{AxisRole::Rows, AxisRole::Columns, AxisRole::Tiles, AxisRole::Slider};
    for (unsigned seed = 1; seed <= 600; ++seed) {
        std::minstd_rand random(seed * 7919);
        const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
        Shape device{1 + below(4), 1 + below(6), 2 + below(6), 1 + below(9)};
        if (seed % 20 == 0) device[below(4)] = 600 + below(600);
        const Shape shape{device[0], device[1], device[2] - below(2), device[3]};
        std::vector<double> slots(elementCount(device));
        for (double& slot : slots)
            slot = below(90) == 0 ? NAN : below(90) == 0 ? INFINITY : static_cast<double>(below(200) - 100) / 13;
        const Tensor tensor =
            tensorOfValues(slots, kTypes[below(6)], shape, "a b c d -> a b c d, c=" + std::to_string(device[2]));
        Arrangement arrangement;
        for (const std::int64_t extent : device) {
            arrangement.roles.push_back(kRoles[below(below(3) == 0 ? 4 : 3)]);
            arrangement.pinned.push_back(below(extent));
        }
        const Grid grid(device, arrangement, 1);
        const Box selected = Box::wholeIndex(device, 1, below(device[1]));
        const RasterSource source{ShownBuffer::ofSource(tensor, 0, seed % 3 == 0 ? BufferLimits{} : kTinyPieces),
                                  {grid},
                                  SelectionMask::of(selected, device)};
        const Bins rows = someBins(grid.rowCount(), random);
        const Bins columns = someBins(grid.columnCount(), random);
        const Raster exact = poolCells(source, rows, columns);
        const Raster sample = sampleCells(source, rows, columns);
        const auto contents = [](const CellSummary& bin) { return std::tuple(bin.low, bin.high, int{bin.flags}); };
        for (std::int64_t y = 0; y < rows.count(); ++y) {
            for (std::int64_t x = 0; x < columns.count(); ++x) {
                const Cell first{rows.beginOf(y), columns.beginOf(x)};
                const auto upTo = [&](Cell end) { return contents(summaryByHand(tensor, grid, selected, first, end)); };
                ASSERT_EQ(contents(exact.at(y, x)), upTo({rows.endOf(y), columns.endOf(x)})) << seed;
                ASSERT_EQ(contents(sample.at(y, x)), upTo({first.row + 1, first.column + 1})) << seed;
            }
        }
    }
}

TEST(Pooling, ConvertsEachSlotOnceHoweverTheCellsLie) {
    const Tensor tensor = tensorOfValues(counting(40 * 40), DType::Int32, {40, 40});
    const Grid transposed({40, 40}, {{AxisRole::Columns, AxisRole::Rows}, {0, 0}}, 1);
    const Conversion toFloats{tensor, tensor.layout(), DType::Float32};
    const RasterSource source{ShownBuffer::ofResult(toFloats, Converter("cpu"), kTinyPieces), {transposed}};
    const std::int64_t before = source.buffer.values->report().bytesMoved;
    EXPECT_EQ(sampleCells(source, Bins({0, 20, 40}), Bins({0, 40})).at(1, 0).high, 20);
    EXPECT_EQ(poolCells(source, Bins({0, 20, 40}), Bins({0, 40})).at(0, 0).high, 39 * 40 + 19);
    EXPECT_EQ(source.buffer.values->report().bytesMoved - before, 2 * 4 * 40 * 40);
}

TEST(Pooling, WalksATransposedMatrix) {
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
