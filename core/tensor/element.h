#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/portable.h"

namespace layoutscope {

/// How elements lie in bytes, whatever they mean.
struct ElementCoding {
    std::uint8_t valueBits = 8;
    std::uint8_t pitchBits = 8;  ///< Equal to valueBits, or 8 for a 4-bit type that takes a whole byte.
    bool bigEndian = false;
};

/// The bits of the element at `offset`, which counts elements. The earlier of two 4-bit elements is the low nibble.
LAYOUTSCOPE_PORTABLE std::uint64_t loadElement(const std::byte* data, std::int64_t offset, ElementCoding coding) {
    if (coding.pitchBits == 4) return (static_cast<unsigned>(data[offset >> 1]) >> (offset & 1) * 4) & 15U;
    if (coding.valueBits == 4) return static_cast<unsigned>(data[offset]) & 15U;
    const int width = coding.pitchBits / 8;
    const std::byte* first = data + offset * width;
    std::uint64_t bits = 0;
    for (int i = 0; i < width; ++i) {
        bits = bits << 8 | static_cast<std::uint64_t>(first[coding.bigEndian ? i : width - 1 - i]);
    }
    return bits;
}

/// Writes one little-endian element of `valueBits`. A 4-bit element leaves its neighbour as it was.
LAYOUTSCOPE_PORTABLE void storeElement(std::byte* data, std::int64_t offset, int valueBits, std::uint64_t bits) {
    if (valueBits == 4) {
        const int shift = static_cast<int>(offset & 1) * 4;
        const unsigned kept = static_cast<unsigned>(data[offset >> 1]) & (0xF0U >> shift);
        data[offset >> 1] = static_cast<std::byte>(kept | bits << shift);
        return;
    }
    const int width = valueBits / 8;
    for (int i = 0; i < width; ++i) data[offset * width + i] = static_cast<std::byte>(bits >> 8 * i);
}

}  // namespace layoutscope
