// Holds each lesson's claims to what the window shows. A claim is quoted, so a lesson that is reworded fails here.

#include <QListWidget>
#include <cmath>

#include "tests/ui/window_fixture.h"
#include "ui/pages.h"
#include "ui/panels/lesson_card.h"

namespace layoutscope {
namespace {

class Lesson : public WindowTest {
protected:
    void open(const std::string& title) {
        const auto found = std::ranges::find(lessons(), title, &Workspace::title);
        ASSERT_NE(found, lessons().end());
        document.restore(*found);
        settle();
    }

    [[nodiscard]] testing::AssertionResult claims(std::string_view words) const { return says("lessonText", words); }
    [[nodiscard]] const Layout& device() const { return document.scene()->conversion.layout; }
    [[nodiscard]] Box selected() const { return document.view().selection().value().box.value(); }

    [[nodiscard]] double valueAt(Side side, std::int64_t slot) const {
        const ShownBuffer& buffer = document.scene()->buffers[side];
        return valueOf(buffer.bitsAt(slot), buffer.dtype);
    }

    /// Of the results whose source lies in [least, most). @pre The layouts are plain, and there is such a source.
    [[nodiscard]] double largestRelativeError(double least, double most) const {
        double largest = -1;
        for (std::int64_t slot = 0; slot < device().slotCount(); ++slot) {
            const double value = valueAt(Side::Source, slot);
            if (value >= least && value < most)
                largest = std::max(largest, std::abs(valueAt(Side::Result, slot) - value) / value);
        }
        EXPECT_GE(largest, 0);
        return largest;
    }

