// What the window works out about a scene: shading, the mapping of a selection, and addresses.

#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "core/convert/target.h"
#include "core/session/mapping_csv.h"
#include "core/tensor/blank_array.h"
#include "core/view/locate.h"
#include "core/view/mapping.h"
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

TEST(Shading, MarksOutliersOnlyIfItLeavesSomeOut) {
    std::vector<double> values = counting(2000);
    const auto scaleOf = [&](const Colouring& colouring) {
        return colourScaleOf(sceneOf(tensorOfValues(values, DType::Float32, {2000}), {}), Source, colouring, {}, false);
    };
    values[3] = 20'000;
    EXPECT_FALSE(scaleOf({}).marksOutliers());
    values[3] = -1e7;
    EXPECT_TRUE(scaleOf({}).isOutlier(-1e7));
    EXPECT_FALSE(scaleOf({}).isOutlier(20'000));
    EXPECT_FALSE(scaleOf({.map = ColourMap::Log}).marksOutliers());
    EXPECT_FALSE(scaleOf({.range = {.low = 0, .high = 1}}).marksOutliers());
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

TEST(Locate, FindsIndicesSlotsAndBytes) {
    const Scene scene = blocked();
    EXPECT_EQ(locate(scene, Result, Address::Element, "[2, 1]").slot, 6);
    EXPECT_EQ(locate(scene, Result, Address::Position, "0 1 1").slot, 3);
    EXPECT_EQ(locate(scene, Result, Address::Byte, "0xd").slot, 6);
    EXPECT_EQ(locate(scene, Source, Address::Byte, "13").slot, 3);
    EXPECT_EQ(errorOf([&] { return locate(scene, Result, Address::Slot, "8"); }),
              "there is no slot '8': they run from 0 to 7");
    EXPECT_EQ(errorOf([&] { return locate(scene, Source, Address::Byte, "24"); }),
              "byte 24 is past the end: the last slot starts at byte 20 of the tensor");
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

TEST(Locate, TakesABareShapeForDenseButNotABroadcast) {
    const Scene bare = sceneOf(Tensor(blankArray(DType::Int16, {3, 2})), {});
    EXPECT_EQ(locate(bare, Source, Address::Byte, "10").slot, 5);
    EXPECT_EQ(detailsOf(bare, {Source, 5}).byteOffset, 10);

    StoredArray stored = tensorOfValues({7}, DType::Int16, {1}).stored();
    stored.shape = {3, 2};
    stored.strideElems = {0, 0};
    const Scene broadcast = sceneOf(Tensor(stored), {});
    EXPECT_EQ(errorOf([&] { return locate(broadcast, Source, Address::Byte, "10"); }),
              "the strides put no element at byte 10");
    EXPECT_EQ(detailsOf(broadcast, {Source, 5}).byteOffset, 0);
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
