// Whole vectors of bytes, for the kernels. Highway includes this once for each instruction set.

#if defined(LAYOUTSCOPE_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LAYOUTSCOPE_VECTORS_INL_H
#undef LAYOUTSCOPE_VECTORS_INL_H
#else
#define LAYOUTSCOPE_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#define LAYOUTSCOPE_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace layoutscope::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The scalar target has one lane, so there words stand in for vectors.
using WordTag = hn::CappedTag<std::uint64_t, 4>;
constexpr std::int64_t kVectorBytes = 8 * hn::MaxLanes(WordTag());

/// Arithmetic and transposes use up to a cache line at once. Copies of short rows would only waste the extra width.
constexpr std::int64_t kWideBytes = 8 * hn::MaxLanes(hn::CappedTag<std::uint64_t, 8>());

template <typename T>
using WideTag = hn::CappedTag<T, kWideBytes / sizeof(T)>;
template <typename T>
using FullTag = hn::CappedTag<T, kVectorBytes / sizeof(T)>;

/// A streaming store needs `out` aligned to the vector's size.
template <typename Vector>
HWY_INLINE void storeVector(Vector vector, std::byte* out, bool streaming = false) {
    const hn::DFromV<Vector> tag;
    auto* lanes = reinterpret_cast<hn::TFromV<Vector>*>(out);
    if (streaming) {
        hn::Stream(vector, tag, lanes);
    } else {
        hn::StoreU(vector, tag, lanes);
    }
}

/// `Bytes` is a power of two. Streaming applies from 16 on, and needs `out` aligned to that size or to a cache line.
template <std::int64_t Bytes>
HWY_INLINE void copyBytes(const std::byte* in, std::byte* out, bool streaming = false) {
    if constexpr (Bytes < 16) {
        std::memcpy(out, in, Bytes);
    } else {
        const hn::CappedTag<std::uint64_t, Bytes / 8> tag;
#pragma GCC unroll 8
        for (std::int64_t at = 0; at < Bytes; at += 8 * hn::MaxLanes(tag))
            storeVector(hn::LoadU(tag, reinterpret_cast<const std::uint64_t*>(in + at)), out + at, streaming);
    }
}

}  // namespace layoutscope::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
