#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/convert/cpu/row_loader.h"
#include "core/convert/cpu/run_writer.h"
#include "core/convert/cpu/shuffle.h"

namespace layoutscope::cpu {

/// Whether every run of every tile is whole cache lines of the target.
[[nodiscard]] bool hasAlignedRuns(const Nest& nest, const Tile& tile, const RunWriter& writer);

/// Whether a transpose that wrote the target itself would meet crowdingStrideBytes(). It then goes through long runs.
[[nodiscard]] bool crowdsChannels(const Nest& nest, const RunWriter& writer);

/// The way of a tile from its rows to the target.
struct TilePath {
    std::optional<Shuffle> shuffle;      ///< Empty if the runs can be read from the rows as they are.
    bool shufflesIntoTarget = false;     ///< There is no buffer of runs, and nothing left to store.
    std::vector<std::int64_t> runBytes;  ///< Otherwise: where each run starts, in the buffer of runs or in the rows.
};

/// Which buffers the tiles of a nest pass through. Each buffer that can be left out saves a pass over the data.
struct TileRoute {
    /// @pre The tile's extents divide the nest's.
    TileRoute(const Nest& nest, const Tile& tile, const RowLoader& loader, const RunWriter& writer);

    std::int64_t rowPitchBytes = 0;  ///< In the buffer of rows.
    std::int64_t rowsBytes = 0;      ///< The size of that buffer, in whole lines and with slack.
    std::int64_t runsBytes = 0;
    std::vector<std::int64_t> runSlots;  ///< Where each run goes, from the tile's first slot.
    bool alignedRuns = false;
    /// How far into a cache line of the source a tile's first point lies, if that is the same for all tiles.
    std::optional<std::int64_t> sourcePhase;

    TilePath buffered;  ///< Not worked out if every tile can be read in place.
    /// Reads the rows where they lie in the source. It suits a tile with no padding, from whose first point
    /// `reachBytes` may be read.
    std::optional<TilePath> inPlace;
    std::int64_t reachBytes = 0;
};

}  // namespace layoutscope::cpu