    /// What "Why this layout" says of an access.
    std::string countsOf(const QString& access) {
        showPage("Why this layout");
        auto& list = widget<QListWidget>("accesses");
        list.setCurrentItem(list.findItems(access, Qt::MatchExactly).value(0));
        return widget("accessFigure").accessibleDescription().toStdString();
    }
};

TEST_F(Lesson, ChannelsLast) {
    open("Channels last");
    EXPECT_TRUE(claims("four slots far apart on the host, one run on the device"));
    EXPECT_EQ(text("memoryCaption"), "4 elements selected: 4 separate slots on the host, one run on the device");
    EXPECT_TRUE(claims("The numbers are host offsets"));
    EXPECT_EQ(document.settings().colouring.by, ColourBy::HostOffset);
    // On the host, the pixel is at bytes 14, 44, 74 and 104.
    EXPECT_TRUE(
        countsOf("Channels of a pixel")
            .ends_with("Host: 2 cache lines, 4 sectors, 1 bank pass. Device: 1 cache line, 1 sector, 1 bank pass."));
}

TEST_F(Lesson, ChannelBlocks) {
    open("Channel blocks");
    EXPECT_TRUE(claims("Twenty channels need two blocks, and the second is mostly padding"));
    EXPECT_EQ(device().deviceShape(), (Shape{1, 2, 4, 6, 16}));
    EXPECT_EQ(device().paddingCount(), 12 * 4 * 6);
    EXPECT_TRUE(claims("Channel 17 is selected: it is column 1 of block 1"));
    EXPECT_EQ(selected(), (Box{{0, 17, 0, 0}, {0, 17, 3, 5}}));
    EXPECT_EQ(text("resultIndex"), "0, 1, 2, 3, 1");
    EXPECT_EQ(document.view().arrangement(Side::Result).roles.back(), AxisRole::Columns);
}

TEST_F(Lesson, FractalZ) {
    open("FRACTAL_Z");
    EXPECT_TRUE(claims("16 outputs (n0) by 16 inputs (c0). Both counts are padded to a multiple of 16"));
    EXPECT_EQ(device().slotCount(), 32 * 32 * 2);
    EXPECT_EQ(device().slotOf({1, 0, 0, 0}), 16);
    EXPECT_EQ(device().slotOf({0, 1, 0, 0}), 1);
    EXPECT_NE(device().pattern().find("n0 c0,"), std::string::npos) << device().pattern();
    EXPECT_TRUE(claims("Colour shows the output channel; output 17 is selected"));
    EXPECT_EQ(document.settings().colouring, (Colouring{.by = ColourBy::AxisIndex, .axis = 0}));
    EXPECT_EQ(selected(), (Box{{17, 0, 0, 0}, {17, 17, 0, 1}}));
}

TEST_F(Lesson, FractalNz) {
    open("FRACTAL_NZ");
    EXPECT_TRUE(claims("elements run along the rows (the white Z); the blocks themselves run down the columns"));
    EXPECT_EQ(device().slotOf({0, 1}), 1);
    EXPECT_EQ(device().slotOf({16, 0}), 256);
    EXPECT_EQ(device().slotOf({0, 16}), 512);
    EXPECT_TRUE(claims("n1 comes before m1"));
    EXPECT_NE(device().pattern().find("n1 m1"), std::string::npos) << device().pattern();
    EXPECT_TRUE(claims("lies beside the first block, but in memory its block is the third"));
    EXPECT_EQ(text("sourceIndex"), "5, 26");
    EXPECT_EQ(text("resultOffset"), "602 (byte 1204)");  // 2·256 + 5·16 + 10.

    // The lines, in slots of the 30 by 28 matrix.
    EXPECT_EQ(document.scene()->path,
              (MemoryPath{{0, 15, 420, 435}, {448, 463, 812, 827}, {16, 27, 436, 447}, {464, 475, 828, 839}}));
    const QPoint onTheN = (pointOf(Side::Source, {12, 7}) + pointOf(Side::Source, {12, 8})) / 2;
    EXPECT_EQ(colourAt(onTheN), QColor(kBlockPathColour));
    // The device's blocks lie where the matrix has them.
    const QPoint first = pointOf(Side::Result, {0, 0, 0, 0});
    EXPECT_EQ(pointOf(Side::Result, {0, 1, 0, 0}).x(), first.x());
    EXPECT_EQ(pointOf(Side::Result, {1, 0, 0, 0}).y(), first.y());
}

TEST_F(Lesson, TheDepthwiseDiagonal) {
    open("The depthwise diagonal");
    EXPECT_TRUE(claims("each weight goes on the diagonal of a 16×16 block"));
    EXPECT_EQ(text("sourceIndex"), "0, 5, 0, 1");
    EXPECT_TRUE(text("resultIndex").ends_with(", 5, 5")) << text("resultIndex");
    EXPECT_EQ(device().slotCount(), 2 * 2 * 16 * 16);
    EXPECT_EQ(device().paddingCount(), device().slotCount() - 40);
    EXPECT_TRUE(claims("naming c0 twice"));
    EXPECT_NE(device().pattern().find("c0 c0"), std::string::npos) << device().pattern();
}

TEST_F(Lesson, RowPitch) {
    open("Row pitch");
    EXPECT_TRUE(claims("rows of 13 bytes lie 16 apart"));
    EXPECT_TRUE(claims("each row slips 3 bytes further than the one above"));
    // The last element of row 2 has slipped by 6.
    EXPECT_EQ(text("sourceOffset"), "38 (byte 38)");
    EXPECT_EQ(text("resultOffset"), "44 (byte 44)");
    EXPECT_TRUE(claims("The Raw bytes page has a slider"));
    showPage("Raw bytes");
    EXPECT_TRUE(widget("pitchSlider").isVisible());
}

TEST_F(Lesson, Swizzles) {
    open("Swizzles");
    EXPECT_TRUE(claims("XORs the number of each 16-byte chunk with the row's"));
    EXPECT_EQ(text("resultOffset"), "208 (byte 416)");  // Chunk 1 of row 3 becomes chunk 2.
    EXPECT_TRUE(claims("covers every bank once, with no padding"));
    EXPECT_EQ(selected(), (Box{{0, 8}, {7, 15}}));
    EXPECT_EQ(device().paddingCount(), 0);
    EXPECT_TRUE(claims("Choose “8 rows × 16 bytes” under Why this layout: 8 passes become 1"));
    EXPECT_TRUE(countsOf("8 rows × 16 bytes")
                    .ends_with("64 elements from [0, 8]. Host: 8 cache lines, 8 sectors, 8 bank passes. "
                               "Device: 8 cache lines, 8 sectors, 1 bank pass."));
}

TEST_F(Lesson, SamePadding) {
    open("SAME and the max-pool fill");
    EXPECT_TRUE(claims("here 0 before and 1 after"));
    EXPECT_EQ(device().deviceShape(), (Shape{1, 1, 7, 7}));
    EXPECT_EQ(device().slotOf({0, 0, 0, 0}), 0);
    EXPECT_TRUE(claims("These values are all negative"));
    EXPECT_LT(document.castReport().value().before.max, 0);
    EXPECT_TRUE(claims("fills with the lowest value; try Fill 0 below"));
    EXPECT_EQ(text("elementHeading"), "Padding");
    EXPECT_EQ(valueAt(Side::Result, 20), std::numeric_limits<float>::lowest());
    enter("fill", "0");
    EXPECT_EQ(valueAt(Side::Result, 20), 0);
}

TEST_F(Lesson, Float16) {
    open("What float16 loses");
    EXPECT_TRUE(claims("Each row is ten times the one above"));
    for (int slot = 12; slot < 16 * 12; ++slot)
        EXPECT_NEAR(valueAt(Side::Source, slot) / valueAt(Side::Source, slot - 12), 10, 1e-5);
    EXPECT_TRUE(claims("ends at 65,504, so the last rows overflow to infinity"));
    EXPECT_EQ(document.castReport().value().after.infiniteCount, 4 + 2 * 12);  // From 70,000 on.
    EXPECT_TRUE(claims("Below 6e-5 it sheds digits, and below 3e-8 all becomes zero"));
    EXPECT_GT(largestRelativeError(3e-8, 6e-5), 0.1);
    EXPECT_EQ(document.castReport().value().flushed.count, 12 + 3);  // Up to 2.5e-8.
    EXPECT_TRUE(claims("keep about three digits"));
    EXPECT_NEAR(largestRelativeError(6e-5, 65'504), 4e-4, 1e-4);
    EXPECT_TRUE(claims("Click a count below"));
    EXPECT_TRUE(says("overflowed", "href"));
}

TEST_F(Lesson, BFloat16) {
    open("What bfloat16 loses");
    EXPECT_TRUE(claims("nothing here overflows or vanishes"));
    EXPECT_EQ(text("overflowed") + text("flushed"), "00");
    EXPECT_TRUE(claims("keep two to three digits"));
    EXPECT_NEAR(largestRelativeError(0, 1e7), 3e-3, 1e-3);
    EXPECT_TRUE(claims("whole numbers are exact only up to 256"));
    EXPECT_EQ(largestRelativeError(100, 257), 0);
    EXPECT_EQ(valueAt(Side::Result, 11 * 12 + 3), 324);  // 325 ties to even.
    EXPECT_TRUE(claims("two rows of bits in the inspector"));
    EXPECT_TRUE(widget("sourceBits").isVisible() && widget("resultBits").isVisible());
}

TEST_F(Lesson, Float8) {
    open("What fp8 loses");
    EXPECT_TRUE(claims("spans only 0.002 to 448"));
    EXPECT_NEAR(valueOf(1, document.scene()->conversion.dtype), 0.002, 1e-4);
    EXPECT_TRUE(claims("what overflows becomes NaN unless the cast saturates"));
    const auto report = [this] { return document.castReport().value(); };
    EXPECT_EQ(report().newNan.count, 7 + 4 * 12);  // From 475 on.
    EXPECT_EQ(report().after.infiniteCount, 0);

    EXPECT_TRUE(claims("Try Saturate below, then a Scale of 1/32768, then float8_e5m2"));
    click(widget("saturate").mapTo(&window, QPoint(6, widget("saturate").height() / 2)));
    settle();
    EXPECT_EQ(report().newNan.count, 0);
    EXPECT_EQ(report().after.max, 448);
    enter("scale", "1/32768");
    EXPECT_EQ(report().clamped.count, 0);
    const std::int64_t flushed = report().flushed.count;
    enter("cast", "float8_e5m2");
    EXPECT_LT(report().flushed.count, flushed);
}

TEST_F(Lesson, Q4K) {
    open("Q4_K's blocks");
    const Scene& scene = *document.scene();
    EXPECT_TRUE(claims("keeps 256 weights in 144 bytes"));
    EXPECT_EQ(scene.buffers.source.shape().back(), 256);
    EXPECT_EQ(scene.buffers.result.layout.deviceShape().back(), 2 * 144);
    EXPECT_TRUE(claims("The first 16, hatched in the right pane, give each run of 32 weights a scale"));
    for (int nibble = 0; nibble < 288; ++nibble)
        EXPECT_EQ(SlotReader(scene.buffers.result).isPadding(nibble), nibble < 32);
    EXPECT_EQ(scene.axes.source.back().blocks, Shape{32});
    EXPECT_TRUE(claims("the selected run takes the high nibbles of 32 bytes, and the run before it the low ones"));
    EXPECT_EQ(selected(), (Box{{5, 32}, {5, 63}}));
    for (int i = 0; i < 32; ++i) {
        EXPECT_EQ(scene.buffers.result.slotOf({5, i}), 5 * 288 + 32 + 2 * i);
        EXPECT_EQ(scene.buffers.result.slotOf({5, 32 + i}), 5 * 288 + 32 + 2 * i + 1);
    }
}

TEST_F(Lesson, AWrongBlockScale) {
    open("Q4_K's blocks");
    const std::shared_ptr<const Quantised> sound = document.scene()->weights.source->quantised;
    open("A wrong block scale");
    EXPECT_TRUE(claims("each cell is coloured by the scale of its block"));
    EXPECT_EQ(text("colourBy"), "by scale");
    EXPECT_TRUE(claims("row 9, whose block had its scale doubled"));
    EXPECT_TRUE(claims("Its codes are right"));
    for (int position = 0; position < 48 * 256; position += 7) {
        const QuantisedElement element = document.scene()->weights.source->quantised->elementAt(position);
        ASSERT_EQ(element.scale, sound->elementAt(position).scale * (position / 256 == 9 ? 2 : 1));
        ASSERT_EQ(element.code, sound->elementAt(position).code);
    }
}

TEST_F(Lesson, GptqAgainstAwq) {
    open("GPTQ against AWQ");
    const BothSides<ShownBuffer>& buffers = document.scene()->buffers;
    EXPECT_TRUE(claims("Both hold the same codes, eight to an int32, and each nibble is coloured by its output"));
    for (int position = 0; position < 16 * 16; ++position) {
        const Index element{position / 16, position % 16};
        EXPECT_EQ(valueAt(Side::Source, buffers.source.slotOf(element)),
                  valueAt(Side::Result, buffers.result.slotOf(element)));
    }
    EXPECT_EQ(text("colourBy"), "by index h");
    EXPECT_TRUE(claims("A GPTQ word, on the left, has eight inputs of one output"));
    EXPECT_TRUE(claims("An AWQ word has one input of eight outputs, in the order 0 2 4 6 1 3 5 7"));
    for (int nibble = 0; const int output : {0, 2, 4, 6, 1, 3, 5, 7}) {
        EXPECT_EQ(buffers.source.indexAt(nibble), (Index{0, nibble}));
        EXPECT_EQ(buffers.result.indexAt(nibble++), (Index{output, 0}));
    }
}

TEST_F(Lesson, ReadingCute) {
    open("Reading a CuTe layout");
    EXPECT_TRUE(claims("the rows are (2,2):(1,8) and the columns (4,2):(2,16)"));
    EXPECT_EQ(text("to"), "((2,2),(4,2)):((1,8),(2,16))");
    EXPECT_TRUE(claims("row 3 is (1,1) and column 6 is (2,1)"));
    EXPECT_EQ(text("sourceIndex"), "3, 6");
    EXPECT_TRUE(claims("= 29. The numbers are these offsets"));
    EXPECT_EQ(text("resultOffset"), "29 (byte 58)");
    EXPECT_EQ(text("colourBy"), "by device offset");
}

TEST_F(Lesson, AnMmaFragment) {
    open("An mma fragment");
    EXPECT_TRUE(claims("8 elements to a thread. The numbers are threads"));
    EXPECT_EQ(text("threadFacts"), "32 threads in 1 warp, each with 8 registers");
    EXPECT_EQ(text("colourBy"), "by thread");
    EXPECT_TRUE(claims("Thread 5 is selected: rows 1 and 9, columns 2, 3, 10 and 11"));
    EXPECT_EQ(selected(), (Box{{5, 0}, {5, 7}}));
    for (int slot = 40;
         const Index& element : std::vector<Index>{{1, 2}, {1, 3}, {9, 2}, {9, 3}, {1, 10}, {1, 11}, {9, 10}, {9, 11}})
        EXPECT_EQ(document.scene()->buffers.result.indexAt(slot++), element);
}

TEST_F(Lesson, LdmatrixAndTheSwizzle) {
    open("ldmatrix and the 128-byte swizzle");
    EXPECT_TRUE(claims("queue for 8 passes"));
    EXPECT_EQ(text("bankFacts"), "8-way conflicts: 128 passes where 16 would do");
    EXPECT_TRUE(claims("Press Use Sw<3,3,3> below. That is the 128-byte swizzle"));
    EXPECT_EQ(widget("remedy").property("text"), "Use Sw<3,3,3>");
    clickOn("remedy");
    EXPECT_TRUE(says("otherNames", "SWIZZLE_128B"));
    EXPECT_TRUE(claims("8 passes become 1"));
    EXPECT_EQ(text("bankFacts"), "no conflicts: 16 passes");
}

TEST_F(Lesson, ABareShapeCountsAsAFileOfThatShapeDoes) {
    drop(writeTensor("x.npy", std::vector<double>(elementCount({64, 64})), DType::Float16, {64, 64}));
    enter("to", "SWIZZLE_128B");
    const std::string ofAFile = countsOf("8 rows × 16 bytes");
    EXPECT_NE(ofAFile.find("Host: 8 cache lines, 8 sectors, 8 bank passes"), std::string::npos) << ofAFile;
    press(Qt::Key_N, Qt::ControlModifier);
    enter("shape", "64,64");
    enter("to", "SWIZZLE_128B");
    EXPECT_EQ(countsOf("8 rows × 16 bytes"), ofAFile);
}

}  // namespace
}  // namespace layoutscope
