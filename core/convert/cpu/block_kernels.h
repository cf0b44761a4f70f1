#pragma once

// Vector loops that rearrange the cells of a tile. They work upwards, and may read and write up to kSlackBytes past
// what they are asked to.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace layoutscope::cpu {

/// The part of a tile that a kernel handles in one go. A transpose starts at row `x` and column `y`. A gather or a
/// permutation takes `y` rows or windows from `x` on.
struct Block {
    std::int32_t x = 0;
    std::int32_t y = 0;
    std::int32_t inBytes = 0;
    std::int32_t outBytes = 0;
};

/// Sixteen bytes of the input, from which some consecutive bytes of the output are picked.
struct Window {
    std::array<std::uint8_t, 16> order{};
    std::int32_t inBytes = 0;
    std::int32_t outBytes = 0;
};

/// Moves the cell at in + inBytes + rowBytes[x] + y·cell to out + outBytes + columnBytes[y] + x·cell.
struct BlockMove {
    const std::byte* in = nullptr;
    std::byte* out = nullptr;
    const std::int32_t* rowBytes = nullptr;
    const std::int32_t* columnBytes = nullptr;
    const Window* windows = nullptr;
    std::int32_t columns = 0;
    std::int32_t cellBytes = 0;
};

using BlockFunction = void (*)(const BlockMove& move, std::span<const Block> blocks);

struct BlockKernel {
    BlockFunction move = nullptr;  ///< Null if there is no such kernel.
    std::int32_t rows = 0;         ///< Of a block. All are read and written.
    std::int32_t columns = 0;      ///< Of a block. All are read; only those that exist are written.
};

struct BlockKernels {
    /// The widest transpose that `rows` fill; failing that, one whose last rows run past the end.
    /// A streaming one writes nothing extra, and needs an output aligned to their size.
    BlockKernel (*transpose)(std::int64_t cellBytes, std::int64_t rows, bool streaming);
    /// A transpose of too few rows for that, which writes nothing extra.
    BlockKernel (*scatter)(std::int64_t cellBytes, std::int64_t rows);
    /// For 2 to 4 rows whose cells alternate in the output.
    BlockKernel (*interleave)(std::int64_t cellBytes, std::int64_t rows);
    /// For 2 to 4 columns whose cells alternate in the input.
    BlockKernel (*deinterleave)(std::int64_t cellBytes, std::int64_t columns);
    /// One cell at a time, with a single column. Null only for some sizes, if streaming.
    BlockFunction (*gather)(std::int64_t cellBytes, bool streaming);
    /// One window at a time. May be null.
    BlockFunction permute;
};

/// For the best instruction set that this machine has.
[[nodiscard]] const BlockKernels& blockKernels();

}  // namespace layoutscope::cpu
