#include "core/io/schemes/layer.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"

namespace layoutscope::schemes {
namespace {

/// Messages name a part by its suffix, so that an audit can group the layers that share a fault.
StoredArray arrayOf(const TensorEntry& entry, std::string_view name, bool withData) {
    if (!entry.load || !entry.dtype) fail("its {} cannot be read: {}", name, entry.unsupported);
    if (elementCount(entry.shape) == 0) fail("its {} is empty", name);
    return withData ? entry.load() : StoredArray{.dtype = *entry.dtype, .shape = entry.shape};
}

Shape withoutUnitAxes(Shape shape) {
    std::erase(shape, 1);
    return shape;
}

}  // namespace

std::string Layer::path() const {
    return prefix.substr(0, prefix.empty() ? 0 : prefix.size() - 1);
}

bool Layer::has(std::string_view suffix, DType dtype) const {
    const auto found = parts.find(suffix);
    return found != parts.end() && found->second.dtype == dtype;
}

StoredArray Layer::codes(std::size_t leastRank, std::size_t mostRank) const {
    const Shape& shape = codesEntry.shape;
    if (shape.size() < leastRank || shape.size() > mostRank)
        fail("its codes are {}, but should have {} axes", shapeText(shape),
             std::clamp(shape.size(), leastRank, mostRank));
    return arrayOf(codesEntry, "array of codes", withData);
}

StoredArray Layer::part(std::string_view suffix) const {
    const auto found = parts.find(suffix);
    if (found == parts.end()) fail("its '{}' is missing", suffix);
    return arrayOf(found->second, fmt::format("'{}'", suffix), withData);
}

StoredArray Layer::part(std::string_view suffix, const Shape& shape, std::string_view reason) const {
    StoredArray array = part(suffix);
    if (array.shape != shape)
        fail("its '{}' is {}, but should be {} for {}", suffix, shapeText(array.shape), shapeText(shape), reason);
    return array;
}

Fields Layer::floats(std::string_view suffix, const Shape& shape, std::string_view reason) const {
    const StoredArray array = part(suffix);
    if (!isFloat(array.dtype)) fail("its '{}' is {}, but should be floats", suffix, nameOf(array.dtype));
    return Fields::of(withoutUnitAxes(array.shape) == withoutUnitAxes(shape) ? array : part(suffix, shape, reason));
}

Fields Layer::floatsTransposed(std::string_view suffix, const Shape& shape, std::string_view reason) const {
    static_cast<void>(floats(suffix, shape, reason));
    return Fields::of(layoutscope::transposed(part(suffix, shape, reason)));
}

Fields Layer::narrowFloats(std::string_view suffix, DType dtype, const Shape& shape, std::string_view reason) const {
    const StoredArray array = part(suffix, shape, reason);
    if (array.dtype != dtype && array.dtype != DType::UInt8)
        fail("its '{}' is {}, but should be {}", suffix, nameOf(array.dtype), nameOf(dtype));
    return {.words = array, .bits = bitsOf(dtype), .dtype = dtype};
}

std::vector<double> Layer::firstNumbers(std::string_view suffix, std::int64_t count) const {
    static_cast<void>(part(suffix));
    const StoredArray array = parts.find(suffix)->second.load();
    array.checkFootprint();
    std::vector<double> numbers(std::min(count, elementCount(array.shape)));
    for (std::int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = valueOf(array.bitsAt(i), array.dtype);
    return numbers;
}

Quantisation byTensorOrRow(const Layer& layer, const StoredArray& codes, std::string_view scalesSuffix) {
    const bool single = elementCount(layer.part(scalesSuffix).shape) == 1;
    Quantisation weight{.name = scaledName(codes.dtype),
                        .shape = codes.shape,
                        .codes = Fields::of(codes),
                        .block = single ? codes.shape : groupsOf(codes.shape, -1)};
    weight.scales = layer.floats(scalesSuffix, weight.blockCounts(), "a scale for each row");
    return weight;
}

void expectCodes(const StoredArray& codes, const Shape& shape, std::string_view reason) {
    if (codes.shape != shape)
        fail("its codes are {}, but should be {} for {}", shapeText(codes.shape), shapeText(shape), reason);
}

Fields rowStreams(const StoredArray& words, int bits, DType dtype) {
    std::vector<std::int64_t> strides = denseStrides(words.shape);
    for (std::int64_t& stride : strides) stride = checkedMultiply(stride, bitsOf(words.dtype));
    strides.back() = bits;
    return {.words = words, .bits = bits, .dtype = dtype, .strideBits = std::move(strides)};
}

Fields columnStreams(const StoredArray& words, int bits) {
    return transposed(rowStreams(layoutscope::transposed(words), bits));
}

Fields transposed(Fields fields) {
    std::iter_swap(fields.strideBits.end() - 2, fields.strideBits.end() - 1);
    return fields;
}

Shape groupsOf(const Shape& shape, std::int64_t size) {
    if (size < 1 && size != -1) fail("its group size is {}", size);
    Shape block(shape.size(), 1);
    block.back() = size == -1 ? shape.back() : std::min(size, shape.back());
    return block;
}

std::int64_t evenGroupSize(std::int64_t columns, std::int64_t groups) {
    if (columns % groups != 0)
        fail("its {} columns do not make {} equal groups, and no config gives their size", columns, groups);
    return columns / groups;
}

std::string groupsText(std::int64_t bits, std::int64_t groupSize) {
    return fmt::format("{} bits in groups of {}", bits, groupSize);
}

}  // namespace layoutscope::schemes
