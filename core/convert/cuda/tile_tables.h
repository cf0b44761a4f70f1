#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/convert/cuda/launch.h"
#include "core/convert/cuda/tile_shape.h"
#include "core/convert/plan.h"

namespace layoutscope::gpu {

/// The most vectors in a tile, which is then 24 KB.
inline constexpr std::int64_t kMaxTileVectors = 1536;
/// The most elements in a tile, so that their offsets in shared memory have 15 bits.
inline constexpr std::int64_t kMaxTilePoints = kMaxTileVectors * kVectorBytes;
/// The most entries in a tile's table of reads or of writes. An entry may be as little as one element.
inline constexpr std::int64_t kMaxTileEntries = 3072;

/// Every address inside a tile. The runs kernel has `moves`; the transpose kernel has the rest.
struct TileTables {
    TileKernel kernel = TileKernel::Runs;
    std::vector<RunMove> moves;
    std::vector<TileRead> reads;
    std::vector<TileWrite> writes;
    std::vector<std::uint16_t> patterns;
    bool readsVectors = true;
    WriteMode writeMode = WriteMode::Whole;
    std::uint32_t sharedBytes = 0;
};

/// Empty if the tile needs too many entries, or spans more than 2^31 elements.
/// @pre The shape divides the nest, and no bound or offset table depends on a loop that has several tiles.
[[nodiscard]] std::optional<TileTables> makeTileTables(const Nest& nest, const TileShape& shape, ElementWidths widths);

/// Remembers what makeTileTables() gave. Pieces and repeats of a conversion differ only in where their tiles start.
class TileTableCache {
public:
    /// The result lasts until the next call.
    [[nodiscard]] const std::optional<TileTables>& tablesFor(const Nest& nest, const TileShape& shape,
                                                             ElementWidths widths);

private:
    std::map<std::vector<std::int64_t>, std::optional<TileTables>> m_known;
};

}  // namespace layoutscope::gpu
