#include "core/convert/cpu/move_kernels.h"

#include <algorithm>
#include <cstring>

#include "core/convert/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/convert/cpu/move_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "core/convert/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace layoutscope::cpu::HWY_NAMESPACE {
namespace {

/// Calls `step` for each whole `Step` of [at, end), and returns where they stop. Every four of them prefetch `Lines`.
template <std::int64_t Step, std::int64_t Lines>
HWY_INLINE std::int64_t forEachStep(std::int64_t at, std::int64_t end, Prefetcher& ahead, const auto& step) {
    for (; at + 4 * Step <= end; at += 4 * Step) {
        ahead.fetch(Lines);
#pragma GCC unroll 4
        for (int part = 0; part < 4; ++part) step(at + part * Step);
    }
    for (; at + Step <= end; at += Step) {
        ahead.fetch(1);
        step(at);
    }
    return at;
}

HWY_INLINE void fillLine(std::uint64_t fillWord, std::byte* out) {
    const auto vector = hn::Set(WideTag<std::uint64_t>(), fillWord);
#pragma GCC unroll 8
    for (std::int64_t at = 0; at < kLineBytes; at += kWideBytes) storeVector(vector, out + at);
}

void fill(std::uint64_t fillWord, std::int64_t size, std::byte* out) {
    std::int64_t at = 0;
    for (; at + kLineBytes <= size; at += kLineBytes) fillLine(fillWord, out + at);
    for (; at + 8 <= size; at += 8) std::memcpy(out + at, &fillWord, 8);
    for (; at < size; ++at, fillWord >>= 8) out[at] = static_cast<std::byte>(fillWord);
}

/// For stretches of at most `Bytes`: one load and one store each.
template <std::int64_t Bytes>
void copyShortStretches(const StretchCopy copy, std::span<const Stretch> stretches, std::byte* out,
                        Prefetcher& prefetcher) {
    constexpr std::size_t kGroup = 8;
    LocalPrefetcher ahead(prefetcher);
    std::byte padding[kLineBytes];
    fillLine(copy.fillWord, padding);
    const std::int64_t firstAt = stretches.front().at;
    for (std::size_t first = 0; first < stretches.size(); first += kGroup) {
        ahead.fetch(kGroup / 2);
#pragma GCC unroll 8
        for (const Stretch& stretch : stretches.subspan(first, std::min(kGroup, stretches.size() - first))) {
            copyBytes<Bytes>(
                stretch.isPadding() ? padding : copy.source + (copy.baseElems + stretch.offsetElems) * copy.widthBytes,
                out + (stretch.at - firstAt) * copy.widthBytes);
        }
    }
}

void copyLongStretches(const StretchCopy copy, std::span<const Stretch> stretches, std::byte* out,
                       Prefetcher& prefetcher) {
    LocalPrefetcher ahead(prefetcher);
    const std::int64_t firstAt = stretches.front().at;
    for (const Stretch stretch : stretches) {
        const std::int64_t size = stretch.count * copy.widthBytes;
        std::byte* to = out + (stretch.at - firstAt) * copy.widthBytes;
        if (stretch.isPadding()) {
            for (std::int64_t at = 0; at < size; at += kLineBytes) fillLine(copy.fillWord, to + at);
            continue;
        }
        const std::byte* from = copy.source + (copy.baseElems + stretch.offsetElems) * copy.widthBytes;
        if (HWY_UNLIKELY(!copy.mayReadSlack)) {
            std::memcpy(to, from, size);
        } else if (size <= 16) {
            copyBytes<16>(from, to);
        } else {
            forEachStep<kLineBytes, 4>(0, size + kLineBytes - 1, ahead, [&](std::int64_t at) LAYOUTSCOPE_INLINE_LAMBDA {
                copyBytes<kLineBytes>(from + at, to + at);
            });
        }
    }
}

void copyStretches(const StretchCopy& copy, std::span<const Stretch> stretches, std::byte* out, Prefetcher& ahead) {
    const std::int64_t longestBytes = copy.longestElems * copy.widthBytes;
    if (!copy.mayReadSlack || longestBytes > 32) {
        copyLongStretches(copy, stretches, out, ahead);
    } else if (longestBytes > 16) {
        copyShortStretches<32>(copy, stretches, out, ahead);
    } else {
        copyShortStretches<16>(copy, stretches, out, ahead);
    }
}

HWY_INLINE std::int64_t bytesToLineEnd(const std::byte* address) {
    return static_cast<std::int64_t>((0 - reinterpret_cast<std::uintptr_t>(address)) % kLineBytes);
}

void streamBytes(const std::byte* in, std::int64_t size, std::byte* out) {
    std::int64_t at = std::min(size, bytesToLineEnd(out));
    if (at > 0) std::memcpy(out, in, at);
    for (; at + kLineBytes <= size; at += kLineBytes) copyBytes<kLineBytes>(in + at, out + at, true);
    if (at < size) std::memcpy(out + at, in + at, size - at);
}

void streamRun(const std::byte* in, std::int64_t size, std::byte* out, Seam& seam, Prefetcher& prefetcher) {
    if (size < kLineBytes) {
        std::memcpy(out, in, size);
        return;
    }
    LocalPrefetcher ahead(prefetcher);
    const std::int64_t head = bytesToLineEnd(out);
    const bool joins = seam.end == out;
    std::byte joined[2 * kLineBytes];
    if (joins) {
        copyBytes<kLineBytes>(seam.lastBytes.data(), joined);
        copyBytes<kLineBytes>(in, joined + kLineBytes);
    } else {
        if (seam.end != nullptr) seam.close();
        if (head > 0) std::memcpy(out, in, head);
    }
    const std::int64_t end = forEachStep<kLineBytes, 4>(
        head, size, ahead,
        [&](std::int64_t at) LAYOUTSCOPE_INLINE_LAMBDA { copyBytes<kLineBytes>(in + at, out + at, true); });
    // Last, so that the load does not have to wait for the two stores that it spans.
    if (joins) copyBytes<kLineBytes>(joined + head, out + head - kLineBytes, true);
    seam.end = end < size ? out + size : nullptr;
    if (end < size) copyBytes<kLineBytes>(in + size - kLineBytes, seam.lastBytes.data());
}

void finishStreaming() {
    hwy::FlushStream();
}

/// Gives a byte to each 4-bit element from `first` on. If `Paired`, its partner goes into the high nibble.
template <bool Paired>
void spreadNibbles(const std::byte* in, std::int64_t first, std::int64_t partner, std::int64_t count, std::byte* out,
                   [[maybe_unused]] Prefetcher& prefetcher) {
    const auto nibble = [&](std::int64_t element) { return in[element >> 1] >> (element & 1) * 4 & std::byte{15}; };
    const auto one = [&](std::int64_t at) {
        out[at] = nibble(first + at) | (Paired ? nibble(first + at + partner) << 4 : std::byte{0});
    };
    std::int64_t at = 0;
    if (first % 2 != 0 && count > 0) one(at++);
#if HWY_TARGET != HWY_SCALAR
    LocalPrefetcher ahead(prefetcher);
    const WideTag<std::uint16_t> words;
    const hn::Rebind<std::uint8_t, decltype(words)> bytes;
    const auto* from = reinterpret_cast<const std::uint8_t*>(in + ((first + at) >> 1));
    std::byte* const to = out + at;
    const auto step = [=](std::int64_t byte) LAYOUTSCOPE_INLINE_LAMBDA {
        auto word = hn::PromoteTo(words, hn::LoadU(bytes, from + byte));
        if constexpr (Paired)
            word = hn::Or(word, hn::ShiftLeft<8>(hn::PromoteTo(words, hn::LoadU(bytes, from + partner / 2 + byte))));
        // The two middle nibbles change places.
        const auto differing = hn::And(hn::Xor(word, hn::ShiftRight<4>(word)), hn::Set(words, 0x00F0));
        storeVector(hn::Xor(word, hn::Or(differing, hn::ShiftLeft<4>(differing))), to + 2 * byte);
    };
    at += 2 * forEachStep<kWideBytes / 2, Paired ? 4 : 2>(0, (count - at) / 2, ahead, step);
#endif
    for (; at < count; ++at) one(at);
}

void unpackNibbles(const std::byte* in, std::int64_t first, std::int64_t count, std::byte* out, Prefetcher& ahead) {
    spreadNibbles<false>(in, first, 0, count, out, ahead);
}

void packNibbles(const std::byte* in, std::int64_t byteCount, std::byte* out, [[maybe_unused]] bool streaming,
                 [[maybe_unused]] Prefetcher& prefetcher) {
    std::int64_t at = 0;
#if HWY_TARGET != HWY_SCALAR
    LocalPrefetcher ahead(prefetcher);
    const WideTag<std::uint16_t> pairs;
    const WideTag<std::uint8_t> bytes;
    const auto joined = [&](const std::byte* from) HWY_ATTR {
        const auto nibbles =
            hn::And(hn::LoadU(pairs, reinterpret_cast<const std::uint16_t*>(from)), hn::Set(pairs, 0x0F0F));
        return hn::BitCast(bytes, hn::Or(nibbles, hn::ShiftRight<4>(nibbles)));
    };
    at = forEachStep<kWideBytes, 2>(0, byteCount, ahead, [&](std::int64_t byte) LAYOUTSCOPE_INLINE_LAMBDA {
        storeVector(hn::ConcatEven(bytes, joined(in + 2 * byte + kWideBytes), joined(in + 2 * byte)), out + byte,
                    streaming);
    });
#endif
    for (; at < byteCount; ++at) out[at] = (in[2 * at] & std::byte{15}) | in[2 * at + 1] << 4;
}

}  // namespace

const MoveKernels* targetMoveKernels() {
    static const MoveKernels kernels{
        hwy::TargetName(HWY_TARGET), copyStretches, fill, streamBytes, streamRun, finishStreaming, unpackNibbles,
        spreadNibbles<true>,         packNibbles};
    return &kernels;
}

}  // namespace layoutscope::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layoutscope::cpu {

HWY_EXPORT(targetMoveKernels);

void Seam::close() {
    const std::size_t held = reinterpret_cast<std::uintptr_t>(end) % kLineBytes;
    if (held > 0) std::memcpy(end - held, &lastBytes[kLineBytes - held], held);
    end = nullptr;
}

const MoveKernels& moveKernels() {
    return *HWY_DYNAMIC_DISPATCH(targetMoveKernels)();
}

}  // namespace layoutscope::cpu
#endif
