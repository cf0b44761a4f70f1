// The operators of ONNX that move along the axes of a picture.

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/operator_call.h"

namespace layoutscope::auditing {
namespace {

/// A list with a number for each axis, or for each end of one.
Integers listOf(const OperatorCall& call, std::string_view name, std::size_t length, std::int64_t usual) {
    Integers list = call.list(SIZE_MAX, name);
    if (list.empty()) list.assign(length, usual);
    if (list.size() != length) fail("its {} do not suit its input", name);
    return HeldArray::hollow(list).shape;
}

/// Where a place of the result lies among those of the input.
double sourceOf(const OperatorCall& call, double place, double from, double to, double scale) {
    const auto maps = [&](const char* mode, bool isUsual = false) {
        return call.says("coordinate_transformation_mode", mode, isUsual);
    };
    if (maps("asymmetric")) return place / scale;
    if (maps("align_corners")) return to > 1 ? place * (from - 1) / (to - 1) : 0;
    if (!maps("half_pixel", true) && !maps("pytorch_half_pixel")) fail("it maps its places unusually");
    return to > 1 || maps("half_pixel", true) ? (place + 0.5) / scale - 0.5 : 0;
}

/// The share of a value that lies so far before a place.
double shareAt(const OperatorCall& call, double distance) {
    const double x = std::abs(distance);
    if (call.says("mode", "linear")) return std::max(1 - x, 0.0);
    if (call.says("mode", "cubic")) {
        const double a = call.number("cubic_coeff_a", -0.75);
        return x < 1 ? ((a + 2) * x - a - 3) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
    }
    if (call.says("nearest_mode", "floor")) return distance >= 0 && distance < 1 ? 1 : 0;
    if (!call.says("nearest_mode", "round_prefer_floor", true)) fail("it rounds its places unusually");
    return distance > -0.5 && distance <= 0.5 ? 1 : 0;
}

HeldArray resizedAlong(const OperatorCall& call, const HeldArray& array, std::size_t axis, std::int64_t extent,
                       double scale) {
    const auto from = static_cast<double>(array.shape[axis]);
    if (call.integer("antialias", 0) != 0 || call.integer("exclude_outside", 0) != 0 || !(scale > 0) || from == 0)
        fail("it filters unusually");
    Shape alongAxis(array.shape.size(), 1);
    alongAxis[axis] = extent;
    HeldArray result;
    for (int tap = -1; tap <= 2; ++tap) {
        HeldArray shares(alongAxis);
        Integers places(extent);
        for (std::int64_t i = 0; i < extent; ++i) {
            const double source = sourceOf(call, static_cast<double>(i), from, static_cast<double>(extent), scale);
            places[i] = static_cast<std::int64_t>(std::fmax(0, std::fmin(std::floor(source) + tap, from - 1)));
            shares.values[i] = shareAt(call, source - std::floor(source) - tap);
        }
        result =
            combined(result, combined(gathered(array, axis, places, {extent}), shares, std::multiplies{}), std::plus{});
    }
    return result;
}

}  // namespace

HeldArray runWindows(const OperatorCall& call) {
    Shape shape = call[0].shape;
    const std::size_t count = shape.size() - call[0].axis(2);
    if (!call.says("auto_pad", "NOTSET", true) || (call.has(1) && call[1].rank() != call[0].rank()))
        fail("its windows are unusual");
    const Integers kernel =
        call.has(1) ? Integers(call[1].shape.begin() + 2, call[1].shape.end()) : listOf(call, "kernel_shape", count, 1);
    const Integers strides = listOf(call, "strides", count, 1);
    const Integers dilations = listOf(call, "dilations", count, 1);
    const Integers pads = listOf(call, "pads", 2 * count, 0);
    for (std::size_t i = 0; i < count; ++i) {
        if (strides[i] == 0) fail("its stride is 0");
        const std::int64_t room = shape[i + 2] + pads[i] + pads[i + count] - dilations[i] * (kernel[i] - 1) - 1;
        shape[i + 2] = (room + (call.integer("ceil_mode", 0) != 0 ? strides[i] - 1 : 0)) / strides[i] + 1;
    }
    const bool keepsPlaces = shape == call[0].shape && std::ranges::count(kernel, 1) == std::ssize(kernel);
    if (call.has(1)) shape[1] = call[1].shape[0];
    if (!call.has(1) || !keepsPlaces || call.integer("group", 1) != 1) return HeldArray::hollow(shape);
    const HeldArray filter = reshaped(call[1], {shape[1], call[0].shape[1]});
    const HeldArray places =
        reshaped(call[0], {shape[0], call[0].shape[1], elementCount({shape.begin() + 2, shape.end()})});
    const HeldArray bias = call.has(2) ? reshaped(call[2], {shape[1], 1}) : HeldArray();
    return reshaped(combined(matrixProduct(filter, places), bias, std::plus{}), shape);
}

HeldArray runPad(const OperatorCall& call) {
    const Integers pads = call.list(1, "pads");
    if (call.has(3) || pads.size() != 2 * call[0].shape.size()) fail("its pads do not suit its input");
    HeldArray result = call.says("mode", "constant", true) ? call[0] : HeldArray::hollow(call[0].shape);
    for (std::size_t axis = 0; axis < result.shape.size(); ++axis) {
        const std::int64_t extent = result.shape[axis];
        const double length = static_cast<double>(pads[axis]) + static_cast<double>(pads[axis + result.shape.size()]);
        Integers places(HeldArray::hollow(vectorOf({length + static_cast<double>(extent)}).integers()).shape[0]);
        for (std::int64_t i = -pads[axis]; std::int64_t& place : places) {
            place = i >= 0 && i < extent ? i : extent;
            ++i;
        }
        Shape slice = result.shape;
        slice[axis] = 1;
        const HeldArray fill =
            mappedBy(HeldArray(slice, result.isWhole, result.isHollow),
                     [value = call.has(2) ? call.scalar(2) : call.number("value", 0)](double) { return value; });
        result = gathered(concatenated(std::array<const HeldArray*, 2>{&result, &fill}, axis), axis, places,
                          {std::ssize(places)});
    }
    return result;
}

HeldArray runResize(const OperatorCall& call) {
    HeldArray result = call[0];
    const HeldArray& wanted = call[call.has(3) ? 3 : 2];
    if (std::ssize(wanted.values) != result.rank()) fail("its sizes do not suit its input");
    for (std::size_t axis = 0; axis < result.shape.size(); ++axis) {
        const auto from = static_cast<double>(result.shape[axis]);
        const double scale = call.has(3) ? wanted.values[axis] / from : wanted.values[axis];
        const Shape extent = vectorOf({call.has(3) ? wanted.values[axis] : from * scale}).integers();
        if (scale != 1) result = resizedAlong(call, result, axis, HeldArray::hollow(extent).shape[0], scale);
    }
    return result;
}

}  // namespace layoutscope::auditing
