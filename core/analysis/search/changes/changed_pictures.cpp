#include "core/analysis/search/changes/changed_pictures.h"

#include <utility>

namespace layoutscope {
namespace {

/// Converters work in whole numbers, and round differently.
constexpr double kFrameRounding = 1;
/// Of the range of the pixels around. Sharp resamplers overshoot it, and the reference may itself have been smoothed.
constexpr double kOvershoot = 0.5;
constexpr double kNoColour = 128;

/// The pixels along one axis that a resampler may draw on, and the two that a linear one does.
struct Reach {
    Reach(const Resize::Line& line, std::int64_t i, std::int64_t extent) {
        const double centre = line.centreOf(i) - 0.5;
        const bool isCopy = line.step == 1 && centre == std::floor(centre);
        const double radius = isCopy ? 0 : std::max(line.step, 1.0) + 0.5;
        const auto inside = [&](double place) { return std::clamp<std::int64_t>(std::llround(place), 0, extent - 1); };
        // A pixel that the picture covers only in part may be a blend with whatever lies beyond.
        isOutside = centre + 0.5 - line.step / 4 < 0 || centre + 0.5 + line.step / 4 > static_cast<double>(extent);
        first = inside(std::ceil(centre - radius));
        last = inside(std::floor(centre + radius));
        before = inside(std::floor(centre));
        after = inside(std::ceil(centre));
        share = centre - std::floor(centre);
    }

