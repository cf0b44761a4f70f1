#include "core/io/graph_scales.h"

#include <algorithm>

#include "core/base/fail.h"
#include "core/io/formats/narrow_elements.h"
#include "core/io/names.h"
#include "core/io/quantisation.h"
#include "core/io/reader.h"

namespace layoutscope {
namespace {

/// The box of codes that share a scale. Throws unless there is exactly one scale for each.
Shape blockOf(const Shape& shape, const AxisScales& scaling) {
    const Shape& scales = scaling.scales->shape;
    if (!scaling.block.empty()) {
        const Shape counts = Quantisation{.shape = shape, .block = scaling.block}.blockCounts();
        if (elementCount(counts) != elementCount(scales))
            fail("its shape {} calls for {} scales, but they are {}", shapeText(shape), shapeText(counts),
                 shapeText(scales));
        return scaling.block;
    }
    if (elementCount(scales) == 1 && scaling.blockSize == 0) return shape;
    const std::int64_t rank = std::ssize(shape);
    if (scaling.axis < -rank || scaling.axis >= rank)
        fail("its scales go along axis {}, but its shape is {}", scaling.axis, shapeText(shape));
    const std::int64_t axis = (scaling.axis + rank) % rank;
    Shape block = shape;
    if (scaling.blockSize != 0) {
        block.assign(shape.size(), 1);
        block[axis] = scaling.blockSize;
    } else if (scales.size() == shape.size()) {  // Batched matrices have a row of scales each.
        for (std::size_t each = 0; each < shape.size(); ++each) block[each] = scales[each] == 1 ? shape[each] : 1;
    } else {
        block[axis] = 1;
    }
    const Shape counts = Quantisation{.shape = shape, .block = block}.blockCounts();
    if (scales.size() == shape.size() ? scales != counts : elementCount(scales) != elementCount(counts)) {
        fail("its shape {} calls for {} scales along axis {}, but they are {}", shapeText(shape), shapeText(counts),
             axis, shapeText(scales));
    }
    return block;
}

/// A level for every code, of which those past the table's end stand for zero.
std::vector<float> codeBookOf(const StoredArray& levels, int codeBits) {
    std::vector<float> book(std::size_t{1} << std::min(codeBits, 8));
    for (std::int64_t code = 0; code < std::min(std::ssize(book), elementCount(levels.shape)); ++code)
        book[code] = static_cast<float>(valueOf(levels.bitsAt(code), levels.dtype));
    return book;
}

QuantisedWeight weightOf(const TensorEntry& codes, const AxisScales& scaling) {
    const auto loadScales = loaderOf(scaling.scales);
    const auto loadZeros = loaderOf(scaling.zeroPoints);
    const auto loadFactor = loaderOf(scaling.factor);
    const auto loadLevels = loaderOf(scaling.levels);
    const Shape shape = scaling.shape.empty() ? codes.shape : scaling.shape;
    const Shape block = blockOf(shape, scaling);
    const DType dtype = codes.dtype.value_or(DType::UInt8);
    const NarrowPacking* narrow = widenedFrom(codes);
    const std::string scheme = loadLevels
                                   ? fmt::format("{}-bit table", narrow != nullptr ? narrow->bits : bitsOf(dtype))
                               : narrow != nullptr ? fmt::format("scaled {}", narrow->encoding)
                                                   : scaledName(dtype);
    const std::int64_t zeroCount = loadZeros ? elementCount(scaling.zeroPoints->shape) : 0;
    if (loadZeros && zeroCount != 1 && zeroCount != elementCount(scaling.scales->shape))
        fail("it has {} zero points for {} scales", zeroCount, elementCount(scaling.scales->shape));
    const auto describe = [=, loadCodes = codes.load, carriesErrors = scaling.carriesErrors,
                           fitsScales = scaling.fitsScales, leastScaleShare = scaling.leastScaleShare] {
        Quantisation described =
            scaledCodes(loadCodes(), block, loadScales(), loadZeros ? std::optional(loadZeros()) : std::nullopt);
        described.name = scheme;
        described.shape = shape;
        described.carriesErrors = carriesErrors;
        described.fitsScales = fitsScales;
        described.leastScaleShare = leastScaleShare;
        if (narrow != nullptr) described.rangeBits = narrow->bits;
        if (loadLevels) described.codeBook = codeBookOf(loadLevels(), described.codes.bits);
        if (described.zeros && zeroCount == 1) described.zeros->strideBits.assign(block.size(), 0);
        if (loadFactor) described.secondScale = SecondScale{.scales = Fields::of(loadFactor())};
        return described;
    };
    return {.scheme = scheme,
            .shape = shape,
            .parts = partNames({scaling.scales, scaling.zeroPoints, scaling.levels}),
            .describe = describe};
}

}  // namespace

void attachScales(TensorEntry& codes, const AxisScales& scaling) {
    if (!codes.load || elementCount(codes.shape) == 0) return;
    try {
        codes.quantised = std::make_shared<const QuantisedWeight>(weightOf(codes, scaling));
    } catch (const Error& error) {
        refuseScales(codes, error.what());
    }
}

void refuseScales(TensorEntry& codes, const std::string& reason) {
    if (!codes.load) return;
    addNote(codes, "its values cannot be read: " + reason);
    codes.quantised = std::make_shared<const QuantisedWeight>(
        QuantisedWeight{.scheme = scaledName(codes.dtype.value_or(DType::UInt8)),
                        .shape = codes.shape,
                        .describe = [why = validUtf8(reason)]() -> Quantisation { throw Error(why); }});
}

TensorEntry floatsEntry(std::span<const float> values) {
    return viewEntry(
        "", {.storage = Buffer::copyOf(std::as_bytes(values)), .dtype = DType::Float32, .shape = {std::ssize(values)}});
}

std::function<StoredArray()> loaderOf(const TensorEntry* part) {
    if (part != nullptr && !part->load) fail("it needs {}, but {}", excerpt(part->name), part->unsupported);
    return part == nullptr ? nullptr : part->load;
}

std::vector<std::string> partNames(std::initializer_list<const TensorEntry*> parts) {
    std::vector<std::string> names;
    for (const TensorEntry* part : parts) {
        if (part != nullptr && !part->name.empty()) names.push_back(validUtf8(part->name));
    }
    return names;
}

}  // namespace layoutscope
