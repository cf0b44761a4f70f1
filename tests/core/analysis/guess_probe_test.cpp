#include <gtest/gtest.h>

#include <random>

#include "core/analysis/guess/guess.h"
#include "core/analysis/probe/packer_check.h"
#include "core/analysis/probe/shape_advice.h"
#include "core/convert/equivalence.h"
#include "tests/core/analysis/made_tensors.h"

namespace layoutscope {
namespace {

const Shape kImage{1, 3, 30, 50};

std::vector<double> picture(double scale) {
    std::mt19937_64 random(1);
    std::vector<double> values;
    for (std::int64_t i = 0; i < elementCount(kImage); ++i) {
        const Index at = unflatten(kImage, i);
        const double wave = std::sin(static_cast<double>(at[2]) / 6 + static_cast<double>(at[1])) *
                            std::cos(static_cast<double>(at[3]) / 9);
        values.push_back(std::round(125 + 110 * wave + static_cast<double>(random() % 7)) * scale);
    }
    return values;
}

TEST(Guess, RanksTheTrueReadingOfAPictureFirst) {
    const std::tuple<DType, double, const char*> cases[] = {
        {DType::Float32, 1 / 255.0, "plain"},
        {DType::Float32, 1, "NHWC"},
        {DType::Float16, 1 / 255.0, "NC1HWC0"},
        {DType::UInt8, 1, "n c h w -> n c h w, w=64"},
        {DType::UInt8, 1, "n c h w -> n h (w c) | n h p -> n h p, p=152"}};
    for (const auto& [dtype, scale, layout] : cases) {
        const Tensor packed = tensorOf(picture(scale), kImage, dtype, layout);
        const Guess best = guessReadings(bareBytes(packed), kImage).front();
        EXPECT_EQ(best.tensor.dtype(), dtype) << layout;
        EXPECT_TRUE(sameBytes(best.tensor.layout(), packed.layout()))
            << layout << " became " << best.tensor.layout().text();
    }
}

TEST(Guess, SaysSoWhenNothingHasTheSize) {
    EXPECT_THROW((void)guessReadings(bareBytes(std::vector<std::byte>(100)), kImage), Error);
}

std::vector<double> valuesOf(const Tensor& tensor) {
    return ElementStream(tensor).values({0, elementCount(tensor.shape())});
}

std::vector<StoredArray> packed(const ProbeCode& code, std::string_view layout, std::uint64_t fillBits = 0) {
    std::vector<StoredArray> outputs;
    outputs.reserve(code.probeCount());
    for (int which = 0; which < code.probeCount(); ++which) {
        outputs.push_back(tensorOf(valuesOf(code.probe(which)), code.shape(), code.dtype(), layout, fillBits).stored());
    }
    return outputs;
}

TEST(Probe, ANarrowDTypeTakesSeveralProbes) {
    const ProbeCode code({2, 5}, DType::Int4);
    ASSERT_EQ(code.probeCount(), 2);
    EXPECT_EQ(valuesOf(code.probe(0)), (std::vector<double>{1, 2, 3, 4, 5, 6, 7, 1, 2, 3}));
    EXPECT_EQ(valuesOf(code.probe(1)), (std::vector<double>{1, 1, 1, 1, 1, 1, 1, 2, 2, 2}));
    EXPECT_EQ(ProbeCode({2048}, DType::Float16).probeCount(), 1);
    EXPECT_EQ(ProbeCode({2049}, DType::Float16).probeCount(), 2);
    EXPECT_THROW(ProbeCode({4}, DType::Bool), Error);
}

TEST(Probe, ACorrectPackerPassesInEveryDTypeThatCanCount) {
    for (const DTypeInfo& info : kDTypes) {
        if (info.dtype == DType::Bool || info.dtype == DType::Float8E8M0Fnu) continue;
        const ProbeCode code({3, 19, 3, 5}, info.dtype);
        EXPECT_TRUE(
            checkPacker(code, packed(code, "NC1HWC0"), Layout::make("NC1HWC0", code.shape(), info.dtype)).passes())
            << info.name;
    }
}

TEST(Probe, ShowsTheMappingPerformedAndItsFirstDeparture) {
    const ProbeCode code({2, 19, 3, 5}, DType::BFloat16);
    const std::string swapped = "n (c1 c0) h w -> n c1 w h c0, c0=16";
    const Layout intended = Layout::make("NC1HWC0", code.shape(), code.dtype());
    const PackerCheck check = checkPacker(code, packed(code, swapped), intended);
    EXPECT_FALSE(check.passes());
    EXPECT_TRUE(sameBytes(check.performed.value(), Layout::make(swapped, code.shape(), code.dtype())));
    EXPECT_EQ(check.firstDeparture.value().slot, 16);
    EXPECT_EQ(check.firstDeparture->intended, (Index{0, 0, 0, 1}));
    EXPECT_EQ(check.firstDeparture->found, (Index{0, 0, 1, 0}));

    const PackerCheck dirty = checkPacker(code, packed(code, "NC1HWC0", 0xBF80), intended);
    EXPECT_EQ(dirty.departingSlots, 2 * 13 * 3 * 5);
    EXPECT_EQ(dirty.firstDeparture.value().slot, 15 * 16 + 3);
    EXPECT_THROW((void)checkPacker(code, {packed(code, "plain")[0]}, intended), Error);
}

TEST(Probe, ElementsThatLeaveThePatternFailWithNoIntendedLayout) {
    const ProbeCode code({3, 5, 7}, DType::Float32);
    std::vector<double> values = valuesOf(code.probe(0));
    EXPECT_TRUE(checkPacker(code, {tensorOf(values, code.shape()).stored()}, {}).passes());
    std::swap(values[5], values[9]);
    EXPECT_FALSE(checkPacker(code, {tensorOf(values, code.shape()).stored()}, {}).passes());
}

TEST(Probe, AFullReversalIsAFlipAndNotAScale) {
    const ProbeCode code({5, 7}, DType::Float32);
    const std::string flip = "h w -> h[::-1] w[::-1]";
    EXPECT_TRUE(sameBytes(checkPacker(code, packed(code, flip), {}).performed.value(),
                          Layout::make(flip, {5, 7}, DType::Float32)));
}

TEST(Probe, AdvisesAgainstShapesThatHideBugs) {
    const ShapeAdvice advice = adviseOnShape({1, 32, 8, 8}, DType::Float16, "NC1HWC0");
    EXPECT_EQ(advice.warnings.size(), 3U);
    EXPECT_EQ(advice.better, (Shape{2, 33, 8, 9}));
    EXPECT_TRUE(adviseOnShape(*advice.better, DType::Float16, "NC1HWC0").warnings.empty());
    EXPECT_EQ(adviseOnShape({2, 3, 5, 7}, DType::Float16, "NC1HWC0").better, (Shape{2, 17, 5, 7}));
    EXPECT_EQ(adviseOnShape({2, 19, 3, 5}, DType::Float16, "").better, std::nullopt);
}

}  // namespace
}  // namespace layoutscope
