// What the window works out about a scene: shading, the mapping of a selection, addresses, raw bytes and workspaces.

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "core/base/text.h"
#include "core/convert/target.h"
#include "core/view/locate.h"
#include "core/view/mapping.h"
#include "core/view/other_names.h"
#include "core/view/raw_bytes.h"
#include "core/view/workspace.h"
#include "tests/core/analysis/values.h"

namespace layoutscope {
namespace {

using enum Side;

Scene sceneOf(const Tensor& source, const TargetDescription& target) {
    return makeScene(makeConversion(source, target), Converter("cpu"));
}

/// Three channels of two pixels, in blocks of two. The device holds 0.25 2 1 3 4 _ 5.5 _, truncated.
Scene blocked() {
    return sceneOf(tensorOfValues({0.25, 1, 2, 3, 4, 5.5}, DType::Float32, {3, 2}),
                   {.to = "(c1 c0) w -> c1 w c0, c0=2", .cast = "int16"});
}

/// NaN for padding.
std::string numbersOf(const Scene& scene, Side side, const Colouring& colouring) {
    std::ostringstream text;
    const Raster strip = poolStrip(scene, side, colouring);
    for (const CellSummary& summary : strip.planes[0]) summary.hasValue() ? text << summary.low << ' ' : text << "_ ";
    return text.str();
}

std::string errorOf(const auto& work) {
    try {
        std::ignore = work();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

TEST(Shading, GivesAnElementOneNumberOnBothSides) {
    const Scene scene = blocked();
    EXPECT_EQ(numbersOf(scene, Result, {}), "0 2 1 3 4 _ 5 _ ");
    EXPECT_EQ(numbersOf(scene, Result, {ColourBy::HostOffset}), "0 2 1 3 4 _ 5 _ ");
    EXPECT_EQ(numbersOf(scene, Source, {ColourBy::AxisIndex, 0}), "0 0 1 1 2 2 ");
    EXPECT_EQ(numbersOf(scene, Result, {ColourBy::AxisIndex, 0}), "0 1 0 1 2 _ 2 _ ");
    EXPECT_EQ(numbersOf(scene, Result, {ColourBy::AxisIndex, 9}), "0 0 1 1 0 _ 1 _ ");
    EXPECT_EQ(numbersOf(scene, Source, {ColourBy::CastError}), "-0.25 0 0 0 0 -0.5 ");
    EXPECT_EQ(numbersOf(scene, Result, {ColourBy::CastError}), "-0.25 0 0 0 0 _ -0.5 _ ");
}

TEST(Shading, IsNotFlattenedByAFewWildValues) {
    std::vector<double> values = counting(2000);
    const auto highEnd = [&] {
        return colourScaleOf(sceneOf(tensorOfValues(values, DType::Float32, {2000}), {}), Source, {}, {}, false).high();
    };
    values[3] = 20'000;
    EXPECT_EQ(highEnd(), 20'000);
    values[3] = 1e30;
    EXPECT_NEAR(highEnd(), 1750 + 1500, 50);
}

TEST(ColourScale, TakesALogarithmAndSetEnds) {
    const Statistics values = Statistics::of(std::vector{0.01, 100.0});
    const ColourScale log(ColourMap::Log, values, false);
    EXPECT_NEAR(log.valueAt(0.5), 1, 1e-9);
    EXPECT_EQ(log.colourOf(-100), log.colourOf(100));
    EXPECT_EQ(log.colourOf(0), log.colourOf(0.01));
    const ColourScale grey(ColourMap::Grey, values, false, {.low = 0, .high = 2});
    EXPECT_EQ(grey.colourOf(2), 0xFFFFFFFF);
    EXPECT_EQ(grey.intensityOf(1), 128);
    EXPECT_EQ(ColourScale(ColourMap::Diverging, values, false, {.high = 3}).low(), -3);
}

TEST(Mapping, CountsRunsOnBothSides) {
    const Scene scene = blocked();
    const MemoryTrace channel = traceBox(scene, Source, Box::wholeIndex({3, 2}, 0, 2), 100);
    EXPECT_EQ(channel.ribbons, (std::vector<Ribbon>{{{4, 4}}, {{5, 6}}}));
    EXPECT_EQ(describeTrace(scene, channel),
              "2 elements selected: one run on the host, 2 separate slots on the device");
    const MemoryTrace all = traceBox(scene, Result, Box::whole({2, 2, 2}), 100);
    EXPECT_EQ(all.ribbons[3], (Ribbon{{3, 3}, 2}));
    EXPECT_EQ(describeTrace(scene, all), "6 elements selected: one run on the host, 2 runs on the device");
    EXPECT_TRUE(traceBox(scene, Source, Box::whole({3, 2}), 5).sampled);
}

TEST(Mapping, WritesARowForEachSlot) {
    const std::string path = testing::TempDir() + "layoutscope-mapping.csv";
    writeMappingCsv(blocked(), Result, {{1, 1, 0}, {1, 1, 1}}, path, {});
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    std::filesystem::remove(path);
    EXPECT_EQ(text.str(),
              "c,w,host_slot,host_byte,host_value,device_slot,device_byte,device_value\n"
              "2,1,5,20,5.5,6,12,5\n"
              ",,,,,7,14,0\n");
}

TEST(OtherNames, StartWithATagOnlyWhereOneGivesTheSameBytes) {
    const auto namesOf = [](const char* layout, const Shape& shape) {
        return join(otherNames(Layout::make(layout, shape, DType::Float16), DType::Float16), ", ");
    };
    EXPECT_TRUE(namesOf("NC1HWC0", {2, 20, 4, 6}).starts_with("nChw16c (oneDNN), CHW16"));
    EXPECT_TRUE(namesOf("FRACTAL_NZ", {20, 40}).starts_with("BA16a16b (oneDNN)"));
    EXPECT_EQ(namesOf("SWIZZLE_128B", {8, 64}), "");
    EXPECT_EQ(namesOf("C1HWNCoC0", {1, 20, 3, 3}).find("oneDNN"), std::string::npos);
}

TEST(Locate, FindsIndicesSlotsAndBytes) {
    const Scene scene = blocked();
    EXPECT_EQ(locate(scene, Result, Address::Element, "[2, 1]").slot, 6);
    EXPECT_EQ(locate(scene, Result, Address::Position, "0 1 1").slot, 3);
    EXPECT_EQ(locate(scene, Result, Address::Byte, "0xd").slot, 6);
    EXPECT_EQ(locate(scene, Source, Address::Byte, "13").slot, 3);
    EXPECT_EQ(errorOf([&] { return locate(scene, Result, Address::Slot, "8"); }),
              "there is no slot '8': they run from 0 to 7");
    EXPECT_EQ(errorOf([&] { return locate(scene, Source, Address::Byte, "24"); }),
              "byte 24 is past the end: the last slot starts at byte 20");
}

TEST(Locate, GoesThroughAFilesStrides) {
    StoredArray stored = tensorOfValues(counting(8), DType::Int16, {8}).stored();
    stored.shape = {3, 2};
    stored.strideElems = {1, 4};
    const Scene scene = sceneOf(Tensor(stored), {});
    EXPECT_EQ(locate(scene, Source, Address::Byte, "10").slot, 3);
    EXPECT_EQ(errorOf([&] { return locate(scene, Source, Address::Byte, "6"); }),
              "the strides put no element at byte 6");
}

TEST(RawBytes, AccountsForEveryByte) {
    const TensorEntry blob{.shape = {100}, .raw = true};
    const RawBytes bytes =
        RawBytes::of(blob, {.dtype = "int16", .shape = "4,5", .offset = "0x10", .strides = "8,1"}).value();
    EXPECT_EQ((std::array{bytes.skipped, bytes.used, bytes.gaps, bytes.leftOver, bytes.missing}),
              (std::array<std::int64_t, 5>{16, 40, 18, 26, 0}));
    EXPECT_EQ(bytes.pitch->bytes, 16);
    EXPECT_EQ(bytes.pitch->largestBytes, 24);
    EXPECT_EQ(RawBytes::of(blob, {.dtype = "float32", .shape = "6,5"})->missing, 20);
    EXPECT_FALSE(RawBytes::of(blob, {.dtype = "floot"}));
}

TEST(RawBytes, PutsThePitchBetweenAnImagesRows) {
    const auto stridesOf = [](const InputDescription& description) {
        return RawBytes::of({.shape = {100}, .raw = true}, description)->stridesFor(64);
    };
    EXPECT_EQ(stridesOf({.dtype = "float16", .shape = "1,3,10,20"}), "960,320,32,1");
    EXPECT_EQ(stridesOf({.dtype = "uint8", .shape = "10,20,3"}), "64,3,1");
    EXPECT_EQ(stridesOf({.dtype = "int8", .shape = "1,8,2,7", .from = "NCHW8"}), "128,128,64,8,1");
}

TEST(Workspace, ComesBackWholeFromAnotherFolder) {
    Workspace saved{.settings = {.path = "/a/dumps/x.bin",
                                 .input = {"t", "fp16", "2,3", "NHWC", "4", "3,1", "big", "raw"},
                                 .target = {"a \"b\"", "int8", true, "1/3", "2", "nan"},
                                 .backend = "cpu",
                                 .colouring = {ColourBy::AxisIndex, 1, ColourMap::Log, {0.5, 7}},
                                 .pitchBytes = 6},
                    .page = "Cast"};
    saved.framing.arrangements.result = {{AxisRole::Slider, AxisRole::Colour}, {1, 2}, true};
    saved.framing.cameras.source = {12.5, 3, 4};
    saved.framing.selection = {{Result, 4}, Box{{0, 1}, {1, 2}}};
    const std::string json = workspaceJson(saved, "/a/views");
    saved.settings.path = "/b/dumps/x.bin";
    EXPECT_EQ(parseWorkspace(json, "/b/views"), saved);
}

TEST(Workspace, OfVersionOneOpensWhateverIsMissingOrNew) {
    const Workspace workspace = parseWorkspace(
        "\xEF\xBB\xBF{\"layoutscope\": 1,\r\n \"folder\": \"run\", \"to\": \"NHWC\", \"later\": []}", "/a");
    EXPECT_EQ(workspace, (Workspace{.settings = {.path = "/a/run", .target = {.to = "NHWC"}}, .ofFolder = true}));
}

TEST(Workspace, ThatCannotBeReadSaysWhy) {
    for (const auto& [json, cause] : {std::pair(R"({"layoutscope": 2})", "version 2"),
                                      {"{}", "\"layoutscope\" is missing"},
                                      {"[]", "not an object"},
                                      {R"({"layoutscope": 1)", "ends too early"},
                                      {R"({"layoutscope": 1,})", "line 1, column 19"},
                                      {R"({"layoutscope": 1, "source": {"at": [1.5]}})", "\"at\" takes whole numbers"},
                                      {R"({"layoutscope": 1, "pitch": 1e300})", "\"pitch\" takes whole numbers"},
                                      {R"({"layoutscope": 1, "colour": {"axis": -1}})", "cannot be negative"},
                                      {R"({"layoutscope": 1, "to": 3})", "must be string"},
                                      {R"({"layoutscope": 1, "colour": {"map": "jet"}})", "'jet'"}}) {
        const std::string error = errorOf([text = json] { return parseWorkspace(text, {}); });
        EXPECT_NE(error.find(cause), std::string::npos) << error;
    }
}

TEST(Framing, FromAFileMayNotSuitTheTensor) {
    EXPECT_TRUE(suits(Arrangement{{AxisRole::Colour, AxisRole::Rows}, {2, 0}}, {3, 2}));
    EXPECT_FALSE(suits(Arrangement{{AxisRole::Rows, AxisRole::Colour}, {0, 0}}, {3, 2}));
    EXPECT_FALSE(suits(Arrangement{{AxisRole::Rows, AxisRole::Slider}, {0, 2}}, {3, 2}));
    EXPECT_FALSE(suits(Selection{{Source, 6}}, {3, 2}));
    EXPECT_FALSE(suits(Selection{{Source, 0}, Box{{2, 0}, {1, 1}}}, {3, 2}));
}

}  // namespace
}  // namespace layoutscope
