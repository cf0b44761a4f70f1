#pragma once

// A kernel body is phases between barriers: functions of (memory, block, thread) that compile for the card and for the
// host. They touch memory only through their `Memory` argument, which has:
//
//   load<T>(address), store(address, value)    the source and the target; T is aligned to its size
//   table<T>(address)                          the launch's tables
//   stage<T>(sharedByte, address)              source to shared memory; visible after the next barrier
//   loadShared<T>(sharedByte)
//   orWord(address, bits)                      atomic

#include <cstdint>

#include "core/convert/cuda/launch.h"

#ifdef __CUDACC__
#define LAYOUTSCOPE_KERNEL __device__ __forceinline__
#define LAYOUTSCOPE_UNROLL _Pragma("unroll")
#define LAYOUTSCOPE_NO_UNROLL _Pragma("unroll 1")
#else
#define LAYOUTSCOPE_KERNEL inline
#define LAYOUTSCOPE_UNROLL
#define LAYOUTSCOPE_NO_UNROLL
#endif

namespace layoutscope::gpu {

/// The bits of a 4-bit element. The first of two is in the low half of their byte.
enum class Nibble : std::uint8_t {};

template <typename Element>
inline constexpr int kBitsOf = 8 * sizeof(Element);
template <>
inline constexpr int kBitsOf<Nibble> = 4;

/// Unsigned lanes packed in 32-bit registers. Index them only in unrolled loops.
template <typename Lane, int Count>
struct alignas(kBitsOf<Lane>* Count < kVectorBits ? kBitsOf<Lane> * Count / 8 : kVectorBytes) Vector {
    static constexpr int kLaneBits = kBitsOf<Lane>;

    std::uint32_t words[kLaneBits * Count / 32];

    [[nodiscard]] LAYOUTSCOPE_KERNEL Lane get(int lane) const {
        static_assert(kLaneBits >= 8);
        if constexpr (kLaneBits == 64) {
            return Lane{words[2 * lane + 1]} << 32 | words[2 * lane];
        } else {
            return static_cast<Lane>(words[lane * kLaneBits / 32] >> lane * kLaneBits % 32);
        }
    }
    /// @pre The lane is zero.
    LAYOUTSCOPE_KERNEL void set(int lane, Lane value) {
        if constexpr (kLaneBits == 64) {
            words[2 * lane] = static_cast<std::uint32_t>(value);
            words[2 * lane + 1] = static_cast<std::uint32_t>(value >> 32);
        } else {
            words[lane * kLaneBits / 32] |= static_cast<std::uint32_t>(value) << lane * kLaneBits % 32;
        }
    }
};

/// The byte that an element starts in.
template <typename Element, typename Offset>
LAYOUTSCOPE_KERNEL Offset byteOf(Offset offset) {
    return kBitsOf<Element> == 4 ? offset >> 1 : offset * static_cast<Offset>(sizeof(Element));
}

template <typename Element, typename Byte>
LAYOUTSCOPE_KERNEL Byte* elementAt(Byte* first, std::int64_t offset) {
    return first + byteOf<Element>(offset);
}

template <typename Entry, typename Memory>
LAYOUTSCOPE_KERNEL Entry entryOf(Memory& memory, const Buffers& buffers, std::uint32_t tableAt, std::int64_t index) {
    return memory.template table<Entry>(elementAt<Entry>(buffers.tables + tableAt, index));
}

}  // namespace layoutscope::gpu
