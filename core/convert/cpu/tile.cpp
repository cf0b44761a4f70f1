#include "core/convert/cpu/tile.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/convert/cpu/prefetcher.h"
#include "core/convert/cpu/tuning.h"

namespace layoutscope::cpu {
namespace {

/// About `wanted` steps of a loop, preferably a divisor of its extent that keeps runs a multiple of a cache line.
std::int64_t stepsToTake(std::int64_t extent, std::int64_t wanted, std::int64_t innerElems) {
    if (2 * extent <= 3 * wanted) return extent;
    const auto power = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(wanted)));
    const std::int64_t unit = std::min(power, 64 / std::gcd<std::int64_t>(innerElems, 64));
    for (std::int64_t distance = 0; distance < power && extent % unit == 0; distance += unit) {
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

/// The loops, innermost first.
std::vector<std::size_t> inTargetOrder(const Nest& nest) {
    std::vector<std::size_t> order(nest.loops.size());
    std::iota(order.rbegin(), order.rend(), 0);
    return order;
}

std::vector<std::size_t> inSourceOrder(const Nest& nest) {
    std::vector<std::size_t> order = inTargetOrder(nest);
    std::ranges::sort(order, {}, [&](std::size_t loop) { return std::pair(sourceDistance(nest, loop), ~loop); });
    return order;
}

bool isTabulated(const Nest& nest, std::size_t loop) {
    return std::ranges::any_of(nest.tables, [&](const OffsetTable& table) { return table.entry.steps[loop] != 0; });
}

Shape chooseExtents(const Nest& nest, const TileNeeds& needs) {
    const std::vector<std::size_t> targetOrder = inTargetOrder(nest);
    const std::vector<std::size_t> sourceOrder = inSourceOrder(nest);

    // Each level above zero doubles the rows or the runs, by turns, and each level below it halves them.
    const auto extentsAt = [&](int level) {
        const auto elems = [](std::int64_t bytes, int doublings, std::int64_t bits) {
            return ceilDiv(8 * (doublings < 0 ? std::max<std::int64_t>(bytes >> -doublings, 16) : bytes << doublings),
                           bits);
        };
        Shape extents(nest.loops.size(), 1);
        cover(nest, sourceOrder, elems(needs.goodRowBytes, (level + 1) >> 1, needs.sourceBits), extents);
        cover(nest, targetOrder, elems(needs.goodRunBytes, level >> 1, needs.targetBits), extents);
        return extents;
    };
    const auto bytesIn = [&](const Shape& extents) { return elementCount(extents) * needs.bufferBits / 8; };
    constexpr int kLevels = 16;
    Shape best = extentsAt(0);
    for (int level = 1; level <= kLevels && bytesIn(best) < needs.leastBytes && elementCount(best) < nest.pointCount();
         ++level) {
        Shape larger = extentsAt(level);
        if (bytesIn(larger) > kMaxTileBytes) break;
        best = std::move(larger);
    }
    for (int level = -1; level >= -kLevels && bytesIn(best) > kMaxTileBytes; --level) best = extentsAt(level);
    // Tiles that use the same part of each table share the work of finding their rows.
    for (const std::size_t loop : targetOrder) {
        const std::int64_t widenedElems = elementCount(best) / best[loop] * nest.loops[loop].extent;
        if (isTabulated(nest, loop) && widenedElems <= 8 * kMaxTileBytes / needs.bufferBits)
            best[loop] = nest.loops[loop].extent;
    }
    return best;
}

/// Whether a row can go on along `loop`. It has to stay contiguous, and its data one interval between padding.
bool extendsRow(const Nest& nest, const Tile& tile, std::size_t loop) {
    const auto forwards = [&](std::size_t at, std::int64_t step) {
        return nest.loops[at].sourceStride < 0 ? -step : step;
    };
    if (std::abs(nest.loops[loop].sourceStride) != tile.rowElems) return false;
    if (isTabulated(nest, loop)) return false;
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
        // In the middle, away from any border.
        const std::int64_t entry = table.entry.start + (nest.loops[loop].extent - 1) / 2 * table.entry.steps[loop];
        const std::int64_t first = (*table.offsets)[entry];
        const std::int64_t second = (*table.offsets)[entry + table.entry.steps[loop]];
        if (first == OffsetTable::kPadding || second == OffsetTable::kPadding) return kMaxSize;
        distance += second - first;
    }
    return distance == 0 ? kMaxSize : std::abs(distance);
}

std::int64_t sourceSpacing(const Nest& nest, std::int64_t sourceBits) {
    std::int64_t rowElems = 1;
    for (const std::size_t loop : inSourceOrder(nest)) {
        if (nest.loops[loop].extent == 1) continue;
        const std::int64_t distance = sourceDistance(nest, loop);
        if (distance == kMaxSize) break;
        if (distance > rowElems) return ceilDiv(std::min(distance, 8 * kLineBytes / sourceBits), rowElems);
        rowElems *= nest.loops[loop].extent;
    }
    return 1;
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
    // Along a table, such as a reflected border's, rows may still follow each other, and are then loaded as one.
    const auto following = std::ranges::find_if(tile.acrossRows, [&](std::size_t loop) {
        return isTabulated(nest, loop) && sourceDistance(nest, loop) == tile.rowElems;
    });
    if (following != tile.acrossRows.end()) std::rotate(tile.acrossRows.begin(), following, following + 1);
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
