#pragma once

#include <cstdint>
#include <vector>

#include "core/convert/plan.h"

namespace layoutscope::cpu {

/// A box of a nest that is small enough for the cache, and long enough on both sides for memory to stream.
/// It is loaded as rows, which are contiguous in the source, and stored as runs, which are contiguous in the target.
struct Tile {
    Shape extents;  ///< One for each loop of the nest.

    /// The loops along a row, innermost first. One with a negative source stride runs backwards along it.
    std::vector<std::size_t> alongRow;
    std::vector<std::size_t> acrossRows;  ///< Innermost in the target first.
    std::int64_t rowElems = 1;
    std::int64_t rowCount = 1;

    std::vector<std::size_t> alongRun;  ///< Innermost first.
    std::vector<std::size_t> acrossRuns;
    std::int64_t runElems = 1;

    [[nodiscard]] std::int64_t elementCount() const { return rowElems * rowCount; }
};

struct TileNeeds {
    std::int64_t sourceBits = 8;  ///< Of an element.
    std::int64_t bufferBits = 8;
    std::int64_t targetBits = 8;
    bool alignedRuns = false;  ///< Runs can start and end with cache lines, so they need not be long.
};

/// An extent may leave a remainder of its loop, which the caller handles as a slice of its own.
[[nodiscard]] Tile chooseTile(const Nest& nest, const TileNeeds& needs);

/// Roughly how far the source moves for one step of a loop, tables included.
[[nodiscard]] std::int64_t sourceDistance(const Nest& nest, std::size_t loop);

/// Σ steps[loop]·i for each point of the tile's `loops`, the first of which varies fastest.
[[nodiscard]] std::vector<std::int64_t> offsetsOver(const std::vector<std::size_t>& loops, const Shape& extents,
                                                    const std::vector<std::int64_t>& steps);

}  // namespace layoutscope::cpu
