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

/// Unsigned lanes packed in 32-bit registers. Index them only in unrolled loops.
template <typename Lane, int Count>
struct alignas(sizeof(Lane) * Count < kVectorBytes ? sizeof(Lane) * Count : kVectorBytes) Vector {
    static constexpr int kLaneBytes = sizeof(Lane);

    std::uint32_t words[kLaneBytes * Count / 4];

    [[nodiscard]] LAYOUTSCOPE_KERNEL Lane get(int lane) const {
        if constexpr (kLaneBytes == 8) {
            return Lane{words[2 * lane + 1]} << 32 | words[2 * lane];
        } else {
            return static_cast<Lane>(words[lane * kLaneBytes / 4] >> lane * kLaneBytes % 4 * 8);
        }
    }
    /// @pre The lane is zero.
    LAYOUTSCOPE_KERNEL void set(int lane, Lane value) {
        if constexpr (kLaneBytes == 8) {
            words[2 * lane] = static_cast<std::uint32_t>(value);
            words[2 * lane + 1] = static_cast<std::uint32_t>(value >> 32);
        } else {
            words[lane * kLaneBytes / 4] |= std::uint32_t{value} << lane * kLaneBytes % 4 * 8;
        }
    }
};

template <typename Element, typename Byte>
LAYOUTSCOPE_KERNEL Byte* elementAt(Byte* first, std::int64_t offset) {
    return first + offset * static_cast<std::int64_t>(sizeof(Element));
}

template <typename Entry, typename Memory>
LAYOUTSCOPE_KERNEL Entry entryOf(Memory& memory, const Buffers& buffers, std::uint32_t tableAt, std::int64_t index) {
    return memory.template table<Entry>(elementAt<Entry>(buffers.tables + tableAt, index));
}

}  // namespace layoutscope::gpu
