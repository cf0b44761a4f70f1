#include "core/analysis/audit/scales.h"

#include "core/base/arithmetic.h"
#include "core/io/bytes.h"

namespace layoutscope::auditing {
namespace {

bool holdsPlainNumbers(const TensorEntry* entry) {
    return entry != nullptr && entry->dtype && entry->load && !entry->blocks && entry->layout.empty();
}

/// One scale serves all. A vector goes along the first axis of its length. Otherwise there is a scale for each block.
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
    }
    return blockCounts(shape, block) == scales ? std::optional(block) : std::nullopt;
}

SlotValues valuesOf(const TensorEntry& entry) {
    return {densified(entry.load()), {*entry.dtype}};
}

}  // namespace

std::optional<ScaleEntries> findScales(const TensorEntry& levels,
                                       const std::function<const TensorEntry*(const std::string&)>& entryNamed) {
    if (!holdsPlainNumbers(&levels) || bitsOf(*levels.dtype) > 8 || levels.shape.empty() ||
        elementCount(levels.shape) == 0)
        return std::nullopt;
    constexpr std::string_view kOnnxSuffix = "_quantized";
    const std::string stem =
        levels.name.substr(0, levels.name.size() - (levels.name.ends_with(kOnnxSuffix) ? kOnnxSuffix.size() : 0));
    // Despite its name, the second is multiplied too.
    for (const char* suffix : {"_scale", "_scale_inv"}) {
        const TensorEntry* scales = entryNamed(stem + suffix);
        if (!holdsPlainNumbers(scales) || !isFloat(*scales->dtype)) continue;
        const TensorEntry* zeroPoints = entryNamed(stem + "_zero_point");
        if (zeroPoints != nullptr &&
            (!holdsPlainNumbers(zeroPoints) || elementCount(zeroPoints->shape) != elementCount(scales->shape)))
            continue;
        if (blockFor(levels.shape, scales->shape)) return ScaleEntries{scales, zeroPoints};
    }
    return std::nullopt;
}

Shape blockCounts(const Shape& shape, const Shape& block) {
    Shape counts(shape.size());
    std::ranges::transform(shape, block, counts.begin(), ceilDiv);
    return counts;
}

Scales::Scales(const ScaleEntries& entries, const TensorEntry& levels)
    : m_block(*blockFor(levels.shape, entries.scales->shape)),
      m_scales(valuesOf(*entries.scales)),
      m_spacing(*levels.dtype),
      m_stepShare(isFloat(*levels.dtype) ? 0.51 : 1),
      m_scaleError(bitsOf(*entries.scales->dtype) > 8 ? Spacing(*entries.scales->dtype).at(1) : 0) {
    if (entries.zeroPoints != nullptr) m_zeroPoints = valuesOf(*entries.zeroPoints);
}

}  // namespace layoutscope::auditing
