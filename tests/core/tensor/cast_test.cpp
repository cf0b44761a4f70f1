#include "core/tensor/cast.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "core/tensor/scalar_cast.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using enum DType;
using testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
const CastOptions kSaturate{.saturate = true};

std::uint64_t cast(std::uint64_t bits, DType from, DType to, const CastOptions& options = {}) {
    return castBits(bits, makeScalarCast(from, to, options));
}

std::uint64_t bitsFor(double value, DType to, const CastOptions& options = {}) {
    return cast(std::bit_cast<std::uint64_t>(value), Float64, to, options);
}

TEST(Cast, TiesGoToTheEvenNeighbour) {
    EXPECT_EQ(bitsFor(2049, Float16), 0x6800);    // 2048
    EXPECT_EQ(bitsFor(2051, Float16), 0x6802);    // 2052
    EXPECT_EQ(bitsFor(257, BFloat16), 0x4380);    // 256
    EXPECT_EQ(bitsFor(259, BFloat16), 0x4382);    // 260
    EXPECT_EQ(bitsFor(17, Float8E4M3Fn), 0x58);   // 16
    EXPECT_EQ(bitsFor(19, Float8E4M3Fn), 0x5A);   // 20
    EXPECT_EQ(bitsFor(2.5, Float4E2M1Fn), 0x4);   // 2
    EXPECT_EQ(bitsFor(-3.5, Float4E2M1Fn), 0xE);  // -4
}

TEST(Cast, AFloat64IsRoundedOnlyOnce) {
    // Through float32 this would become the tie 2049, and then 2048.
    EXPECT_EQ(bitsFor(2049 + 0x1p-30, Float16), 0x6801);
}

TEST(Cast, SubnormalsAreKeptAndRounded) {
    EXPECT_EQ(bitsFor(0x1p-24, Float16), 1);
    EXPECT_EQ(bitsFor(0x1p-25, Float16), 0);
    EXPECT_EQ(bitsFor(-0x1.8p-24, Float16), 0x8002);
    EXPECT_EQ(valueOf(1, Float8E4M3Fn), 0x1p-9);
    EXPECT_EQ(valueOf(1, Float8E5M2Fnuz), 0x1p-17);
}

TEST(Cast, OverflowFollowsTheFormatUnlessSaturated) {
    EXPECT_EQ(bitsFor(65519, Float16), 0x7BFF);
    EXPECT_EQ(bitsFor(65520, Float16), 0x7C00);
    EXPECT_EQ(bitsFor(-kInfinity, Float16, kSaturate), 0xFBFF);
    EXPECT_EQ(bitsFor(464, Float8E4M3Fn), 0x7E);  // 448
    EXPECT_EQ(bitsFor(465, Float8E4M3Fn), 0x7F);  // NaN
    EXPECT_EQ(bitsFor(465, Float8E4M3Fn, kSaturate), 0x7E);
    EXPECT_EQ(bitsFor(1000, Float8E4M3Fnuz), 0x80);
    EXPECT_EQ(bitsFor(100, Float4E2M1Fn), 0x7);
}

TEST(Cast, FnuzHasNoNegativeZero) {
    EXPECT_EQ(bitsFor(-0.0, Float8E4M3Fn), 0x80);
    EXPECT_EQ(bitsFor(-0.0, Float8E4M3Fnuz), 0);
    EXPECT_EQ(bitsFor(-1e-9, Float8E5M2Fnuz), 0);
}

TEST(Cast, ExponentOnlyHoldsPowersOfTwo) {
    EXPECT_EQ(bitsFor(1, Float8E8M0Fnu), 127);
    EXPECT_EQ(bitsFor(5.9, Float8E8M0Fnu), 129);
    EXPECT_EQ(bitsFor(6, Float8E8M0Fnu), 130);
    EXPECT_EQ(bitsFor(0, Float8E8M0Fnu), 255);
    EXPECT_EQ(bitsFor(-2, Float8E8M0Fnu), 255);
}

TEST(Cast, ANanStaysANanAndAMoveKeepsItsPayload) {
    EXPECT_EQ(cast(0xFF800001, Float32, BFloat16), 0x7FC0);
    EXPECT_EQ(cast(0xFF800001, Float32, Float16, kSaturate), 0x7E00);
    EXPECT_EQ(cast(0xFF800001, Float32, Float32), 0xFF800001);
}

