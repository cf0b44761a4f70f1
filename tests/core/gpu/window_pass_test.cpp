// What the window's passes over a large result ask of a card that was named.

#include <gtest/gtest.h>

#include "core/convert/converter.h"
#include "core/convert/cuda/cuda_backend.h"
#include "core/view/raster.h"
#include "tests/core/gpu/rig.h"

namespace layoutscope::gpu {
namespace {

/// The result is 1024 rows of 1024 float32 slots: 8 stretches of 512 KiB, or 256 pieces of 4 rows.
class WindowPass : public testing::Test {
protected:
    static constexpr std::int64_t kSide = 1024;
    static constexpr std::int64_t kResultBytes = 4 * kSide * kSide;
    static constexpr BufferLimits kLimits{
        .wholeSlots = 2, .pieceSlots = 4096, .cachedPieces = 64, .stretchSlots = 1 << 17};

    /// What was asked of the card since the last call.
    HostDevice::Counts taken() { return std::exchange(device->counts, {}); }

    /// Pools an area into one bin, and holds it to the source's largest byte there.
    void pool(Cell first, Cell end) const {
        std::uint64_t largest = 0;
        for (std::int64_t row = first.row; row < end.row; ++row) {
            for (std::int64_t column = first.column; column < std::min(end.column, kColumns); ++column)
                largest = std::max(largest, conversion.source.stored().bitsAt(row * kColumns + column));
        }
        const Raster raster = poolCells(source, Bins({first.row, end.row}), Bins({first.column, end.column}));
        EXPECT_EQ(raster.at(0, 0).high, static_cast<double>(largest));
    }

    static constexpr std::int64_t kColumns = 1020;
    std::shared_ptr<HostDevice> device = std::make_shared<HostDevice>();
    Converter converter{"cuda", {makeCudaBackend(std::make_shared<Transfers>(device))}};
    Conversion conversion =
        conversionOf({{kSide, kColumns}, DType::UInt8, "plain", DType::Float32, "h w -> h w, w=1024"});
    RasterSource source{ShownBuffer::ofResult(conversion, converter, kLimits),
                        {Grid({kSide, kSide}, {{AxisRole::Rows, AxisRole::Columns}, {0, 0}}, 1)}};
};

TEST_F(WindowPass, OpeningTriesOnePieceOnTheCard) {
    EXPECT_EQ(taken().turns, 1);
    device->launchesFail = true;
    EXPECT_THROW(std::ignore = ShownBuffer::ofResult(conversion, converter, kLimits), Error);
}

TEST_F(WindowPass, AWholePassTakesOneTurnForEachStretchAndFetchesEachSlotOnce) {
    taken();
    pool({0, 0}, {kSide, kSide});
    const HostDevice::Counts picture = taken();
    EXPECT_EQ(picture.turns, 8);
    EXPECT_EQ(picture.bytesToHost, kResultBytes);
    EXPECT_EQ(picture.questions, 1);  // The buffer for the result grows from a piece to a stretch.

    EXPECT_EQ(countDirtyPadding(source.buffer), 0);
    const HostDevice::Counts counting = taken();
    EXPECT_EQ(counting.turns, 8);
    EXPECT_EQ(counting.bytesToHost, kResultBytes);
    EXPECT_EQ(counting.questions, 0);
    EXPECT_EQ(counting.bytesToCard, 0);
}

TEST_F(WindowPass, WhatIsReadPieceByPieceNeverWaitsForTheCard) {
    taken();
    for (std::int64_t top = 500; top > 400; top -= 4) pool({top, 100}, {top + 3, 103});
    pool({0, 0}, {kSide, 100});  // Too narrow for whole stretches.
    EXPECT_EQ(findDirtyPadding(source.buffer, -1), std::nullopt);
    EXPECT_EQ(source.buffer.bitsAt(700 * kSide + 1021), 0U);
    EXPECT_EQ(source.buffer.values->peekBits(900 * kSide + 1021), 0U);
    EXPECT_EQ(taken().turns, 0);

    const RunReport report = source.buffer.values->report();
    EXPECT_EQ(report.backend, "cuda");
    EXPECT_EQ(report.bytesMoved, 4 * (4 * kSide + kColumns));  // The first piece alone.
}

}  // namespace
}  // namespace layoutscope::gpu
