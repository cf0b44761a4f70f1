#include "core/convert/cpu/tile.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/convert/cpu/tuning.h"

namespace layoutscope::cpu {
namespace {

/// About `wanted` steps of a loop, preferably a divisor of its extent that keeps runs a multiple of a cache line.
std::int64_t stepsToTake(std::int64_t extent, std::int64_t wanted, std::int64_t innerElems) {
    if (2 * extent <= 3 * wanted) return extent;
    const auto power = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(wanted)));
    const std::int64_t unit = std::min(power, 64 / std::gcd<std::int64_t>(innerElems, 64));
    for (std::int64_t distance = 0; distance < power; distance += unit) {
        if (extent % (power + distance) == 0) return power + distance;
        if (2 * distance <= power && extent % (power - distance) == 0) return power - distance;
    }
    return std::min(power, extent);
}

/// Grows `extents` until the loops of `order` span about `wantedElems`.
void cover(const Nest& nest, const std::vector<std::size_t>& order, std::int64_t wantedElems, Shape& extents) {
    std::int64_t covered = 1;
    for (const std::size_t loop : order) {
        const std::int64_t extent = nest.loops[loop].extent;
        extents[loop] = std::max(extents[loop], stepsToTake(extent, ceilDiv(wantedElems, covered), covered));
        covered *= extents[loop];
        if (extents[loop] < extent || 3 * covered >= 2 * wantedElems) return;
    }
}

Shape chooseExtents(const Nest& nest, const TileNeeds& needs) {
    std::vector<std::size_t> targetOrder(nest.loops.size());
    std::iota(targetOrder.rbegin(), targetOrder.rend(), 0);
    std::vector<std::size_t> sourceOrder = targetOrder;
    std::ranges::stable_sort(sourceOrder, {}, [&](std::size_t loop) { return sourceDistance(nest, loop); });

    Shape best(nest.loops.size(), 1);
    std::int64_t rowBytes = 16;
    std::int64_t runBytes = 16;
    const std::int64_t goodRunBytes = needs.alignedRuns ? kAlignedRunBytes : kRaggedRunBytes;
    const std::int64_t goodRowBytes = needs.alignedRuns ? kAlignedRowBytes : kRaggedRowBytes;
    while (rowBytes <= 8 * kMaxTileBytes) {
        Shape extents(nest.loops.size(), 1);
        cover(nest, sourceOrder, 8 * rowBytes / needs.sourceBits, extents);
        cover(nest, targetOrder, 8 * runBytes / needs.targetBits, extents);
        const std::int64_t tileBytes = elementCount(extents) * needs.bufferBits / 8;
        if (tileBytes > kMaxTileBytes) break;
        best = std::move(extents);
        if (rowBytes >= goodRowBytes && runBytes >= goodRunBytes && tileBytes >= kMinTileBytes) break;
        (rowBytes * goodRunBytes <= runBytes * goodRowBytes ? rowBytes : runBytes) *= 2;
    }
    return best;
}

/// Whether a row can go on along `loop`. It has to stay contiguous, and its data one interval between padding.
bool extendsRow(const Nest& nest, const Tile& tile, std::size_t loop) {
    const auto forwards = [&](std::size_t at, std::int64_t step) {
        return nest.loops[at].sourceStride < 0 ? -step : step;
    };
    if (std::abs(nest.loops[loop].sourceStride) != tile.rowElems) return false;
    if (std::ranges::any_of(nest.tables, [&](const OffsetTable& table) { return table.entry.steps[loop] != 0; }))
        return false;
    if (tile.alongRow.empty()) return true;
    const std::size_t inner = tile.alongRow.back();
    return std::ranges::all_of(nest.bounds, [&](const Bound& bound) {
        const std::int64_t innerStep = forwards(inner, bound.position.steps[inner]);
        return innerStep == 0 || forwards(loop, bound.position.steps[loop]) == innerStep * tile.extents[inner];
    });
}

}  // namespace

std::int64_t sourceDistance(const Nest& nest, std::size_t loop) {
    std::int64_t distance = nest.loops[loop].sourceStride;
    for (const OffsetTable& table : nest.tables) {
        if (table.entry.steps[loop] == 0 || nest.loops[loop].extent == 1) continue;
        const std::int64_t first = (*table.offsets)[table.entry.start];
        const std::int64_t second = (*table.offsets)[table.entry.start + table.entry.steps[loop]];
        if (first == OffsetTable::kPadding || second == OffsetTable::kPadding) return kMaxSize;
        distance += second - first;
    }
    return distance == 0 ? kMaxSize : std::abs(distance);
}

Tile chooseTile(const Nest& nest, const TileNeeds& needs) {
    Tile tile{.extents = chooseExtents(nest, needs)};
    for (std::size_t loop = nest.loops.size(); loop-- > 0;) {
        if (tile.extents[loop] == 1) continue;
        tile.acrossRows.push_back(loop);
        const bool continuesRun = tile.acrossRuns.empty() && nest.loops[loop].targetStride == tile.runElems;
        (continuesRun ? tile.alongRun : tile.acrossRuns).push_back(loop);
        if (continuesRun) tile.runElems *= tile.extents[loop];
    }
    for (;;) {
        const auto next =
            std::ranges::find_if(tile.acrossRows, [&](std::size_t loop) { return extendsRow(nest, tile, loop); });
        if (next == tile.acrossRows.end()) break;
        tile.alongRow.push_back(*next);
        tile.rowElems *= tile.extents[*next];
        tile.acrossRows.erase(next);
    }
    tile.rowCount = elementCount(tile.extents) / tile.rowElems;
    return tile;
}

std::vector<std::int64_t> offsetsOver(const std::vector<std::size_t>& loops, const Shape& extents,
                                      const std::vector<std::int64_t>& steps) {
    std::vector<std::int64_t> offsets = {0};
    for (const std::size_t loop : loops) {
        const std::size_t inner = offsets.size();
        offsets.resize(inner * extents[loop]);
        for (std::size_t at = inner; at < offsets.size(); ++at) offsets[at] = offsets[at - inner] + steps[loop];
    }
    return offsets;
}

}  // namespace layoutscope::cpu
