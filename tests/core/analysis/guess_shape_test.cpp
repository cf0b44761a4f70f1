#include <gtest/gtest.h>

#include <random>

#include "core/analysis/guess/guess.h"
#include "core/convert/equivalence.h"
#include "core/io/input.h"
#include "core/io/shape_fit.h"
#include "tests/core/analysis/made_tensors.h"

namespace layoutscope {
namespace {

/// Planes of `height` x `width` from 1 to 255, each blurred noise, of which `shared` is common to all.
std::vector<double> blurredPlanes(std::int64_t planes, std::int64_t height, std::int64_t width, double shared) {
    constexpr std::int64_t kBlur = 6;
    std::mt19937_64 random(7);
    const auto plane = [&] {
        std::vector<double> noise((height + kBlur) * (width + kBlur));
        for (double& value : noise) value = static_cast<double>(random() % 201) - 100;
        std::vector<double> blurred(height * width);
        for (std::int64_t i = 0; i < height * width; ++i) {
            for (std::int64_t k = 0; k < kBlur * kBlur; ++k)
                blurred[i] += noise[(i / width + k / kBlur) * (width + kBlur) + i % width + k % kBlur] / 10;
        }
        return blurred;
    };
    const std::vector<double> common = plane();
    std::vector<double> values;
    for (std::int64_t p = 0; p < planes; ++p) {
        const std::vector<double> own = plane();
        const auto level = static_cast<double>(100 + p % 3 * 20);
        for (std::size_t i = 0; i < own.size(); ++i)
            values.push_back(std::clamp(std::round(level + shared * common[i] + (1 - shared) * own[i]), 1.0, 255.0));
    }
    return values;
}

std::vector<std::byte> randomBytes(std::size_t count) {
    std::mt19937_64 random(count);
    std::vector<std::byte> bytes(count);
    for (std::byte& each : bytes) each = static_cast<std::byte>(random());
    return bytes;
}

/// Every guess must be one that a user can type.
void expectReadable(const Suspect& suspect, const std::vector<Guess>& guesses) {
    ASSERT_FALSE(guesses.empty());
    TensorEntry entry;
    entry.shape = suspect.tensor.shape();
    entry.raw = true;
    entry.load = [&] { return suspect.tensor.stored(); };
    for (const Guess& guess : guesses) {
        const Tensor& guessed = guess.tensor;
        InputDescription description;
        description.dtype = nameOf(guessed.dtype());
        description.shape = shapeArgument(guessed.shape());
        description.from = guessed.layout().text();
        description.offset = std::to_string(guess.byteOffset);
        description.byteOrder = guessed.stored().bigEndian ? "big" : "little";
        const Input read = readTensor(entry, description);
        EXPECT_TRUE(read.notes.empty()) << description.from;
        EXPECT_EQ(read.tensor.stored().data(), guessed.stored().data());
        EXPECT_TRUE(sameBytes(read.tensor.layout(), guessed.layout())) << description.from;
    }
}

TEST(GuessWithNoShape, FindsTheDTypeShapeAndLayoutOfPictures) {
    struct Case {
        DType dtype;
        Shape shape;
        const char* layout;
        Shape plainAs = {};  ///< The shape expected in place of that, with the plain layout.
    };
    const Case cases[] = {{DType::UInt8, {61, 83}, "plain"},
                          {DType::UInt8, {61, 83}, "h w -> h w, w=96"},
                          {DType::UInt8, {3, 61, 83}, "c h w -> h w c", {61, 83, 3}},
                          {DType::UInt8, {4, 61, 83}, "c h w -> h w c", {61, 83, 4}},
                          {DType::UInt8, {3, 61, 83}, "c h w -> h (w c) | h p -> h p, p=256"},
                          {DType::Float32, {3, 61, 83}, "plain"},
                          {DType::Float16, {3, 61, 83}, "c h w -> h w c, c=16"},
                          {DType::Float32, {1, 24, 20, 28}, "plain"},
                          {DType::Float16, {1, 24, 20, 28}, "NHWC"}};
    for (const auto& [dtype, shape, layout, plainAs] : cases) {
        SCOPED_TRACE(shapeText(shape) + " as " + layout);
        const std::int64_t height = shape[shape.size() - 2];
        const std::int64_t planes = elementCount(shape) / height / shape.back();
        std::vector<double> values = blurredPlanes(planes, height, shape.back(), planes > 4 ? 0 : 0.8);
        for (double& value : values) value /= isFloat(dtype) ? 255 : 1;
        const Tensor packed = tensorOf(values, shape, dtype, layout);
        const Suspect suspect = bareBytes(packed);
        const std::vector<Guess> guesses = guessReadings(suspect, std::nullopt);
        expectReadable(suspect, guesses);
        const Tensor& best = guesses.front().tensor;
        EXPECT_EQ(best.dtype(), dtype);
        ASSERT_EQ(best.shape(), plainAs.empty() ? shape : plainAs);
        EXPECT_TRUE(sameBytes(best.layout(), plainAs.empty() ? packed.layout() : Layout::plain(plainAs)));
    }
}

TEST(GuessWithNoShape, SkipsAHeader) {
    const Tensor packed = tensorOf(blurredPlanes(3, 61, 83, 0.8), {3, 61, 83}, DType::Float32);
    for (const std::size_t header : {15, 54, 512}) {
        std::vector<std::byte> bytes(header);
        std::ranges::copy(packed.stored().footprint(), std::back_inserter(bytes));
        const Guess best = guessReadings(bareBytes(bytes), std::nullopt).front();
        EXPECT_EQ(best.byteOffset, static_cast<std::int64_t>(header));
        EXPECT_EQ(best.tensor.shape(), packed.shape());
    }
}

TEST(GuessWithNoShape, FindsRowsThatArePaddedWithNoise) {
    const Tensor packed = tensorOf(blurredPlanes(3, 61, 80, 0.8), {3, 61, 80}, DType::UInt8, "c h w -> h w c");
    std::vector<std::byte> bytes = randomBytes(std::size_t{61} * 256);
    for (std::int64_t row = 0; row < 61; ++row) std::copy_n(packed.stored().data() + row * 240, 240, &bytes[row * 256]);
    EXPECT_EQ(guessReadings(bareBytes(bytes), std::nullopt).front().tensor.shape(), packed.shape());
}

TEST(GuessWithNoShape, FindsTheRowsOfWeightsWhoseColumnsDifferInSize) {
    const Shape shape{200, 384};
    std::mt19937_64 random(3);
    std::vector<double> scales(shape[1]);
    for (double& scale : scales) scale = 1e-5 * static_cast<double>(2 + random() % 3);
    std::vector<double> values(elementCount(shape));
    for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = scales[i % scales.size()] * (static_cast<double>(random() % 2001) - 1000);
    const Guess best = guessReadings(bareBytes(tensorOf(values, shape)), std::nullopt).front();
    EXPECT_EQ(best.tensor.dtype(), DType::Float32);
    EXPECT_EQ(best.tensor.shape(), shape);
}

TEST(GuessWithNoShape, NoiseIsFlatAndSaysSo) {
    for (const std::size_t count : {10007, 65536}) {
        for (const Guess& guess : guessReadings(bareBytes(randomBytes(count)), std::nullopt)) {
            EXPECT_EQ(guess.tensor.shape().size(), 1U);
            EXPECT_NE(guess.reason.find("no rows were found"), std::string::npos);
        }
    }
}

TEST(GuessWithNoShape, AnyBytesHaveAReading) {
    for (std::size_t count = 1; count < 700; count += 1 + count / 8) {
        std::vector<std::byte> repeating(count);
        for (std::size_t i = 0; i < count; ++i) repeating[i] = static_cast<std::byte>(i % 12 < 7 ? i % 12 : 0);
        for (const auto& bytes :
             {randomBytes(count), repeating, std::vector(count, std::byte{0}), std::vector(count, std::byte{0xFF})}) {
            const Suspect suspect = bareBytes(bytes);
            expectReadable(suspect, guessReadings(suspect, std::nullopt));
        }
    }
}

TEST(GuessWithNoShape, StopsWhenAsked) {
    std::stop_source source;
    source.request_stop();
    EXPECT_THROW((void)guessReadings(bareBytes(randomBytes(100)), std::nullopt, source.get_token()), Cancelled);
}

}  // namespace
}  // namespace layoutscope
