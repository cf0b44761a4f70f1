#include "core/session/raw_bytes.h"

#include <gtest/gtest.h>

namespace layoutscope {
namespace {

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

}  // namespace
}  // namespace layoutscope
