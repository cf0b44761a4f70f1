// With no config to go by, the scales of integers or narrow floats are found by their names and shapes.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "core/base/arithmetic.h"
#include "core/io/quantisation.h"
#include "core/io/reader.h"
#include "core/io/schemes/schemes.h"

namespace layoutscope {
namespace {

bool holdsPlainNumbers(const TensorEntry* entry) {
    return entry != nullptr && entry->dtype && entry->load && !entry->blocks && !entry->quantised &&
           entry->layout.empty();
}

/// A quantiser stretches each block until a code reaches an end of the range. So of a square matrix, the scales belong
/// to the columns if more of those hold an extreme code than rows do.
bool scalesColumns(const StoredArray& codes) {
    constexpr std::int64_t kLinesLookedAt = 32;
    const std::int64_t side = codes.shape[0];
    const double middle =
        formatOf(codes.dtype).kind == NumberKind::Unsigned ? ((1 << bitsOf(codes.dtype)) - 1) / 2.0 : 0;
    const auto reachAlong = [&](std::int64_t lineStride, std::int64_t stride) {
        double sum = 0;
        for (std::int64_t line = 0; line < std::min(side, kLinesLookedAt); ++line) {
            double reach = 0;
            for (std::int64_t i = 0; i < side; ++i)
                reach = std::max(reach,
                                 std::abs(valueOf(codes.bitsAt(line * lineStride + i * stride), codes.dtype) - middle));
            sum += reach;
        }
        return sum;
    };
    return reachAlong(1, side) > reachAlong(side, 1);
}

/// One scale serves all. A vector goes along an axis of its length. Otherwise there is a scale for each block.
std::optional<Shape> blockFor(const Shape& shape, const Shape& scales) {
    const std::int64_t count = elementCount(scales);
    Shape block = shape;
    if (count == 0) return std::nullopt;
    if (count == 1) return block;
    if (scales.size() != shape.size()) {
        const auto axis = std::ranges::find(block, count);
        if (axis == block.end() || std::ranges::max(scales) != count) return std::nullopt;
        *axis = 1;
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

QuantisedWeight weightOf(const TensorEntry& codes, const Shape& block, const TensorEntry& scales,
                         const TensorEntry* zeros) {
    QuantisedWeight weight{.scheme = scaledName(*codes.dtype), .shape = codes.shape, .parts = {scales.name}};
    if (zeros != nullptr) weight.parts.push_back(zeros->name);
    const std::int64_t count = elementCount(scales.shape);
    const bool eitherAxis = scales.shape.size() != 2 && codes.shape == Shape{count, count};
    weight.describe = [eitherAxis, block, loadCodes = codes.load, loadScales = scales.load,
                       loadZeros = zeros != nullptr ? zeros->load : nullptr] {
        const StoredArray array = loadCodes();
        return scaledCodes(array, eitherAxis && scalesColumns(array) ? Shape{block[1], block[0]} : block, loadScales(),
                           loadZeros ? std::optional(loadZeros()) : std::nullopt);
    };
    return weight;
}

bool mayBeCodes(const TensorEntry& entry) {
    return holdsPlainNumbers(&entry) && bitsOf(*entry.dtype) <= 8 && !entry.shape.empty() &&
           elementCount(entry.shape) > 0;
}

using EntriesByName = std::unordered_map<std::string_view, const TensorEntry*>;

std::optional<QuantisedWeight> withNamedScales(TensorEntry& codes, const EntriesByName& entries) {
    const auto entryNamed = [&](const std::string& name) {
        const auto found = entries.find(name);
        return found == entries.end() ? nullptr : found->second;
    };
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
            const std::optional<Shape> block = blockFor(codes.shape, scales->shape);
            if (!block) continue;
            const auto isUneven = [](std::int64_t extent, std::int64_t size) {
                return extent > size && extent % size != 0;
            };
            if (!std::ranges::equal(codes.shape, *block, std::not_fn(isUneven)))
                addNote(codes,
                        fmt::format("its blocks are taken to be {}, with short ones at the edges", shapeText(*block)));
            return weightOf(codes, *block, *scales, zeros);
        }
    }
    return std::nullopt;
}

}  // namespace

void findNamedScales(Listing& listing) {
    if (std::ranges::none_of(listing.tensors, mayBeCodes)) return;
    EntriesByName entries;
    for (const TensorEntry& entry : listing.tensors) entries.emplace(entry.name, &entry);
    for (const TensorEntry& entry : listing.tensors) {
        if (!entry.quantised) continue;
        for (const std::string& part : entry.quantised->parts) entries.erase(part);
    }
    for (TensorEntry& entry : listing.tensors) {
        if (!mayBeCodes(entry) || !entries.contains(entry.name)) continue;
        if (auto weight = withNamedScales(entry, entries))
            entry.quantised = std::make_shared<const QuantisedWeight>(*std::move(weight));
    }
}

}  // namespace layoutscope
