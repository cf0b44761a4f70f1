#include "core/examples/examples.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/examples/quantised_examples.h"
#include "core/tensor/blank_array.h"
#include "core/tensor/dtype_names.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {
namespace {

using std::numbers::pi;

constexpr std::int64_t kCardHeight = 72;
constexpr std::int64_t kCardWidth = 96;

/// Colour bars over a grey ramp and a sweep of stripes, with a disc of hues in the middle. A swapped channel, a flip,
/// a shear or a wrong pitch each spoil it in their own way. NCHW.
double testCard(const Index& at) {
    const std::int64_t channel = at[1];
    const double x = (static_cast<double>(at[3]) + 0.5) / kCardWidth;
    const double y = (static_cast<double>(at[2]) + 0.5) / kCardHeight;
    const double right = (x - 0.5) * kCardWidth / kCardHeight;
    const double radius = std::hypot(right, y - 0.42);
    if (radius < 0.27) {
        const double hue = std::atan2(y - 0.42, right) - 2 * pi * static_cast<double>(channel) / 3;
        return std::round(255 * std::lerp(1.0, std::clamp(0.5 + std::cos(hue), 0.0, 1.0), radius / 0.27));
    }
    if (radius < 0.3) return 16;
    if (y > 0.88) return std::round(127.5 + 127.5 * std::cos(2 * pi * (2 * x + 14 * x * x)));
    if (y > 0.76) return std::round(255 * x);
    constexpr unsigned kBarsRgb[] = {0b111, 0b110, 0b011, 0b010, 0b101, 0b100, 0b001, 0b000};
    return (kBarsRgb[static_cast<int>(x * 8)] >> (2 - channel) & 1U) != 0 ? 224 : 32;
}

/// A wave in one of `turns` directions.
double wave(std::int64_t turn, int turns, double x, double y, double wavelength, double phase) {
    const double angle = pi * static_cast<double>(turn) / turns;
    return std::cos(2 * pi * (x * std::cos(angle) + y * std::sin(angle)) / wavelength + phase);
}

/// Gabor filters like those that a first convolution learns: a direction for each output, a phase for each input. OIHW.
double orientedFilter(const Index& at) {
    const auto x = static_cast<double>(at[3] - 2);
    const auto y = static_cast<double>(at[2] - 2);
    return std::exp(-(x * x + y * y) / 7) * wave(at[0], 20, x, y, 4, pi / 2 * static_cast<double>(at[1]));
}

/// NCHW.
double featureMap(const Index& at) {
    const auto x = static_cast<double>(at[3]);
    const auto y = static_cast<double>(at[2]);
    return 0.93 * wave(at[1], 10, x, y, 8, 0.7 * static_cast<double>(at[1]));
}

/// The first rows of a cosine transform, fading with frequency.
double cosineBasis(const Index& at) {
    const auto frequency = static_cast<double>(at[0]);
    return std::cos(pi * frequency * (static_cast<double>(at[1]) + 0.5) / 40) / (1 + frequency / 24);
}

/// A peak that stays below zero, as logits do, so that a border of zeros would win every maximum. NCHW.
double lowPeak(const Index& at) {
    return -1 - std::hypot(static_cast<double>(at[3] - 2), static_cast<double>(at[2] - 3));
}

/// A power of ten for each row, from 1e-9 to 1e6, times 1 to 9.25 along it.
double decades(const Index& at) {
    return std::pow(10, static_cast<double>(at[0] - 9)) * (1 + 0.75 * static_cast<double>(at[1]));
}

struct Example {
    std::string_view name;
    DType dtype;
    Shape shape;
    double (*valueAt)(const Index&);
    TargetDescription target;
};

const std::vector<Example>& examples() {
    static const std::vector<Example> kAll{
        {"feature maps", DType::Float32, {1, 20, 4, 6}, featureMap, {.to = "NC1HWC0", .cast = "float16"}},
        {"test card",
         DType::UInt8,
         {1, 3, kCardHeight, kCardWidth},
         testCard,
         {.to = "NC1HWC0_C04", .cast = "float16"}},
        {"oriented filters", DType::Float32, {20, 3, 5, 5}, orientedFilter, {.to = "FRACTAL_Z_C04", .cast = "float16"}},
        {"cosine matrix", DType::Float32, {24, 40}, cosineBasis, {.to = "FRACTAL_NZ", .cast = "bfloat16"}},
        {"below zero", DType::Float32, {1, 1, 6, 6}, lowPeak, {.to = "same:kernel=3x3,stride=2x2", .fill = "lowest"}},
        {"decades", DType::Float32, {16, 12}, decades, {.to = "FRACTAL_NZ", .cast = "float16"}},
        {kAnyShapeExample, DType::Float16, {20, 24}, [](const Index&) { return 0.0; }, {.to = "FRACTAL_NZ"}},
    };
    return kAll;
}

StoredArray generate(const Example& example) {
    const std::int64_t count = elementCount(example.shape);
    const auto buffer = std::make_shared<Buffer>(bytesFor(example.dtype, count));
    for (std::int64_t position = 0; position < count; ++position) {
        const Exact value = fromDouble(example.valueAt(unflatten(example.shape, position)));
        storeElement(buffer->writable().data(), position, bitsOf(example.dtype),
                     encode(value, formatOf(example.dtype), {}));
    }
    return {.storage = buffer, .dtype = example.dtype, .shape = example.shape};
}

}  // namespace

Listing exampleListing() {
    Listing listing{.format = "examples"};
    for (const Example& example : examples()) {
        listing.tensors.push_back(
            {.name = std::string(example.name), .dtype = example.dtype, .shape = example.shape, .load = [&example] {
                 return generate(example);
             }});
    }
    std::ranges::move(quantisedExamples(), std::inserter(listing.tensors, listing.tensors.end() - 1));
    return listing;
}

Tensor blankTensor(const TensorEntry& entry, const InputDescription& description) {
    const DType dtype = blaming(
        Field::DType, [&] { return trim(description.dtype).empty() ? *entry.dtype : parseDType(description.dtype); });
    const Layout plain = blaming(Field::Shape, [&] {
        const Shape shape = trim(description.shape).empty() ? entry.shape : parseShape(description.shape);
        if (std::ranges::count(shape, -1) > 0) fail("with no data, there is nothing to infer the -1 from");
        return Layout::plain(shape);
    });
    const Layout layout = blaming(Field::From, [&] {
        return trim(description.from).empty() ? plain : Layout::make(description.from, plain.shape(), dtype);
    });
    return {blankArray(dtype, layout.deviceShape()), layout};
}

TargetDescription exampleTarget(std::string_view name) {
    const auto found = std::ranges::find(examples(), name, &Example::name);
    return found == examples().end() ? TargetDescription{} : found->target;
}

}  // namespace layoutscope
