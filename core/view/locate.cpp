#include "core/view/locate.h"

#include <algorithm>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/input.h"
#include "core/tensor/blank_array.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

Index indexIn(const Shape& shape, std::string_view text) {
    Index index = parseIntegerList(text, "index");
    if (!contains(shape, index)) fail("the index {} is not inside the shape {}", shapeText(index), shapeText(shape));
    return index;
}

/// Inverts strides that nest, as those of a pitch, a transpose or a slice do. Empty in a gap.
std::optional<std::int64_t> positionAt(const StoredArray& stored, std::int64_t offsetElems) {
    if (stored.strideElems.empty()) return offsetElems;
    std::vector<std::size_t> axes(stored.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::sort(axes, std::greater{}, [&](std::size_t axis) { return stored.strideElems[axis]; });
    Index index(axes.size(), 0);
    for (const std::size_t axis : axes) {
        const std::int64_t stride = stored.strideElems[axis];
        if (stride <= 0) continue;
        index[axis] = std::min(offsetElems / stride, stored.shape[axis] - 1);
        offsetElems -= index[axis] * stride;
    }
    return offsetElems == 0 ? std::optional(flatten(stored.shape, index)) : std::nullopt;
}

std::int64_t slotAtByte(const Scene& scene, Side side, std::int64_t byte) {
    const std::int64_t bit = checkedMultiply(byte, 8);
    if (side == Side::Result) return bit / bitsOf(scene.conversion.dtype);
    const StoredArray stored = asAddressed(scene.conversion.source.stored());
    const std::optional<std::int64_t> slot = positionAt(stored, bit / stored.coding().pitchBits);
    if (!slot) fail("the strides put no element at byte {}", byte);
    return *slot;
}

}  // namespace

Spot locate(const Scene& scene, Side side, Address address, std::string_view text) {
    const Layout& layout = scene.buffers[side].layout;
    if (layout.slotCount() == 0) fail("this tensor has no elements");
    if (address == Address::Element) return {side, layout.slotOf(indexIn(layout.shape(), text))};
    if (address == Address::Position) return {side, flatten(layout.deviceShape(), indexIn(layout.deviceShape(), text))};

    const std::int64_t last = layout.slotCount() - 1;
    if (address == Address::Slot) {
        const std::int64_t slot = parseInteger(trim(text)).value_or(-1);
        if (slot < 0 || slot > last) fail("there is no slot '{}': they run from 0 to {}", trim(text), last);
        return {side, slot};
    }
    const std::int64_t slot = slotAtByte(scene, side, parseOffset(trim(text)));
    if (slot > last) {
        fail("byte {} is past the end: the last slot starts at byte {}", trim(text),
             detailsOf(scene, {side, last}).byteOffset);
    }
    return {side, slot};
}

}  // namespace layoutscope