TEST(Cast, FloatsTruncateAndClampToIntegers) {
    EXPECT_EQ(bitsFor(-2.9, Int8), 0xFE);
    EXPECT_EQ(bitsFor(300, Int8), 127);
    EXPECT_EQ(bitsFor(-5, UInt8), 0);
    EXPECT_EQ(bitsFor(kNan, Int32), 0);
    EXPECT_EQ(bitsFor(-kInfinity, Int64), 0x8000000000000000);
    EXPECT_EQ(bitsFor(-9, Int4), 0x8);
    EXPECT_EQ(bitsFor(kNan, Bool), 1);
    EXPECT_EQ(bitsFor(-0.0, Bool), 0);
}

TEST(Cast, IntegersWrapUnlessSaturated) {
    EXPECT_EQ(cast(300, Int32, UInt8), 44);
    EXPECT_EQ(cast(300, Int32, UInt8, kSaturate), 255);
    EXPECT_EQ(cast(0xF, Int4, Int16), 0xFFFF);
    EXPECT_EQ(cast(0xFF, Int8, UInt64, kSaturate), 0);
}

TEST(Cast, RescalingQuantisesToNearestAndClamps) {
    const CastOptions quantise{.rescale = Rescale{10, 128}};
    EXPECT_EQ(bitsFor(0.25, UInt8, quantise), 130);  // 130.5
    EXPECT_EQ(bitsFor(0.75, UInt8, quantise), 136);  // 135.5
    EXPECT_EQ(bitsFor(20, UInt8, quantise), 255);
    EXPECT_EQ(valueOf(cast(130, UInt8, Float32, {.rescale = Rescale{0.5, -64}}), Float32), 1.0);
}

TEST(Cast, AgreesWithTheProcessorOnWideTypes) {
    std::mt19937_64 random(1);
    for (int trial = 0; trial < 20'000; ++trial) {
        const std::uint64_t bits = random() >> trial % 50;
        const double value = std::ldexp(static_cast<double>(static_cast<std::int64_t>(random())), trial % 320 - 230);
        ASSERT_EQ(bitsFor(value, Float32), std::bit_cast<std::uint32_t>(static_cast<float>(value))) << value;
        ASSERT_EQ(cast(bits, UInt64, Float32), std::bit_cast<std::uint32_t>(static_cast<float>(bits))) << bits;
        ASSERT_EQ(valueOf(bits, Int64), static_cast<double>(static_cast<std::int64_t>(bits))) << bits;
    }
}

TEST(Fill, TakesNumbersNanAndLowest) {
    EXPECT_EQ(parseFill("lowest", Float32), 0xFF7FFFFF);
    EXPECT_EQ(parseFill("LOWEST", Float16), 0xFBFF);
    EXPECT_EQ(parseFill("lowest", Int8), 0x80);
    EXPECT_EQ(parseFill("nan", BFloat16), 0x7FC0);
    EXPECT_EQ(parseFill(" 128 ", UInt8), 128);
    EXPECT_EQ(parseFill("-1.5", Float16), 0xBE00);
    EXPECT_EQ(parseFill("9007199254740993", Int64), 9007199254740993);
    EXPECT_EQ(parseFill("18446744073709551614", UInt64), 0xFFFFFFFFFFFFFFFE);
    EXPECT_EQ(parseFill("-9223372036854775808", Int64), 0x8000000000000000);
    EXPECT_EQ(parseFill("+1e3", Int16), 1000);
}

TEST(Fill, RefusesWhatTheDTypeCannotHold) {
    EXPECT_THAT(errorOf([] { return parseFill("nan", Int8); }), HasSubstr("int8 has no NaN"));
    EXPECT_THAT(errorOf([] { return parseFill("300", UInt8); }), HasSubstr("from 0 to 255"));
    EXPECT_THAT(errorOf([] { return parseFill("9223372036854775808", Int64); }), HasSubstr("does not fit"));
    EXPECT_THAT(errorOf([] { return parseFill("-9223372036854775809", Int64); }), HasSubstr("does not fit"));
    EXPECT_THAT(errorOf([] { return parseFill("18446744073709551616", UInt64); }), HasSubstr("does not fit"));
    EXPECT_THAT(errorOf([] { return parseFill("1.5", Int32); }), HasSubstr("whole numbers"));
    EXPECT_THAT(errorOf([] { return parseFill("1e9", Float16); }), HasSubstr("65504"));
    EXPECT_THAT(errorOf([] { return parseFill("1,5", Float32); }), HasSubstr("not a number"));
}

}  // namespace
}  // namespace layoutscope
