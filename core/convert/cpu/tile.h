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
    std::vector<std::size_t> acrossRows;  ///< In the order of the buffer, which is mostly the target's.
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
    std::int64_t goodRowBytes = 0;  ///< In the source.
    std::int64_t goodRunBytes = 0;  ///< In the target.
    std::int64_t leastBytes = 0;    ///< In the buffer.
};

/// An extent may leave a remainder of its loop, which the caller handles as a slice of its own.
[[nodiscard]] Tile chooseTile(const Nest& nest, const TileNeeds& needs);

/// Roughly how far the source moves for one step of a loop, tables included.
[[nodiscard]] std::int64_t sourceDistance(const Nest& nest, std::size_t loop);

/// How many elements' worth of the source's cache lines are read for each element of the nest. It is 1 unless the rows
/// are shorter than a line, and lie apart.
[[nodiscard]] std::int64_t sourceSpacing(const Nest& nest, std::int64_t sourceBits);

/// Σ steps[loop]·i for each point of the tile's `loops`, the first of which varies fastest.
[[nodiscard]] std::vector<std::int64_t> offsetsOver(const std::vector<std::size_t>& loops, const Shape& extents,
                                                    const std::vector<std::int64_t>& steps);

}  // namespace layoutscope::cpu
