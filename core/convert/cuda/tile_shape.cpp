#include "core/convert/cuda/tile_shape.h"

#include <numeric>

#include "core/convert/cuda/nest_geometry.h"

namespace layoutscope::gpu {
namespace {

/// What the card's memory moves at the least.
constexpr std::int64_t kSectorBytes = 32;
/// A loop this short, and not a power of two, is taken whole: a part of it would never be aligned.
constexpr std::int64_t kNarrowExtent = 32;

/// The source's or the target's view of a growing tile.
struct Side {
    std::vector<std::size_t> order;  ///< Loops, nearest first.
    std::int64_t elementBits = 8;

    /// How urgently the side needs a longer run: lower is sooner.
    [[nodiscard]] std::int64_t runScore(const Nest& nest, const TileShape& shape) const {
        std::int64_t runBits = elementBits;
        for (const std::size_t l : order) {
            runBits *= shape[l];
            if (shape[l] < nest.loops[l].extent) break;
        }
        return runBits % (8 * kSectorBytes) == 0 ? runBits : 0;
    }

    /// False if the tile has no room, or covers the nest.
    bool grow(const Nest& nest, TileShape& shape, std::int64_t maxPoints) const {
        const auto open = std::ranges::find_if(order, [&](std::size_t l) { return shape[l] < nest.loops[l].extent; });
        if (open == order.end()) return false;
        const std::int64_t extent = nest.loops[*open].extent;
        const bool narrow = extent <= kNarrowExtent && (extent & (extent - 1)) != 0;
        const std::int64_t grown = narrow ? extent : std::min(extent, shape[*open] * 2);
        if (elementCount(shape) / shape[*open] * grown > maxPoints) return false;
        shape[*open] = grown;
        return true;
    }
};

/// A slightly smaller size that divides the extent and keeps runs aligned, or else `size`.
std::int64_t evenSize(std::int64_t size, std::int64_t extent) {
    for (std::int64_t smaller = size; smaller * 4 >= size * 3; smaller -= kSectorBytes) {
        if (extent % smaller == 0) return smaller;
    }
    return size;
}

}  // namespace

std::optional<TileShape> chooseTileShape(const Nest& nest, ElementWidths widths, std::int64_t maxPoints) {
    const Side source{loopsInSourceOrder(nest), widths.sourceBits};
    Side target{std::vector<std::size_t>(nest.loops.size()), widths.targetBits};
    std::iota(target.order.rbegin(), target.order.rend(), std::size_t{0});

    TileShape shape(nest.loops.size(), 1);
    for (const OffsetTable& table : nest.tables) {
        for (std::size_t l = 0; l < shape.size(); ++l) {
            if (table.entry.steps[l] != 0) shape[l] = nest.loops[l].extent;
        }
    }
    if (elementCount(shape) > maxPoints) return {};
    for (bool grew = true; grew;) {
        const bool targetFirst = target.runScore(nest, shape) <= source.runScore(nest, shape);
        grew = (targetFirst ? target : source).grow(nest, shape, maxPoints) ||
               (targetFirst ? source : target).grow(nest, shape, maxPoints);
    }
    for (std::size_t l = 0; l < shape.size(); ++l) shape[l] = evenSize(shape[l], nest.loops[l].extent);
    return shape;
}

}  // namespace layoutscope::gpu
