#pragma once

#include <cstdint>
#include <vector>

#include "core/convert/cpu/move_kernels.h"
#include "core/convert/cpu/tile.h"

namespace layoutscope::cpu {

/// Rearranges a tile from rows into runs, between two buffers in the cache. It is the same for every tile of a nest.
class Shuffle {
public:
    /// `rowPitchBytes` is what the rows would like; it is ignored if they are runs already.
    Shuffle(const Nest& nest, const Tile& tile, std::int64_t widthBytes, std::int64_t rowPitchBytes);

    /// If not, the packed rows are the packed runs.
    [[nodiscard]] bool needed() const { return unitCount() > 0; }
    [[nodiscard]] std::int64_t rowPitchBytes() const { return m_rowPitchBytes; }
    [[nodiscard]] std::int64_t runPitchBytes() const { return m_runPitchBytes; }

    [[nodiscard]] std::int64_t unitCount() const { return std::ssize(m_blocks) + std::ssize(m_cellBytesAt); }
    /// Does units [begin, end). Units must be done in order.
    void run(const std::byte* rows, std::int64_t begin, std::int64_t end, std::byte* runs) const;

private:
    struct Sides;

    [[nodiscard]] Sides bestSides(const std::vector<std::size_t>& loops, const Shape& extents) const;
    [[nodiscard]] Sides sidesFor(const std::vector<std::size_t>& loops, std::size_t rowLoops,
                                 const Shape& extents) const;
    void listBlocks(const Sides& sides, const Shape& extents);

    const MoveKernels& m_kernels;
    std::int64_t m_rowPitchBytes;
    std::int64_t m_runPitchBytes;
    std::vector<std::int64_t> m_inStrides;  ///< In bytes, for each loop.
    std::vector<std::int64_t> m_outStrides;
    std::int64_t m_cellBytes;  ///< Elements that stay together move as one cell.

    BlockKernel m_kernel;
    std::vector<Block> m_blocks;
    std::vector<std::int32_t> m_rowBytes;
    std::vector<std::int32_t> m_columnBytes;

    std::vector<std::int32_t> m_cellBytesAt;  ///< Without a block kernel: where each cell of the output comes from.
};

}  // namespace layoutscope::cpu
