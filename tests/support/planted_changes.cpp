#include "tests/support/planted_changes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace layoutscope {
namespace {

using Numbers = std::vector<double>;

void applySoftmax(Numbers& values, std::int64_t length) {
    for (auto row = values.begin(); row != values.end(); row += length) {
        double sum = 0;
        for (double& value : std::span(row, length)) sum += value = std::exp(value);
        for (double& value : std::span(row, length)) value /= sum;
    }
}

bool plantFunction(PlantedValues& values, Random& random) {
    struct Named {
        const char* words;
        double (*of)(double);
        bool mayBeLeftOut;
    };
    const Named function = random.pick(std::to_array<Named>({
        {"ReLU", [](double x) { return std::max(x, 0.0); }, true},
        {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, true},
        {"tanh", [](double x) { return std::tanh(x); }, true},
        {"exp", [](double x) { return std::exp(x); }, true},
        {"GELU", [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }, false},
        {"clamp", [](double x) { return std::clamp(x, -1.0, 1.5); }, true},
        {"no known name", [](double x) { return x + std::sin(x); }, false},
        {"softmax", nullptr, true},
    }));
    if (function.of == nullptr && values.shape.back() < 8) return false;
    Numbers& side = function.mayBeLeftOut && values.other == values.reference && random.chance(40) ? values.reference
                                                                                                   : values.other;
    if (function.of == nullptr) {
        applySoftmax(side, values.shape.back());
    } else {
        std::ranges::transform(side, side.begin(), function.of);
    }
    values.words = function.words;
    return true;
}

/// A quantiser's, or any.
bool plantScales(PlantedValues& values, Random& random) {
    const Shape& shape = values.otherShape;
    const auto axis = static_cast<std::size_t>(values.sources.empty() ? 2 : random.between(0, std::ssize(shape) - 1));
    const bool inBlocks = shape.back() % 32 == 0 && random.chance(30);
    const std::int64_t run = inBlocks ? 32 : denseStrides(shape)[axis];
    const std::int64_t groups = inBlocks ? elementCount(shape) / 32 : shape[axis];
    if (groups < 2 || elementCount(shape) / groups < 16) return false;
    const bool quantises = random.chance(50) && !values.sources.empty();
    const bool shifts = !quantises && random.chance(50);
    for (std::int64_t group = 0; group < groups; ++group) {
        const auto isMember = [&](std::int64_t i) { return i / run % groups == group; };
        double largest = 0;
        for (std::int64_t i = 0; i < std::ssize(values.other); ++i)
            largest = std::max(largest, isMember(i) ? std::abs(values.other[i]) : 0);
        const double scale =
            quantises ? 1 / largest
                      : std::exp2(static_cast<double>(random.between(-100, 100)) / 100 + (group == 0 ? 1 : 0));
        const double bias = shifts ? largest * static_cast<double>(random.between(-100, 100)) / 400 : 0;
        for (std::int64_t i = 0; i < std::ssize(values.other); ++i)
            values.other[i] = isMember(i) ? values.other[i] * scale + bias : values.other[i];
    }
    return true;
}

/// To codes up to `most`, which are then read as unsigned bytes or kept.
bool plantCodes(PlantedValues& values, double most, bool unsignedBytes) {
    const double step =
        std::abs(std::ranges::max(values.other, {}, [](double value) { return std::abs(value); })) / most;
    for (double& value : values.other) {
        const double code = std::nearbyint(value / step);
        value = step * (unsignedBytes && code < 0 ? code + 256 : code);
    }
    return true;
}

void gather(PlantedValues& values, const auto& sourceOf) {
    const PlantedValues before = values;
    for (std::int64_t i = 0; i < std::ssize(values.other); ++i) {
        values.other[i] = before.other[sourceOf(i)];
        values.sources[i] = before.sources[sourceOf(i)];
    }
}

/// The second and the third of up to four parts change places.
bool plantMovedRuns(PlantedValues& values, Random& random) {
    const Shape& shape = values.shape;
    const auto axis = static_cast<std::size_t>(random.between(0, std::ssize(shape) - 1));
    const std::int64_t extent = shape[axis];
    if (extent < 40) return false;
    const std::int64_t least = std::max<std::int64_t>(8, extent / 8);
    const std::int64_t begin = random.chance(50) ? 0 : random.between(least, extent / 4);
    const std::int64_t end = random.chance(50) ? extent : extent - random.between(least, extent / 4);
    const std::int64_t middle = random.between(begin + least, end - least);
    const std::int64_t stride = denseStrides(shape)[axis];
    gather(values, [&](std::int64_t position) {
        const std::int64_t i = position / stride % extent;
        return position + (i < begin || i >= end      ? 0
                           : i < begin + end - middle ? middle - begin
                                                      : middle - end) *
                              stride;
    });
    return true;
}

bool plantStride(PlantedValues& values, Random& random) {
    const Shape& shape = values.shape;
    const std::int64_t right = denseStrides(shape)[0];
    if (shape[0] < 2 || right < 16) return false;
    const std::int64_t wrong = random.between(1, right - 1);
    gather(values, [&](std::int64_t position) { return position / right * wrong + position % right; });
    values.words = "stride of " + std::to_string(wrong) + " ";
    return true;
}

/// By the nearest pixel: a shift with a replicated edge, a letterbox, a stretch or a crop.
bool plantResize(PlantedValues& values, Random& random) {
    const std::int64_t height = values.shape[0];
    const std::int64_t width = values.shape[1];
    const std::int64_t kind = random.between(0, 3);
    const std::int64_t shift = random.between(1, 5);
    const std::int64_t band = height / 6;
    values.otherShape = kind == 2   ? Shape{height * 3 / 4, width * 5 / 4, 3}
                        : kind == 3 ? Shape{height - 8, width - 6, 3}
                                    : values.shape;
    values.words = std::array{"shifted", "letterboxed", "stretched", "cropped"}.at(kind);
    const auto nearest = [](std::int64_t i, std::int64_t from, std::int64_t to) {
        return (2 * i + 1) * from / (2 * to);
    };
    Numbers drawn;
    for (std::int64_t i = 0; i < elementCount(values.otherShape); ++i) {
        Index at = unflatten(values.otherShape, i);
        const bool inBand = kind == 1 && (at[0] < band || at[0] >= height - band);
        if (kind == 0) at[1] = std::max<std::int64_t>(at[1] - shift, 0);
        if (kind == 1) at[0] = inBand ? 0 : nearest(at[0] - band, height, height - 2 * band);
        if (kind == 2)
            at = {nearest(at[0], height, values.otherShape[0]), nearest(at[1], width, values.otherShape[1]), at[2]};
        if (kind == 3) at = {at[0] + shift, at[1] + 3, at[2]};
        drawn.push_back(inBand ? 114 : values.other[flatten(values.shape, at)]);
    }
    values.other = drawn;
    values.sources.clear();
    return true;
}

/// BT.601 in whole numbers, with the colour of each square's first pixel.
bool plantFrame(PlantedValues& values, Random& random) {
    const std::int64_t width = values.shape[1];
    const std::int64_t pixels = values.shape[0] * width;
    const std::int64_t format = random.between(0, 2);
    Numbers frame(pixels * 3 / 2);
    for (std::int64_t i = 0; i < pixels; ++i) {
        const auto mixed = [&](double red, double green, double blue) {
            return std::floor(
                (red * values.other[3 * i] + green * values.other[3 * i + 1] + blue * values.other[3 * i + 2] + 128) /
                256);
        };
        frame[i] = mixed(66, 129, 25) + 16;
        if (i % 2 != 0 || i / width % 2 != 0) continue;
        const std::int64_t square = i / width / 2 * (width / 2) + i % width / 2;
        frame[pixels + (format == 2 ? square : 2 * square + format)] = mixed(-38, -74, 112) + 128;
        frame[pixels + (format == 2 ? square + pixels / 4 : 2 * square + 1 - format)] = mixed(112, -94, -18) + 128;
    }
    values = {values.shape,
              values.reference,
              {values.shape[0] * 3 / 2, width},
              frame,
              {},
              std::array{"NV12", "NV21", "I420"}.at(format)};
    return true;
}

}  // namespace

bool plant(Fault fault, PlantedValues& values, Random& random) {
    if (fault == Fault::Function) return plantFunction(values, random);
    if (fault == Fault::AxisScale) return plantScales(values, random);
    if (fault == Fault::Sign) return plantCodes(values, 127, true);
    if (fault == Fault::Precision) return plantCodes(values, random.chance(50) ? 7 : 31, false);
    if (fault == Fault::MovedRuns) return plantMovedRuns(values, random);
    if (fault == Fault::Stride) return plantStride(values, random);
    return fault == Fault::Resize ? plantResize(values, random) : plantFrame(values, random);
}

}  // namespace layoutscope
