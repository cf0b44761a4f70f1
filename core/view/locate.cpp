#include "core/view/locate.h"

#include <algorithm>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/input.h"
#include "core/io/mapped_file.h"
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

int slotBitsOf(const ShownBuffer& buffer) {
    return buffer.packed ? buffer.packed->packing.cellBits : bitsOf(buffer.dtype);
}

std::int64_t slotAtByte(const Scene& scene, Side side, std::int64_t byte) {
    const std::int64_t bit = checkedMultiply(byte, 8);
    if (!scene.storedArray(side)) return bit / slotBitsOf(scene.buffers[side]);
    if (scene.isDecoded(side))
        fail("these values are decoded from {}, so none has a byte of its own", scene.storageOf(side));
    const StoredArray stored = asAddressed(*scene.storedArray(side));
    const std::optional<std::int64_t> slot = positionAt(stored, bit / stored.coding().pitchBits);
    if (!slot) fail("the strides put no element at byte {}", byte);
    return *slot;
}

std::int64_t storedSlotAt(const Scene& scene, Side side, Address address, std::string_view text) {
    const Layout& layout = scene.storedLayout(side);
    if (layout.slotCount() == 0) fail("this tensor has no elements");
    if (const ShownBuffer& buffer = scene.buffers[side]; buffer.packed && address == Address::Element)
        return buffer.slotOf(indexIn(buffer.shape(), text));
    if (address == Address::Element) return layout.slotOf(indexIn(layout.shape(), text));
    if (address == Address::Position) return flatten(layout.deviceShape(), indexIn(layout.deviceShape(), text));

    const std::int64_t last = layout.slotCount() - 1;
    if (address == Address::Slot) {
        const std::int64_t slot = parseInteger(trim(text)).value_or(-1);
        if (slot < 0 || slot > last) fail("there is no slot '{}': they run from 0 to {}", trim(text), last);
        return slot;
    }
    std::int64_t byte = parseOffset(trim(text));
    if (address == Address::FileByte) {
        const auto& packed = scene.buffers[side].packed;
        const std::optional<std::int64_t> start = packed ? offsetInFile(packed->packing.words.data()) : std::nullopt;
        if (!start) fail("these bytes do not lie in a file as they are");
        if (byte < *start) fail("the weight starts at byte {} of its file", *start);
        byte -= *start;
    }
    const std::int64_t slot = slotAtByte(scene, side, byte);
    if (slot <= last) return slot;
    const std::optional<StoredArray> stored = scene.storedArray(side);
    const std::int64_t lastBit = stored ? asAddressed(*stored).offsetOf(last) * stored->coding().pitchBits
                                        : last * slotBitsOf(scene.buffers[side]);
    fail("byte {} is past the end: the last slot starts at byte {} of the tensor", trim(text), floorDiv(lastBit, 8));
}

}  // namespace

Spot locate(const Scene& scene, Side side, Address address, std::string_view text) {
    const std::int64_t slot = storedSlotAt(scene, side, address, text);
    const std::optional<Spot> spot = spotOfStoredSlot(scene, side, slot);
    if (!spot && scene.access) fail("no register holds slot {}; it shows while the tile is drawn as stored", slot);
    if (!spot) fail("slot {} is padding, which shows only while the tensor is drawn as stored", slot);
    return *spot;
}

}  // namespace layoutscope
