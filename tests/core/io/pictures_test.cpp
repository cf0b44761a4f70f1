#include <gmock/gmock.h>

#include "tests/core/io/reading_fixture.h"
#include "tests/support/picture_samples.h"

namespace layoutscope {
namespace {

using namespace samples;
using namespace std::string_literals;
using testing::HasSubstr;

class Pictures : public ReadingTest {
protected:
    [[nodiscard]] std::string png(const PngSample& sample) const { return read("a.png", pngFile(sample)); }

    /// The shape, and then the first and the last pixel.
    [[nodiscard]] std::string cornersOf(const std::string& jpeg) const {
        const StoredArray array = open("a", jpeg).tensors.front().load();
        const std::int64_t channels = array.shape.size() == 3 ? array.shape.back() : 1;
        std::string text = shapeText(array.shape);
        for (const std::int64_t pixel : {std::int64_t{0}, elementCount(array.shape) - channels}) {
            for (std::int64_t i = 0; i < channels; ++i) text += fmt::format(" {}", array.bitsAt(pixel + i));
        }
        return text;
    }
};

TEST_F(Pictures, EveryKindOfPngIsRowsColumnsAndChannels) {
    EXPECT_EQ(png({1, 2, 8, 2, "\0\1\2\3\4\5\6"s}), "uint8 [1, 2, 3] 1 2 3 4 5 6");
    EXPECT_EQ(png({1, 1, 8, 6, "\0\1\2\3\4"s}), "uint8 [1, 1, 4] 1 2 3 4");
    EXPECT_EQ(png({1, 1, 8, 4, "\0\1\2"s}), "uint8 [1, 1, 2] 1 2");
    EXPECT_EQ(png({2, 1, 16, 0, "\0\1\2\0\xFF\xFF"s}), "uint16 [2, 1] 258 65535");
    EXPECT_EQ(png({1, 3, 1, 0, "\0\xA0"s}), "bool [1, 3] 1 0 1");
    EXPECT_EQ(png({1, 2, 4, 0, "\0\x1F"s}), "uint8 [1, 2] 17 255");
    const std::string palette = pngChunk("PLTE", "\1\2\3\4\5\6");
    EXPECT_EQ(png({1, 2, 4, 3, "\0\x10"s, palette}), "uint8 [1, 2, 3] 4 5 6 1 2 3");
    EXPECT_EQ(png({1, 2, 4, 3, "\0\x10"s, palette + pngChunk("tRNS", "\7")}), "uint8 [1, 2, 4] 4 5 6 255 1 2 3 7");
    // Of Adam7's passes, the first, sixth and seventh have pixels.
    EXPECT_EQ(png({2, 2, 8, 0, "\0\1\0\2\0\3\4"s, "", true}), "uint8 [2, 2] 1 2 3 4");
    EXPECT_EQ(read("a.png.gz", gzipOf(pngFile({1, 1, 8, 0, "\0\7"s}))), "uint8 [1, 1] 7");
}

TEST_F(Pictures, EveryOrientationEndsUpright) {
    const std::array expected{"[2, 3] 1 2 3 4 5 6", "[2, 3] 3 2 1 6 5 4", "[2, 3] 6 5 4 3 2 1", "[2, 3] 4 5 6 1 2 3",
                              "[3, 2] 1 4 2 5 3 6", "[3, 2] 4 1 5 2 6 3", "[3, 2] 6 3 5 2 4 1", "[3, 2] 3 6 2 5 1 4"};
    for (char orientation = 1; orientation <= 8; ++orientation) {
        EXPECT_EQ(png({2, 3, 8, 0, "\0\1\2\3\0\4\5\6"s, pngChunk("eXIf", exifWith(orientation))}),
                  "uint8 "s + expected[orientation - 1]);
    }
    std::string late = pngFile({2, 3, 8, 0, "\0\1\2\3\0\4\5\6"s});
    late.insert(late.size() - pngChunk("IEND", "").size(), pngChunk("eXIf", exifWith(6)));
    EXPECT_EQ(read("late.png", late), "uint8 [3, 2] 4 1 5 2 6 3");
    EXPECT_EQ(cornersOf(jpegFile("\x10", "\x80", false, exifWith(8))), "[16, 8] 128 16");
}

TEST_F(Pictures, EveryKindOfJpegIsGreyOrRgb) {
    EXPECT_EQ(cornersOf(jpegFile("\x10", "\x80")), "[8, 16] 16 128");
    EXPECT_EQ(cornersOf(jpegFile("\xFE\0\0"s, "\x80\x80\x80", true)), "[8, 16, 3] 254 0 0 128 128 128");
    EXPECT_EQ(cornersOf(jpegFile("\0\xFF\xFF\xFF"s, "\xFF\xFF\x33\x64")), "[8, 16, 3] 0 255 255 100 100 20");
}

TEST_F(Pictures, DamagedAndHugePicturesAreRefused) {
    const std::string jpeg = jpegFile("\x10", "\x80");
    EXPECT_THAT(refusal("a.jpg", jpeg.substr(0, jpeg.size() - 4)), HasSubstr("cut off"));
    std::string huge = jpeg;
    huge.replace(huge.find("\xFF\xC0") + 5, 4, "\xF0\0\xF0\0"s);
    EXPECT_THAT(refusal("b.jpg", huge), HasSubstr("limit of 200,000,000 pixels"));
    EXPECT_THAT(refusal("a.png", pngFile({20000, 20000})), HasSubstr("limit of 200,000,000 pixels"));
    EXPECT_THAT(refusal("b.png", pngFile({2, 1, 8, 0, "\0\1"s})), HasSubstr("damaged"));
    const std::string whole = pngFile({1, 1, 8, 0, "\0\1"s});
    EXPECT_THAT(refusal("c.png", whole.substr(0, whole.size() - 18)), HasSubstr("cut off"));
    const std::string longExif = whole.substr(0, 33) + "\x7F\0\0\0eXIf"s;
    EXPECT_THAT(refusal("d.png", longExif), HasSubstr("2,130,706,432 are missing"));
}

// BT.601's red is 81, 90, 240, and its blue is 41, 240, 110.
TEST_F(Pictures, FramesOfEveryFormatBecomeTheSameColours) {
    const std::string brightness = "QQ))QQ))";
    const std::string row = " 254 0 0 254 0 0 0 0 255 0 0 255";
    const std::string expected = "uint8 [2, 4, 3]" + row + row;
    const std::string nv12 = brightness + "Z\xF0\xF0n";
    EXPECT_EQ(read("a.nv12", nv12, {.shape = "2,4"}), expected);
    EXPECT_EQ(read("a.bin", brightness + "\xF0Zn\xF0", {.shape = "2,4,3", .format = "nv21"}), expected);
    EXPECT_EQ(read("a_4x2.yuv", brightness + "Z\xF0\xF0n"), expected);
    EXPECT_EQ(read("b.bin", "QZQ\xF0)\xF0)nQZQ\xF0)\xF0)n", {.shape = "2,4", .from = "YUYV"}), expected);
    EXPECT_EQ(open("b_nv21.yuv", nv12).format, "nv21");
    EXPECT_EQ(read("c.i420", "QQQQQQQQZZ\xF0\xF0", {.shape = "2,4"}).substr(0, 23), "uint8 [2, 4, 3] 254 0 0");
    EXPECT_EQ(read("d.nv12", nv12 + nv12, {.shape = "2,4"}), "uint8 [2, 2, 4, 3]" + row + row + row + row);
    EXPECT_EQ(read("e.nv12", "head" + nv12 + nv12, {.shape = "2,4", .offset = "4"}), expected);
    EXPECT_EQ(read("f.nv12", "QZ\xF0", {.shape = "1,1"}), "uint8 [1, 1, 3] 254 0 0");
}

TEST_F(Pictures, FramesWhoseNameSaysAnotherKindAreNotTakenForI420) {
    const std::string bytes(48, 'Q');
    for (const std::string kind : {"YV12", "uyvy422", "yuv444p", "yuv420p10le", "10bit", "p010", "422"})
        EXPECT_THAT(refusal("a_4x2_" + kind + ".yuv", bytes), HasSubstr("frames, which are not read")) << kind;
    EXPECT_THAT(refusal("a_4x2_yuv420sp.yuv", bytes), HasSubstr("may be NV12 or NV21"));
    EXPECT_EQ(open("a_yuv420sp_nv21.yuv", bytes).format, "nv21");
    EXPECT_EQ(open("a_yuv422_YUY2.yuv", bytes).format, "yuyv");
    EXPECT_EQ(open("clip010_640x400p.yuv", bytes).format, "i420");
    EXPECT_EQ(open("b_10bit.yuv", bytes, {.format = "i420"}).format, "i420");
    EXPECT_EQ(read("c_p010.yuv", "\1\1\2\1", {.dtype = "uint16", .shape = "2"}), "uint16 [2] 257 258");
}

TEST_F(Pictures, FramesNeedTheirSizeButStayBytesUnderADtype) {
    const std::string frame(640 * 480 * 3 / 2, 'Q');
    EXPECT_THAT(refusal("a.nv12", frame), HasSubstr("give it as height,width,3; 480,640,3 would fit"));
    EXPECT_THAT(refusal("b.nv12", frame, {.shape = "500,640"}), HasSubstr("takes 480,000 bytes in NV12"));
    EXPECT_EQ(read("c.nv12", "\1\2\3\4\5\6", {.dtype = "uint8", .shape = "3,2"}), "uint8 [3, 2] 1 2 3 4 5 6");
}

}  // namespace
}  // namespace layoutscope
