#pragma once

// Vector loops that rearrange the cells of a tile. They work upwards, and may read and write up to kSlackBytes past
// what they are asked to.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/convert/cpu/prefetcher.h"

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
    bool streaming = false;  ///< Only for an exact kernel, and an output of whole, aligned cache lines.
};

using BlockFunction = void (*)(const BlockMove& move, std::span<const Block> blocks, Prefetcher& ahead);

struct BlockKernel {
    BlockFunction move = nullptr;  ///< Null if there is no such kernel.
    std::int32_t rows = 0;         ///< Of a block. All are read and written.
    std::int32_t columns = 0;      ///< Of a block. All are read; only those that exist are written.
};

/// An exact kernel writes nothing but the cells, so it may write into the target.
struct BlockKernels {
    /// The widest transpose that `rows` fill; failing that, unless `exact`, one whose last rows run past the end.
    BlockKernel (*transpose)(std::int64_t cellBytes, std::int64_t rows, bool exact);
    /// A transpose that loads whole vectors and stores whole lines. Columns of 16 or 32 bytes have to lie together in
    /// the output, in groups that fill a line. It is exact.
    BlockKernel (*lineTranspose)(std::int64_t cellBytes, std::int64_t rows);
    /// A transpose of too few rows for those. With `joined`, each 16 bytes of columns lie together in the output.
    BlockKernel (*scatter)(std::int64_t cellBytes, std::int64_t rows, bool joined);
    /// For 2 to 4 rows whose cells alternate in the output. It writes all of a block's columns.
    BlockKernel (*interleave)(std::int64_t cellBytes, std::int64_t rows);
    /// For 2 to 4 columns whose cells alternate in the input.
    BlockKernel (*deinterleave)(std::int64_t cellBytes, std::int64_t columns);
    /// One cell at a time, with a single column. Null only for some sizes, if `exact`.
    BlockFunction (*gather)(std::int64_t cellBytes, bool exact);
    /// One window at a time. May be null.
    BlockFunction permute;
};

/// For the best instruction set that this machine has.
[[nodiscard]] const BlockKernels& blockKernels();

}  // namespace layoutscope::cpu
