#pragma once

// Vector loops that move rows and runs of bytes without knowing their dtype.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "core/convert/cpu/prefetcher.h"

namespace layoutscope::cpu {

/// How far past its end a kernel may read or write a tile buffer.
inline constexpr std::int64_t kSlackBytes = 64;

/// Elements that follow each other both in the source and in a tile buffer, or some padding there.
struct Stretch {
    static constexpr std::int64_t kPadding = std::numeric_limits<std::int64_t>::min();

    std::int64_t offsetElems = kPadding;  ///< In the source, from the tile's base.
    std::int32_t at = 0;                  ///< In the buffer, in elements.
    std::int32_t count = 0;

    [[nodiscard]] bool isPadding() const { return offsetElems == kPadding; }
};

struct StretchCopy {
    const std::byte* source = nullptr;
    std::int64_t baseElems = 0;  ///< Added to each stretch's offset.
    std::int64_t widthBytes = 1;
    std::int64_t longestElems = 0;
    bool mayReadSlack = false;   ///< kSlackBytes may be read past each stretch.
    std::uint64_t fillWord = 0;  ///< The fill, repeated over eight bytes.
};

/// The end of a run that stopped inside a cache line. It is held back, because the line can be streamed whole if the
/// next run starts there. Storing part of a line would first read it from memory.
struct Seam {
    std::byte* end = nullptr;  ///< In the target. Null if nothing is held.
    std::array<std::byte, kLineBytes> lastBytes;

    /// Stores what is held.
    void close();
};

struct MoveKernels {
    const char* instructionSet;
    /// `out` is the place of the first stretch. Works upwards, and may write kSlackBytes past each.
    void (*copyStretches)(const StretchCopy& copy, std::span<const Stretch> stretches, std::byte* out,
                          Prefetcher& ahead);
    /// Writes exactly `size` bytes.
    void (*fill)(std::uint64_t fillWord, std::int64_t size, std::byte* out);
    /// Writes exactly `size` bytes, whole cache lines with streaming stores. finishStreaming() publishes them.
    void (*streamBytes)(const std::byte* in, std::int64_t size, std::byte* out);
    /// The same, but it takes up what `seam` holds, and may leave its own last bytes there.
    void (*streamRun)(const std::byte* in, std::int64_t size, std::byte* out, Seam& seam, Prefetcher& ahead);
    void (*finishStreaming)();
    /// Gives a byte to each of `count` 4-bit elements, from element `first` on.
    void (*unpackNibbles)(const std::byte* in, std::int64_t first, std::int64_t count, std::byte* out,
                          Prefetcher& ahead);
    /// The same, with the element that lies an even `partner` further on in the high nibble.
    void (*pairNibbles)(const std::byte* in, std::int64_t first, std::int64_t partner, std::int64_t count,
                        std::byte* out, Prefetcher& ahead);
    /// Joins the low nibbles of pairs of bytes. `streaming` needs `out` to start a cache line.
    void (*packNibbles)(const std::byte* in, std::int64_t byteCount, std::byte* out, bool streaming, Prefetcher& ahead);
};

/// For the best instruction set that this machine has.
[[nodiscard]] const MoveKernels& moveKernels();

}  // namespace layoutscope::cpu
