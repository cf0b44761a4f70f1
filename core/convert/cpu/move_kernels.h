#pragma once

// Vector loops that move bytes without knowing their dtype. Those that write to a tile buffer work upwards and may
// write up to kSlackBytes past what they are asked to; those that read one may read as far past.

#include <cstddef>
#include <cstdint>
#include <span>

namespace layoutscope::cpu {

inline constexpr std::int64_t kSlackBytes = 64;
inline constexpr std::int64_t kLineBytes = 64;

/// A run of source elements, of which [first, end) are data and the rest padding.
struct Row {
    std::int64_t offsetElems = 0;  ///< Of element 0, which need not exist.
    std::int32_t first = 0;
    std::int32_t end = 0;
};

struct RowCopy {
    const std::byte* source = nullptr;
    const std::byte* sourceEnd = nullptr;  ///< Nothing is read from here on.
    std::int64_t baseElems = 0;            ///< Added to each row's offset.
    std::int64_t widthBytes = 1;
    std::int64_t lengthElems = 0;
    std::int64_t pitchBytes = 0;  ///< Between rows in the output.
    std::uint64_t fillWord = 0;   ///< The fill, repeated over eight bytes.
};

/// The part of a tile that one register transpose handles: from row `x` and column `y`.
struct Block {
    std::int32_t x = 0;
    std::int32_t y = 0;
    std::int32_t inBytes = 0;
    std::int32_t outBytes = 0;
};

/// Moves the cell at in + inBytes + rowBytes[x] + y·cell to out + outBytes + columnBytes[y] + x·cell.
struct BlockMove {
    const std::byte* in = nullptr;
    std::byte* out = nullptr;
    const std::int32_t* rowBytes = nullptr;
    const std::int32_t* columnBytes = nullptr;
    std::int32_t columns = 0;
};

struct BlockKernel {
    void (*move)(const BlockMove& move, std::span<const Block> blocks) = nullptr;  ///< Null if there is none.
    std::int32_t rows = 0;     ///< Of a block. All are read and written.
    std::int32_t columns = 0;  ///< Of a block. All are read; only those that exist are written.
};

struct MoveKernels {
    const char* instructionSet;
    void (*copyRows)(const RowCopy& copy, std::span<const Row> rows, std::byte* out);
    /// Packs the cells at `offsets` one after another.
    void (*gatherCells)(const std::byte* in, std::span<const std::int32_t> offsets, std::int64_t cellBytes,
                        std::byte* out);
    /// Writes exactly `size` bytes, whole cache lines with streaming stores. finishStreaming() publishes them.
    void (*streamBytes)(const std::byte* in, std::int64_t size, std::byte* out);
    void (*finishStreaming)();

    /// The widest transpose that `rows` fill; failing that, one whose last rows run past the end.
    BlockKernel (*transposeKernel)(std::int64_t cellBytes, std::int64_t rows);
    /// For 2 to 4 rows whose cells alternate in the output.
    BlockKernel (*interleaveKernel)(std::int64_t cellBytes, std::int64_t rows);
    /// For 2 to 4 columns whose cells alternate in the input.
    BlockKernel (*deinterleaveKernel)(std::int64_t cellBytes, std::int64_t columns);
};

/// For the best instruction set that this machine has.
[[nodiscard]] const MoveKernels& moveKernels();

}  // namespace layoutscope::cpu
