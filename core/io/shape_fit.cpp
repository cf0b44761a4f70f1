#include "core/io/shape_fit.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/layout/layout.h"

namespace layoutscope {

std::string shapeArgument(const Shape& shape) {
    std::string text = shapeText(shape);
    std::erase_if(text, [](char c) { return c == '[' || c == ']' || c == ' '; });
    return text.empty() ? "()" : text;
}

bool areRegroupings(const Shape& a, const Shape& b) {
    const auto cuts = [](const Shape& shape) {
        std::vector<std::int64_t> products{1};
        for (const std::int64_t extent : shape) {
            if (extent > 1) products.push_back(products.back() * extent);
        }
        return products;
    };
    return std::ranges::includes(cuts(a), cuts(b)) || std::ranges::includes(cuts(b), cuts(a));
}

std::optional<std::int64_t> slotCountOf(std::string_view layout, const Shape& shape, DType dtype) {
    try {
        return Layout::make(layout, shape, dtype).slotCount();
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::int64_t largestExtent(std::string_view layout, Shape shape, std::size_t axis, DType dtype, std::int64_t slots) {
    constexpr std::int64_t kLargestMultiple = 64;
    shape[axis] = 1;
    std::int64_t low = 0;
    std::int64_t high = slots / std::max<std::int64_t>(elementCount(shape), 1);
    while (low < high) {
        const std::int64_t middle = high - (high - low) / 2;
        // Groups and exact splits take only multiples, so look a little way up for an extent that the layout takes.
        std::optional<std::int64_t> needed;
        for (shape[axis] = middle; shape[axis] <= std::min(high, middle + kLargestMultiple); ++shape[axis]) {
            needed = slotCountOf(layout, shape, dtype);
            if (needed) break;
        }
        if (needed && *needed <= slots) {
            low = shape[axis];
        } else {
            high = middle - 1;
        }
    }
    return low;
}

bool isOnlyLogicalShape(std::string_view layout, const Shape& shape, DType dtype) {
    const Layout made = Layout::make(layout, shape, dtype);
    if (made.deviceShape().size() < shape.size()) return false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        Shape smaller = shape;
        if (--smaller[axis] > 0 && slotCountOf(layout, smaller, dtype) == made.slotCount()) return false;
    }
    return true;
}

void checkLayoutText(std::string_view layout, DType dtype) {
    // An error that depends on the shape differs from one rank to another.
    const auto errorAt = [&](std::size_t rank) -> std::optional<LayoutError> {
        try {
            static_cast<void>(Layout::make(layout, Shape(rank, static_cast<std::int64_t>(rank)), dtype));
            return std::nullopt;
        } catch (const LayoutError& error) {
            return error;
        }
    };
    const std::optional<LayoutError> first = errorAt(4);
    const std::optional<LayoutError> second = errorAt(2);
    if (first && second && std::string_view(first->what()) == second->what()) throw LayoutError(*first);
}

Fits whatWouldFit(std::string_view layout, const Shape& shape, DType dtype, std::int64_t availableBits) {
    constexpr std::size_t kMostShapes = 3;
    const std::int64_t slots = availableBits / bitsOf(dtype);
    const bool wholeElements = availableBits % bitsOf(dtype) == 0;
    Fits fits;
    std::vector<std::string> options;
    for (std::size_t axis = 0; wholeElements && axis < shape.size() && options.size() < kMostShapes; ++axis) {
        Shape changed = shape;
        changed[axis] = largestExtent(layout, shape, axis, dtype, slots);
        if (changed[axis] == 0 || slotCountOf(layout, changed, dtype) != slots) continue;
        options.push_back(shapeText(changed));
        if (!fits.shape) fits.shape = changed;
    }
    for (const DType other : {DType::Int8, DType::Float16, DType::Float32, DType::Float64}) {
        const std::optional<std::int64_t> needed = slotCountOf(layout, shape, other);
        if (needed && *needed * bitsOf(other) == availableBits) {
            options.push_back(fmt::format("a {}-byte dtype such as {}", unpackedBytesOf(other), nameOf(other)));
        }
    }
    if (options.empty()) {
        options.push_back(fmt::format("{} elements{}", withThousands(slots), wholeElements ? "" : " and part of one"));
    }
    fits.text = join(options, " or ") + " would fit";
    return fits;
}

}  // namespace layoutscope
