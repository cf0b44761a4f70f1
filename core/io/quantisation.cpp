#include "core/io/quantisation.h"

#include <algorithm>

#include "core/base/fail.h"

namespace layoutscope {

Shape Quantisation::blockCounts() const {
    Shape counts = block.size() == 1 ? Shape{elementCount(shape)} : shape;
    if (block.size() != counts.size() || std::ranges::any_of(block, [](std::int64_t extent) { return extent < 1; }))
        fail("blocks of {} do not suit a weight of {}", shapeText(block), shapeText(shape));
    for (std::size_t axis = 0; axis < counts.size(); ++axis)
        counts[axis] = counts[axis] == 0 ? 0 : (counts[axis] - 1) / block[axis] + 1;
    return counts;
}

Quantisation scaledCodes(const StoredArray& codes, Shape block, const StoredArray& scales,
                         const std::optional<StoredArray>& zeroPoints) {
    return {.name = scaledName(codes.dtype),
            .shape = codes.shape,
            .codes = Fields::of(codes),
            .block = std::move(block),
            .scales = Fields::of(scales),
            .zeros = zeroPoints ? std::optional(Fields::of(*zeroPoints)) : std::nullopt};
}

std::string scaledName(DType codes) {
    return fmt::format("scaled {}", nameOf(codes));
}

StoredArray transposed(StoredArray array) {
    if (array.strideElems.empty()) array.strideElems = denseStrides(array.shape);
    const std::size_t last = array.shape.size() - 1;
    std::swap(array.shape[last - 1], array.shape[last]);
    std::swap(array.strideElems[last - 1], array.strideElems[last]);
    return array;
}

}  // namespace layoutscope
