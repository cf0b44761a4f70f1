#include "core/view/spot.h"

#include <gtest/gtest.h>

#include "tests/core/analysis/values.h"

namespace layoutscope {
namespace {

Scene sceneOf(const Tensor& source, std::string_view layout, DType dtype) {
    return makeScene({source, Layout::make(layout, source.shape(), dtype), dtype}, Converter("cpu"));
}

TEST(Spot, DescribesAnElementFromEitherSide) {
    std::vector<double> values(480, 0);
    values[423] = 2049;
    const Scene scene = sceneOf(tensorOfValues(values, DType::Float32, {1, 20, 4, 6}), "NC1HWC0", DType::Float16);
    for (const Spot spot : {Spot{Side::Source, 423}, Spot{Side::Result, 625}}) {
        const Inspection inspection = inspect(scene, spot);
        EXPECT_EQ(inspection.element, (Index{0, 17, 2, 3}));
        EXPECT_EQ(inspection.details.source->byteOffset, 1692);
        EXPECT_EQ(inspection.details.result->index, (Index{0, 1, 2, 3, 1}));
        EXPECT_EQ(inspection.details.result->byteOffset, 1250);
        EXPECT_EQ(inspection.details.result->bits, 0x6800);
        EXPECT_EQ(inspection.castError, -1);
        EXPECT_EQ(inspection.formula.front(), "c1 = 17 / 16 = 1");
    }
}

TEST(Spot, DirtyPaddingOfADumpHasNoCounterpart) {
    const Scene scene = sceneOf(tensorOfValues({1, 2, 0, 5}, DType::Int4, {2}, "c -> c, c=4"), "plain", DType::Int4);
    EXPECT_EQ(scene.titleOf(Side::Source), "Device");
    EXPECT_FALSE(inspect(scene, {Side::Source, 2}).dirty);
    const Inspection inspection = inspect(scene, {Side::Source, 3});
    EXPECT_TRUE(inspection.dirty);
    EXPECT_FALSE(inspection.details.result);
    EXPECT_NE(inspection.note.find("c: 2 padded to 4"), std::string::npos) << inspection.note;
    EXPECT_EQ(inspection.details.source->byteOffset, 1);
    EXPECT_EQ(inspection.details.source->nibble, 1);
}

TEST(Spot, AddressesFollowTheFilesStrides) {
    StoredArray columnMajor = tensorOfValues(counting(6), DType::Int16, {2, 3}).stored();
    columnMajor.strideElems = {1, 2};
    const Inspection inspection = inspect(sceneOf(Tensor(columnMajor), "plain", DType::Int16), {Side::Source, 2});
    EXPECT_EQ(inspection.details.source->byteOffset, 8);
    EXPECT_EQ(inspection.details.source->bits, 4);
}

TEST(SplitBits, FollowsTheFormat) {
    using Fields = std::vector<BitField>;
    EXPECT_EQ(splitBits(0xBE00, DType::Float16),
              (Fields{{"sign", "1"}, {"exponent", "01111"}, {"fraction", "1000000000"}}));
    EXPECT_EQ(splitBits(0x81, DType::Float8E8M0Fnu), (Fields{{"exponent", "10000001"}}));
    EXPECT_EQ(splitBits(0x9, DType::Int4), (Fields{{"sign", "1"}, {"value", "001"}}));
    EXPECT_EQ(splitBits(0x9, DType::UInt4), (Fields{{"value", "1001"}}));
}

}  // namespace
}  // namespace layoutscope
