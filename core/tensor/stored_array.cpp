#include "core/tensor/stored_array.h"

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/tensor/element.h"

namespace layoutscope {

ElementCoding StoredArray::coding() const {
    const auto bits = static_cast<std::uint8_t>(bitsOf(dtype));
    return {.valueBits = bits,
            .pitchBits = bits == 4 && bytePerNibble ? std::uint8_t{8} : bits,
            .bigEndian = bigEndian && bits > 8};
}

std::span<const std::byte> StoredArray::footprint() const {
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
    const std::int64_t begin = checkedAdd(offsetBytes, floorDiv(first * coding().pitchBits, 8));
    const std::int64_t end = checkedAdd(offsetBytes, ceilDiv((last + 1) * coding().pitchBits, 8));
    const std::int64_t size = std::ssize(storage->bytes());
    if (begin < 0) fail("the tensor starts {} bytes before its data does", withThousands(-begin));
    if (end > size) {
        fail("{} {} ends at byte {}, but there are only {} bytes: {} are missing", nameOf(dtype), shapeText(shape),
             withThousands(end), withThousands(size), withThousands(end - size));
    }
    return storage->bytes().subspan(begin, end - begin);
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
    return loadElement(data(), offsetOf(position), coding());
}

}  // namespace layoutscope
