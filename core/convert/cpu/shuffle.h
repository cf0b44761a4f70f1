#pragma once

#include <cstdint>
#include <vector>

#include "core/convert/cpu/block_kernels.h"
#include "core/tensor/shape.h"

namespace layoutscope::cpu {

/// A box of elements, and where each lies before and after. All offsets fit 31 bits.
struct ShuffleGeometry {
    std::vector<std::size_t> loops;  ///< Those with an extent above 1, by rising output stride.
    Shape extents;
    std::int64_t widthBytes = 1;
    std::int64_t inStartBytes = 0;
    std::vector<std::int64_t> inStrideBytes;
    std::vector<std::int64_t> outStrideBytes;
};

enum class ShuffleOutput {
    Buffer,    ///< It has slack, and the gaps between runs may be written.
    Target,    ///< Nothing but the cells is written.
    Streamed,  ///< The same, past the cache. The cells are whole, aligned cache lines.
};

/// Rearranges a tile from rows into runs, with the kernel that suits its geometry.
class Shuffle {
public:
    /// With `fewRows`, a transpose uses up the lines of a few rows before it touches others. That takes more stores,
    /// but suits rows that would collide. @pre The output is then a buffer.
    Shuffle(ShuffleGeometry geometry, ShuffleOutput output, bool fewRows = false);

    /// Zero if no kernel suits the output. One always suits a buffer.
    [[nodiscard]] std::int64_t blockCount() const { return std::ssize(m_blocks); }
    /// Whether the lines that it reads side by side would evict each other from the first-level cache before they are
    /// used up. `startsLine` tells whether the input does.
    [[nodiscard]] bool rowsCollide(bool startsLine) const;
    /// Does blocks [begin, end). They must be done in order.
    void run(const std::byte* in, std::int64_t begin, std::int64_t end, std::byte* out, Prefetcher& ahead) const;

private:
    struct Sides;

    [[nodiscard]] Sides bestSides() const;
    /// With `dense`, only columns that follow each other in the output count.
    [[nodiscard]] Sides sidesFor(std::size_t rowLoops, bool dense) const;
    void listTransposes(const Sides& sides);
    void listGathers();
    [[nodiscard]] std::vector<Window> windowsOverRows() const;
    /// Repeats `blocks` for each point of `loops`.
    void repeatOver(const std::vector<std::size_t>& loops, const std::vector<Block>& blocks);

    ShuffleGeometry m_box;     ///< Without the loops inside a cell.
    std::int64_t m_cellBytes;  ///< Elements that stay together move as one cell.
    bool m_exact;
    bool m_streaming;
    bool m_fewRows;
    BlockKernel m_kernel;
    std::int64_t m_rowCount = 0;  ///< Of a transpose.
    std::vector<Block> m_blocks;
    std::vector<std::int32_t> m_rowBytes;
    std::vector<std::int32_t> m_columnBytes;
    std::vector<Window> m_windows;
};

}  // namespace layoutscope::cpu
