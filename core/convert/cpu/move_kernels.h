#pragma once

// Vector loops that move rows and runs of bytes without knowing their dtype.

#include <cstddef>
#include <cstdint>
#include <span>

namespace layoutscope::cpu {

/// How far past its end a kernel may read or write a tile buffer.
inline constexpr std::int64_t kSlackBytes = 64;
inline constexpr std::int64_t kLineBytes = 64;

/// Into the second-level cache, which can have far more lines on their way than the first.
inline void prefetchLine(const std::byte* address) {
    __builtin_prefetch(address, 0, 2);
}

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

struct MoveKernels {
    const char* instructionSet;
    /// Works upwards, and may write kSlackBytes past the last row.
    void (*copyRows)(const RowCopy& copy, std::span<const Row> rows, std::byte* out);
    /// Writes exactly `size` bytes, whole cache lines with streaming stores. finishStreaming() publishes them.
    void (*streamBytes)(const std::byte* in, std::int64_t size, std::byte* out);
    void (*finishStreaming)();
    /// Gives a byte to each of `count` 4-bit elements, from element `first` on.
    void (*unpackNibbles)(const std::byte* in, std::int64_t first, std::int64_t count, std::byte* out);
    /// Joins the low nibbles of pairs of bytes.
    void (*packNibbles)(const std::byte* in, std::int64_t byteCount, std::byte* out);
};

/// For the best instruction set that this machine has.
[[nodiscard]] const MoveKernels& moveKernels();

}  // namespace layoutscope::cpu
