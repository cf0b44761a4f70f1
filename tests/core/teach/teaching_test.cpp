#include <gtest/gtest.h>

#include <algorithm>

#include "core/teach/access.h"
#include "core/teach/placement.h"
#include "core/tensor/blank_array.h"
#include "tests/support/random_conversion.h"

namespace layoutscope::teach {
namespace {

using Texts = std::vector<std::string>;

/// Every element is the same one, so any shape is cheap.
Conversion conversionOf(const Shape& shape, std::string_view from, std::string_view to, DType dtype = DType::Float16) {
    const Layout source = Layout::make(from, shape, dtype);
    const StoredArray stored{
        .storage = std::make_shared<Buffer>(8), .dtype = dtype, .shape = {source.slotCount()}, .strideElems = {0}};
    return {Tensor(stored, source), Layout::make(to, shape, dtype), dtype};
}

Texts textsOf(const Storyboard& board, std::string Frame::* text) {
    Texts texts;
    for (const Frame& frame : board.frames) texts.push_back(frame.*text);
    return texts;
}

TEST(Steps, ChannelBlocksArePaddedSplitAndPermuted) {
    const Storyboard board = makeStoryboard(conversionOf({1, 20, 4, 6}, "NCHW", "NC1HWC0"));
    EXPECT_EQ(textsOf(board, &Frame::title), (Texts{"Start", "Pad c", "Split c", "Permute"}));
    EXPECT_EQ(board.frames[1].sentence, "Pad c from 20 to 32. The new slots hold the fill value.");
    EXPECT_EQ(board.frames[2].sentence, "Split c into c1 × c0 (2 × 16). Nothing moves in memory.");
    EXPECT_EQ(board.frames[3].sentence,
              "Reorder the axes to n, c1, h, w, c0. Memory now runs along c0, where it ran along w.");
    EXPECT_EQ(board.frames[3].elements[625], 423);
    EXPECT_EQ(board.keyName, "c");
}

TEST(Steps, ADumpIsUndoneBackwards) {
    const Storyboard board = makeStoryboard(conversionOf({20, 3, 1, 2}, "FRACTAL_Z", "plain"));
    EXPECT_EQ(textsOf(board, &Frame::title), (Texts{"Start", "Split (c1 h w)", "Permute", "Merge n, c", "Crop n, c"}));
    EXPECT_EQ(board.frames.back().sentence, "Crop n from 32 to 20 and c from 16 to 3, which drops the padding.");
}

TEST(Steps, PastedTextIsShownSmallerThoughItHoldsItsShape) {
    for (const auto& [from, to] : {std::pair("plain", "Sw<3,3,3> o _0 o (_512,_64):(_64,_1)"),
                                   std::pair("f16[512,64]{0,1:T(8,128)}", "plain")}) {
        const Conversion conversion = conversionOf({512, 64}, from, to);
        const Storyboard board = makeStoryboard(conversion);
        EXPECT_TRUE(board.drawable) << from;
        EXPECT_EQ(board.steps.size(), stepsBetween(conversion.source.layout(), conversion.layout).size()) << from;
    }
}

TEST(Steps, ASmallerShapeKeepsTheRowsThatASwizzleOrAStrideIsFor) {
    for (const char* to : {"Sw<3,3,3> o _0 o (_64,_64):(_64,_1)", "(64,64):(72,1)"})
        EXPECT_EQ(makeStoryboard(conversionOf({64, 64}, "plain", to)).shape, (Shape{8, 64})) << to;
    EXPECT_EQ(makeStoryboard(conversionOf({128, 64, 3}, "plain", "(128,64,3):(72,1,9216)")).shape[1], 64);
}

TEST(Steps, AStridedBufferWrapsAtItsStride) {
    const Storyboard board = makeStoryboard(conversionOf({8, 64}, "plain", "(8,64):(72,1)"));
    EXPECT_EQ(placeFrames(board, {600, 400, 12}).back().blocksPerRow, 72);
}

TEST(Steps, AFewElementsInMuchPaddingAreShownAsTheyAre) {
    EXPECT_EQ(makeStoryboard(conversionOf({8, 8}, "plain", "pad:h=0+56,w=0+56")).shape, (Shape{8, 8}));
}

TEST(Steps, XlasTilesKeepTheNamesOfTheirAxes) {
    const Storyboard board = makeStoryboard(conversionOf({8, 8}, "plain", "{0,1:T(4,4)(2,1)}"));
    EXPECT_EQ(board.frames[2].sentence,
              "Split w into w1 × w0 (2 × 4) and h into h1 × h0 (2 × 4). Nothing moves in memory.");
    EXPECT_TRUE(board.frames.back().sentence.starts_with("Reorder the axes to w1, h1, w0_1, h0_1, w0_0, h0_0."));
}

TEST(Steps, ASwizzleOfOffsetsIsColouredAlongItsRowsAndDrawnARowForEachKey) {
    const Storyboard board =
        makeStoryboard(conversionOf({4, 128}, "plain", "Sw<3,3,3> o _0 o (4,(64,2)):(64,(1,256))"));
    EXPECT_EQ(board.keyName, "w");
    ASSERT_EQ(board.frames[5].title, "Swizzle c");
    const FramePlacement placement = placeFrames(board, {440, 200, 12})[5];
    EXPECT_EQ(placement.firstRowAxis, 0);
    EXPECT_EQ(placement.firstColumnAxis, 1);
}

TEST(Steps, AReflectedBorderCopiesCells) {
    const Storyboard board = makeStoryboard(conversionOf({3}, "plain", "pad:w=2+1,mode=reflect"));
    EXPECT_EQ(board.frames.back().origins, (std::vector<std::int32_t>{2, 1, 0, 1, 2, 1}));
}

TEST(Steps, TheLastFrameIsTheDeviceBufferForRandomLayouts) {
    for (int seed = 0; seed < 600; ++seed) {
        Random random(seed);
        const Conversion conversion = randomConversion(random, 128);
        const Storyboard board = makeStoryboard(conversion);
        const Layout& target = conversion.layout;
        ASSERT_EQ(board.shape, target.shape());
        ASSERT_EQ(shapeOf(board.frames.back().axes), target.deviceShape()) << describe(conversion);
        for (std::int64_t slot = 0; slot < target.slotCount(); ++slot) {
            const std::optional<Index> index = target.indexAt(slot);
            ASSERT_EQ(board.frames.back().elements[slot], index ? flatten(board.shape, *index) : Frame::kNone)
                << describe(conversion);
        }
    }
}

TEST(Steps, ALargeTensorIsShownOnASmallOneWithTheSameSteps) {
    const Storyboard blocks = makeStoryboard(conversionOf({64, 250, 56, 56}, "NCHW", "NC1HWC0"));
    EXPECT_EQ(textsOf(blocks, &Frame::title), (Texts{"Start", "Pad c", "Split c", "Permute"}));
    EXPECT_LE(blocks.frames.back().elements.size(), 600U);
    EXPECT_EQ(blocks.frames.back().axes[1].extent, 2);  // Still more than one block.

    const Storyboard even = makeStoryboard(conversionOf({11008, 4096}, "plain", "FRACTAL_NZ"));
    EXPECT_EQ(even.shape, (Shape{32, 32}));
}

TEST(Steps, AnAddedAxisHasTheNameThatTheLayoutGivesIt) {
    EXPECT_EQ(makeStoryboard(conversionOf({}, "plain", "FRACTAL_NZ")).frames.at(2).title, "Pad m, n");
}

TEST(Steps, ALayoutWithNoSmallFormStillHasItsSentences) {
    const Storyboard board = makeStoryboard(conversionOf({4, 4}, "plain", "a b -> b a, a=1000, b=1000"));
    EXPECT_FALSE(board.drawable);
    EXPECT_EQ(textsOf(board, &Frame::title), (Texts{"Start", "Pad a, b", "Permute"}));
}

TEST(Placement, CellsFitTheAreaInReadingOrderAndNeverOverlap) {
    constexpr DrawingArea kArea{700, 240, 14};
    constexpr double kSlackPx = 1e-6;
    for (int seed = 0; seed < 150; ++seed) {
        Random random(seed);
        const Conversion conversion = randomConversion(random, 40);
        SCOPED_TRACE(describe(conversion));
        for (const FramePlacement& frame : placeFrames(makeStoryboard(conversion), kArea)) {
            const std::vector<PointPx>& corners = frame.corners;
            const double size = frame.cellPx - kSlackPx;
            ASSERT_GT(size, 0);
            std::vector<std::pair<double, double>> byRow;
            for (std::int64_t cell = 0; cell < std::ssize(corners); ++cell) {
                const auto [x, y] = corners[cell];
                ASSERT_TRUE(x > -kSlackPx && y > -kSlackPx && x + size < kArea.widthPx && y + size < kArea.heightPx);
                byRow.emplace_back(y, x);
                if (cell == 0) continue;
                const PointPx last = corners[cell - (cell % frame.cellsPerBlock == 0 ? frame.cellsPerBlock : 1)];
                ASSERT_TRUE(y >= last.y + size || (y == last.y && x >= last.x + size));
            }
            std::ranges::sort(byRow);
            for (std::size_t at = 1; at < byRow.size(); ++at) {
                const auto [y, x] = byRow[at];
                ASSERT_TRUE(y == byRow[at - 1].first ? x >= byRow[at - 1].second + size
                                                     : y >= byRow[at - 1].first + size);
            }
        }
    }
}

std::vector<Index> elementsOf(const Conversion& conversion, const std::string& title, const Index& inside) {
    const std::vector<Access> accesses = usualAccesses(conversion);
    const auto access = accesses.at(std::ranges::find(accesses, title, &Access::title) - accesses.begin());
    return access.elementsAround(inside, conversion.layout.shape());
}

TEST(Footprint, ChannelBlocksKeepAPixelInFewLines) {
    const Conversion conversion = conversionOf({1, 20, 8, 8}, "NCHW", "NC1HWC0");
    const Footprint blocked = resultFootprint(conversion, elementsOf(conversion, "Channels of a pixel", {0, 17, 0, 1}));
    ASSERT_EQ(blocked.lines.size(), 2U);
    EXPECT_EQ(blocked.lines[0].wanted, 0xFFFFFFFF'00000000);  // The second pixel's 16 channels.
    EXPECT_EQ(blocked.lines[1].firstByte, 8 * 8 * 16 * 2);
    EXPECT_EQ(blocked.lines[1].wanted, 0x000000FF'00000000);
    EXPECT_EQ(blocked.sectors, 2);
    EXPECT_EQ(blocked.wantedBytes, 40);
}

TEST(Footprint, ASwizzleSpreadsEightRowsOverAllBanks) {
    const auto passes = [](std::string_view layout) {
        const Conversion conversion = conversionOf({16, 64}, "plain", layout);
        const Footprint footprint = resultFootprint(conversion, elementsOf(conversion, "8 rows × 16 bytes", {9, 20}));
        EXPECT_EQ(footprint.fewestBankPasses(), 1);
        return footprint.bankPasses();
    };
    EXPECT_EQ(passes("plain"), 8);
    EXPECT_EQ(passes("(r k) (c e) -> (r k) (c^k e), k=8, c=8, e=8"), 1);
    EXPECT_EQ(passes("r c -> r c, c=72"), 1);
}

TEST(Footprint, TheSourceIsCountedThroughItsStrides) {
    Conversion conversion = conversionOf({4}, "plain", "plain", DType::Float32);
    conversion.source = Tensor({.storage = std::make_shared<Buffer>(256),
                                .offsetBytes = 192,
                                .dtype = DType::Float32,
                                .shape = {4},
                                .strideElems = {-8}});
    const Footprint footprint = sourceFootprint(conversion, elementsOf(conversion, "Warp along w", {0}));
    EXPECT_EQ(footprint.lines.size(), 3U);  // Bytes 0, -32, -64 and -96.
    EXPECT_EQ(footprint.sectors, 4);
    EXPECT_EQ(footprint.wordsInBank[24], 1);
}

TEST(Footprint, ABareShapeIsDenseButABroadcastIsOneAddress) {
    Conversion conversion = conversionOf({64, 64}, "plain", "SWIZZLE_128B");
    const std::vector<Index> elements = elementsOf(conversion, "8 rows × 16 bytes", {0, 0});
    EXPECT_EQ(sourceFootprint(conversion, elements).wantedBytes, 2);
    conversion.source = Tensor(blankArray(DType::Float16, {64, 64}));
    EXPECT_EQ(sourceFootprint(conversion, elements).wantedBytes, 8 * 16);
    EXPECT_EQ(sourceFootprint(conversion, elements).bankPasses(), 8);
}

TEST(Footprint, TwoFourBitElementsShareAByte) {
    const Conversion conversion = conversionOf({40}, "plain", "plain", DType::Int4);
    EXPECT_EQ(resultFootprint(conversion, elementsOf(conversion, "Warp along w", {0})).wantedBytes, 16);
    EXPECT_EQ(resultFootprint(conversion, elementsOf(conversion, "Warp along w", {39})).wantedBytes, 4);
}

}  // namespace
}  // namespace layoutscope::teach
