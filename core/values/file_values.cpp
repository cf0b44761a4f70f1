#include "core/values/file_values.h"

#include <algorithm>
#include <bit>

#include "core/base/arithmetic.h"
#include "core/values/quantisation.h"

namespace layoutscope {
namespace {

bool holdsPlainNumbers(const TensorEntry* entry) {
    return entry != nullptr && entry->dtype && entry->load && !entry->blocks && !entry->scales && entry->layout.empty();
}

/// A quantiser stretches each block until a code reaches an end of the range. So of a square matrix, the scales belong
/// to the columns if more of those hold an extreme code than rows do.
bool scalesColumns(const TensorEntry& codes) try {
    constexpr std::int64_t kLinesLookedAt = 32;
    const Values values{Tensor(codes.load())};
    const std::int64_t side = codes.shape[0];
    const double middle =
        formatOf(*codes.dtype).kind == NumberKind::Unsigned ? ((1 << bitsOf(*codes.dtype)) - 1) / 2.0 : 0;
    const auto reachAlong = [&](std::int64_t lineStride, std::int64_t stride) {
        double sum = 0;
        for (std::int64_t line = 0; line < std::min(side, kLinesLookedAt); ++line) {
            double reach = 0;
            for (std::int64_t i = 0; i < side; ++i)
                reach = std::max(reach, std::abs(values.at(line * lineStride + i * stride) - middle));
            sum += reach;
        }
        return sum;
    };
    return reachAlong(1, side) > reachAlong(side, 1);
} catch (const Error&) {
    return false;  // Whoever reads the codes will say what is wrong with them.
}

/// One scale serves all. A vector goes along an axis of its length. Otherwise there is a scale for each block.
std::optional<Shape> blockFor(const TensorEntry& codes, const Shape& scales) {
    const Shape& shape = codes.shape;
    const std::int64_t count = elementCount(scales);
    Shape block = shape;
    if (count == 0) return std::nullopt;
    if (count == 1) return block;
    if (scales.size() != shape.size()) {
        const auto axis = std::ranges::find(block, count);
        if (axis == block.end() || std::ranges::max(scales) != count) return std::nullopt;
        *(shape == Shape{count, count} && scalesColumns(codes) ? axis + 1 : axis) = 1;
        return block;
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        block[axis] = ceilDiv(shape[axis], scales[axis]);
        // The last block may be partial, so several sizes can give the count. A power of two is the usual one.
        const auto usual = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(block[axis])));
        if (ceilDiv(shape[axis], usual) == scales[axis]) block[axis] = usual;
        if (ceilDiv(shape[axis], block[axis]) != scales[axis]) return std::nullopt;
    }
    return block;
}

}  // namespace

std::optional<ScaleEntries> findScales(const TensorEntry& codes,
                                       const std::function<const TensorEntry*(const std::string&)>& entryNamed) {
    if (!holdsPlainNumbers(&codes) || bitsOf(*codes.dtype) > 8 || codes.shape.empty() || elementCount(codes.shape) == 0)
        return std::nullopt;
    const auto without = [&](std::string_view suffix) {
        return codes.name.substr(0, codes.name.size() - (codes.name.ends_with(suffix) ? suffix.size() : 0));
    };
    for (const std::string& stem : {without("_quantized") + "_", codes.name + ".", without(".weight") + "."}) {
        // Despite its name, scale_inv is multiplied too.
        for (const char* suffix : {"scale", "scale_inv", "scales"}) {
            const TensorEntry* scales = entryNamed(stem + suffix);
            if (!holdsPlainNumbers(scales) || !isFloat(*scales->dtype)) continue;
            const TensorEntry* zeros = entryNamed(stem + "zero_point");
            if (zeros != nullptr &&
                (!holdsPlainNumbers(zeros) || elementCount(zeros->shape) != elementCount(scales->shape)))
                continue;
            if (const auto block = blockFor(codes, scales->shape)) return ScaleEntries{scales, zeros, *block};
        }
    }
    return std::nullopt;
}

std::optional<ScaleEntries> findScales(const TensorEntry& codes, const Listing& listing) {
    return findScales(codes, [&](const std::string& name) {
        const auto found = std::ranges::find(listing.tensors, name, &TensorEntry::name);
        return found == listing.tensors.end() ? nullptr : &*found;
    });
}

ValuesInput readValues(const TensorEntry& entry, const InputDescription& description,
                       const std::optional<ScaleEntries>& scales) {
    const bool asRecorded = description == InputDescription{.tensor = description.tensor, .format = description.format};
    if (entry.blocks && asRecorded && elementCount(entry.shape) > 0) return {valuesOf(entry.blocks(), entry.shape)};
    const auto [tensor, notes] = readTensor(entry, description);
    if ((!entry.scales && !scales) || !description.dtype.empty() || elementCount(entry.shape) == 0)
        return {Values(tensor, entry.printed), notes};
    if (!asRecorded) {
        throw FieldError(Field::DType,
                         "it is quantised, and its scales suit only the shape and order that it records; "
                         "give its dtype too, to read the codes alone");
    }
    if (entry.scales) return {valuesOf({tensor, entry.scales()}), notes};
    RecordedScales beside{.scales = scales->scales->load(), .block = scales->block};
    if (scales->zeroPoints != nullptr) beside.zeroPoints = scales->zeroPoints->load();
    return {valuesOf({tensor, beside}), notes};
}

}  // namespace layoutscope
