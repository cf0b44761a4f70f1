#include "core/tensor/stored_array.h"

#include <array>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/tensor/computed_storage.h"
#include "core/tensor/element.h"

namespace layoutscope {
namespace {

/// The first byte and the count.
std::pair<std::int64_t, std::int64_t> footprintOf(const StoredArray& array) {
    const auto& [storage, offsetBytes, dtype, shape, strideElems, bigEndian, bytePerNibble] = array;
    if (!strideElems.empty() && strideElems.size() != shape.size()) {
        fail("there are {} strides for the {} axes of {}", strideElems.size(), shape.size(), shapeText(shape));
    }
    const std::int64_t count = elementCount(shape);
    if (count == 0) return {};
    std::int64_t first = 0;
    std::int64_t last = strideElems.empty() ? count - 1 : 0;
    for (std::size_t axis = 0; axis < strideElems.size(); ++axis) {
        std::int64_t& end = strideElems[axis] < 0 ? first : last;
        end = checkedAdd(end, checkedMultiply(strideElems[axis], shape[axis] - 1));
    }
    const std::int64_t begin = checkedAdd(offsetBytes, floorDiv(first * array.coding().pitchBits, 8));
    const std::int64_t end = checkedAdd(offsetBytes, ceilDiv((last + 1) * array.coding().pitchBits, 8));
    const std::int64_t size =
        storage->computed() != nullptr ? storage->computed()->sizeBytes() : std::ssize(storage->bytes());
    if (begin < 0) fail("the tensor starts {} bytes before its data does", withThousands(-begin));
    if (end > size) {
        fail("{} {} ends at byte {}, but there are only {} bytes: {} are missing", nameOf(dtype), shapeText(shape),
             withThousands(end), withThousands(size), withThousands(end - size));
    }
    return {begin, end - begin};
}

}  // namespace

ElementCoding StoredArray::coding() const {
    const auto bits = static_cast<std::uint8_t>(bitsOf(dtype));
    return {.valueBits = bits,
            .pitchBits = bits == 4 && bytePerNibble ? std::uint8_t{8} : bits,
            .bigEndian = bigEndian && bits > 8};
}

std::span<const std::byte> StoredArray::footprint() const {
    const auto [begin, count] = footprintOf(*this);
    return count == 0 ? std::span<const std::byte>() : storage->bytes().subspan(begin, count);
}

void StoredArray::checkFootprint() const {
    footprintOf(*this);
}

std::int64_t StoredArray::offsetOf(std::int64_t position) const {
    if (strideElems.empty()) return position;
    std::int64_t offset = 0;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        offset += position % shape[axis] * strideElems[axis];
        position /= shape[axis];
    }
    return offset;
}

std::uint64_t StoredArray::bitsAt(std::int64_t position) const {
    const ComputedStorage* computed = storage->computed();
    if (computed == nullptr) return loadElement(data(), offsetOf(position), coding());
    const std::int64_t bit = offsetOf(position) * coding().pitchBits;
    alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> element{};
    computed->read(offsetBytes + floorDiv(bit, 8), std::span(element).first(unpackedBytesOf(dtype)));
    return loadElement(element.data(), bit % 8 != 0 ? 1 : 0, coding());
}

}  // namespace layoutscope