    bool isOutside;
    std::int64_t first;
    std::int64_t last;
    std::int64_t before;
    std::int64_t after;
    double share;
};

/// What one byte of a frame is: 0 for Y, 1 for U or 2 for V, of the pixels from this one on.
struct FrameSample {
    int component = 0;
    PictureShape::Pixel pixel;
    std::int64_t rows = 1;
    std::int64_t columns = 1;
};

Shape framesShapeOf(const Colour& change) {
    const PictureShape& from = change.from;
    if (change.frames->packing == FramePacking::Interleaved) return {from.images * from.height, 2 * from.width};
    return {from.images * from.height * 3 / 2, from.width};
}

FrameSample frameSampleAt(const Colour& change, std::int64_t position) {
    const std::int64_t width = change.from.width;
    const std::int64_t plane = change.from.height * width;
    const FramePacking packing = change.frames->packing;
    const auto [image, at] = std::div(position, packing == FramePacking::Interleaved ? 2 * plane : plane * 3 / 2);
    if (packing == FramePacking::Interleaved) {
        if (at % 2 == 0) return {0, {image, 0, at / 2 / width, at / 2 % width}};
        return {at % 4 == 1 ? 1 : 2, {image, 0, at / 2 / width, at / 4 * 2 % width}, 1, 2};
    }
    if (at < plane) return {0, {image, 0, at / width, at % width}};
    const bool paired = packing == FramePacking::PairedColours;
    const std::int64_t square = paired ? (at - plane) / 2 : (at - plane) % (plane / 4);
    const bool second = paired ? at % 2 == 1 : at - plane >= plane / 4;
    return {
        second == change.frames->vFirst ? 1 : 2, {image, 0, square / (width / 2) * 2, square % (width / 2) * 2}, 2, 2};
}

/// Each of Y, U and V is stored as gain * value + offset, where U and V are blue and red less the brightness.
Rescale storageOf(const Colour& change, int component) {
    if (component == 0) return change.fullRange ? Rescale{} : Rescale{219.0 / 255, 16};
    const double share = component == 1 ? change.standard.blue : change.standard.red;
    return {(change.fullRange ? 1 : 224.0 / 255) / (2 * (1 - share)), kNoColour};
}

double componentOf(const Colour& change, const ChangedValues& before, PictureShape::Pixel pixel, int component) {
    std::array<double, 3> rgb{};
    for (pixel.channel = 0; pixel.channel < 3; ++pixel.channel)
        rgb[pixel.channel] = before.at(change.from.positionOf(pixel)).usual * change.toBytes;
    const double brightness =
        rgb[1] + change.standard.red * (rgb[0] - rgb[1]) + change.standard.blue * (rgb[2] - rgb[1]);
    return component == 0 ? brightness : rgb[component == 1 ? 2 : 0] - brightness;
}

PictureShape greyOf(const Colour& change) {
    PictureShape grey = change.from;
    grey.channels = change.keepsChannels ? grey.channels : 1;
    return grey;
}

}  // namespace

ChangedValues redrawn(const Resize& change, const ChangedValues& before) {
    const auto at = [change, earlier = before.at](std::int64_t position) {
        const PictureShape::Pixel pixel = change.to.pixelAt(position);
        const Reach down(change.lines[0], pixel.row, change.from.height);
        const Reach across(change.lines[1], pixel.column, change.from.width);
        if (down.isOutside || across.isOutside) return Span::anything();
        const auto valueAt = [&](std::int64_t row, std::int64_t column) {
            return earlier(change.from.positionOf({pixel.image, pixel.channel, row, column})).usual;
        };
        const auto along = [&](std::int64_t row) {
            return std::lerp(valueAt(row, across.before), valueAt(row, across.after), across.share);
        };
        Span span = std::lerp(along(down.before), along(down.after), down.share);
        for (std::int64_t row = down.first; row <= down.last; ++row) {
            for (std::int64_t column = across.first; column <= across.last; ++column) {
                const double value = valueAt(row, column);
                span = {std::min(span.least, value), span.usual, std::max(span.most, value)};
            }
        }
        const double overshoot = kOvershoot * (span.most - span.least);
        return Span(span.least - overshoot, span.usual, span.most + overshoot);
    };
    return {change.to.shape(), at, before.source};
}

ChangedValues redrawn(const Colour& change, const ChangedValues& before) {
    if (change.frames == nullptr) {
        const auto at = [change, before, grey = greyOf(change)](std::int64_t position) {
            const double brightness = componentOf(change, before, grey.pixelAt(position), 0);
            return Span((brightness - kFrameRounding) / change.toBytes, brightness / change.toBytes,
                        (brightness + kFrameRounding) / change.toBytes);
        };
        return {greyOf(change).shape(), at, before.source};
    }
    const auto at = [change, before](std::int64_t position) {
        const auto [component, corner, rows, columns] = frameSampleAt(change, position);
        const Rescale storage = storageOf(change, component);
        Span span(HUGE_VAL, 0, -HUGE_VAL);
        for (std::int64_t i = 0; i < rows * columns; ++i) {
            const PictureShape::Pixel pixel{corner.image, 0, corner.row + i / columns, corner.column + i % columns};
            const double value = componentOf(change, before, pixel, component) * storage.scale + storage.bias;
            span = {std::min(span.least, value - kFrameRounding),
                    span.usual + value / static_cast<double>(rows * columns),
                    std::max(span.most, value + kFrameRounding)};
        }
        return span;
    };
    return {framesShapeOf(change), at, before.source};
}

SpillVector<float> drawnBack(const Resize& change, const SpillVector<float>& values) {
    SpillVector<float> before(elementCount(change.from.shape()), NAN);
    const auto placeOf = [](const Resize::Line& line, std::int64_t i) {
        return static_cast<std::int64_t>(std::floor((static_cast<double>(i) + 0.5 - line.start) / line.step));
    };
    for (std::int64_t i = 0; i < std::ssize(before); ++i) {
        PictureShape::Pixel pixel = change.from.pixelAt(i);
        pixel.row = placeOf(change.lines[0], pixel.row);
        pixel.column = placeOf(change.lines[1], pixel.column);
        if (contains({change.to.height, change.to.width}, {pixel.row, pixel.column}))
            before[i] = values[change.to.positionOf(pixel)];
    }
    return before;
}

SpillVector<float> drawnBack(const Colour& change, const SpillVector<float>& values) {
    const PictureShape& from = change.from;
    SpillVector<float> before(elementCount(from.shape()), NAN);
    if (change.frames == nullptr) {
        for (std::int64_t i = 0; i < std::ssize(before); ++i) {
            PictureShape::Pixel pixel = from.pixelAt(i);
            if (std::exchange(pixel.channel, 0) < 3) before[i] = values[greyOf(change).positionOf(pixel)];
        }
        return before;
    }
    // The first three channels hold Y, U and V for a while.
    for (std::int64_t position = 0; position < std::ssize(values); ++position) {
        const auto [component, corner, rows, columns] = frameSampleAt(change, position);
        const Rescale storage = storageOf(change, component);
        for (std::int64_t i = 0; i < rows * columns; ++i) {
            before[from.positionOf({corner.image, component, corner.row + i / columns, corner.column + i % columns})] =
                static_cast<float>((values[position] - storage.bias) / storage.scale / change.toBytes);
        }
    }
    const std::int64_t stride = from.positionOf({0, 1, 0, 0});
    const auto [name, red, blue] = change.standard;
    for (std::int64_t i = 0; i < std::ssize(before); ++i) {
        if (from.pixelAt(i).channel != 0) continue;
        const std::array yuv{before[i], before[i + stride], before[i + 2 * stride]};
        before[i] = yuv[0] + yuv[2];
        before[i + stride] = static_cast<float>(yuv[0] - (red * yuv[2] + blue * yuv[1]) / (1 - red - blue));
        before[i + 2 * stride] = yuv[0] + yuv[1];
    }
    return before;
}

}  // namespace layoutscope
