#include "core/convert/cpu/move_kernels.h"

#include <algorithm>
#include <cstring>

#include "core/convert/cpu/simd_targets.h"
#include "core/convert/cpu/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/convert/cpu/move_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "core/convert/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace layoutscope::cpu::HWY_NAMESPACE {
namespace {

/// Rounds `size` up to whole vectors.
HWY_INLINE void copyVectors(const std::byte* in, std::int64_t size, std::byte* out) {
    std::int64_t at = 0;
    for (; at + 3 * kVectorBytes < size; at += 4 * kVectorBytes) {
#pragma GCC unroll 4
        for (int part = 0; part < 4; ++part)
            storeVector(loadVector(in + at + part * kVectorBytes), out + at + part * kVectorBytes);
    }
    for (; at < size; at += kVectorBytes) storeVector(loadVector(in + at), out + at);
}

HWY_INLINE void fillVectors(hn::Vec<WordTag> fill, std::int64_t size, std::byte* out) {
    for (std::int64_t at = 0; at < size; at += kVectorBytes) storeVector(fill, out + at);
}

template <typename Word>
void copySingleElements(const RowCopy copy, std::span<const Row> rows, std::byte* out) {
    for (const Row& row : rows) {
        const void* in = &copy.fillWord;
        if (row.end > 0) in = copy.source + (copy.baseElems + row.offsetElems) * std::int64_t{sizeof(Word)};
        std::memcpy(out, in, sizeof(Word));
        out += sizeof(Word);
    }
}

/// The loop for rows of at most a vector: a load and up to three stores, with no branch that depends on the row.
void copyShortRows(const RowCopy copy, std::span<const Row> rows, std::byte* out) {
    const auto fill = hn::Set(WordTag(), copy.fillWord);
    const std::int64_t lastSafeByte = copy.sourceEnd - copy.source - kVectorBytes;
    for (const Row row : rows) {
        const std::int64_t firstByte = (copy.baseElems + row.offsetElems + row.first) * copy.widthBytes;
        if (HWY_UNLIKELY(row.first > 0)) storeVector(fill, out);
        if (HWY_LIKELY(row.end > 0 && firstByte <= lastSafeByte)) {
            storeVector(loadVector(copy.source + firstByte), out + row.first * copy.widthBytes);
        } else if (row.end > 0) {
            std::memcpy(out + row.first * copy.widthBytes, copy.source + firstByte,
                        (row.end - row.first) * copy.widthBytes);
        }
        if (row.end < copy.lengthElems) storeVector(fill, out + row.end * copy.widthBytes);
        out += copy.pitchBytes;
    }
}

void copyLongRows(const RowCopy copy, std::span<const Row> rows, std::byte* out) {
    const auto fill = hn::Set(WordTag(), copy.fillWord);
    for (const Row row : rows) {
        const std::int64_t before = row.first * copy.widthBytes;
        const std::int64_t size = (row.end - row.first) * copy.widthBytes;
        fillVectors(fill, before, out);
        if (size > 0) {
            const std::byte* in = copy.source + (copy.baseElems + row.offsetElems + row.first) * copy.widthBytes;
            if (copy.sourceEnd - in >= size + kVectorBytes) {
                copyVectors(in, size, out + before);
            } else {
                std::memcpy(out + before, in, size);
            }
        }
        fillVectors(fill, copy.lengthElems * copy.widthBytes - before - size, out + before + size);
        out += copy.pitchBytes;
    }
}

void copyRows(const RowCopy& copy, std::span<const Row> rows, std::byte* out) {
    if (copy.lengthElems == 1) {
        withWord(copy.widthBytes, [&](auto word) { copySingleElements<decltype(word)>(copy, rows, out); });
    } else if (copy.lengthElems * copy.widthBytes <= kVectorBytes) {
        copyShortRows(copy, rows, out);
    } else {
        copyLongRows(copy, rows, out);
    }
}

void streamBytes(const std::byte* in, std::int64_t size, std::byte* out) {
    const auto misalignment = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(out) % kLineBytes);
    std::int64_t at = std::min(size, (kLineBytes - misalignment) % kLineBytes);
    if (at > 0) std::memcpy(out, in, at);
    for (; at + kLineBytes <= size; at += kLineBytes) {
#pragma GCC unroll 8
        for (std::int64_t part = 0; part < kLineBytes; part += kVectorBytes) {
            storeVector(loadVector(in + at + part), out + at + part, true);
        }
    }
    if (at < size) std::memcpy(out + at, in + at, size - at);
}

void finishStreaming() {
    hwy::FlushStream();
}

void unpackNibbles(const std::byte* in, std::int64_t first, std::int64_t count, std::byte* out) {
    const auto one = [&](std::int64_t at) {
        out[at] = in[(first + at) >> 1] >> ((first + at) & 1) * 4 & std::byte{15};
    };
    std::int64_t at = 0;
    if (first % 2 != 0 && count > 0) one(at++);
#if HWY_TARGET != HWY_SCALAR
    const FullTag<std::uint16_t> pairs;
    const hn::Rebind<std::uint8_t, decltype(pairs)> bytes;
    for (; at + kVectorBytes <= count; at += kVectorBytes) {
        const auto packed =
            hn::PromoteTo(pairs, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(in + ((first + at) >> 1))));
        storeVector(hn::And(hn::Or(packed, hn::ShiftLeft<4>(packed)), hn::Set(pairs, 0x0F0F)), out + at);
    }
#endif
    for (; at < count; ++at) one(at);
}

void packNibbles(const std::byte* in, std::int64_t byteCount, std::byte* out) {
    std::int64_t at = 0;
#if HWY_TARGET != HWY_SCALAR
    const FullTag<std::uint16_t> pairs;
    const FullTag<std::uint8_t> bytes;
    const auto joined = [&](const std::byte* from) HWY_ATTR {
        const auto nibbles = hn::And(hn::BitCast(pairs, loadVector(from)), hn::Set(pairs, 0x0F0F));
        return hn::BitCast(bytes, hn::Or(nibbles, hn::ShiftRight<4>(nibbles)));
    };
    for (; at + kVectorBytes <= byteCount; at += kVectorBytes) {
        storeVector(hn::ConcatEven(bytes, joined(in + 2 * at + kVectorBytes), joined(in + 2 * at)), out + at);
    }
#endif
    for (; at < byteCount; ++at) out[at] = (in[2 * at] & std::byte{15}) | in[2 * at + 1] << 4;
}

}  // namespace

const MoveKernels* targetMoveKernels() {
    static const MoveKernels kernels{
        hwy::TargetName(HWY_TARGET), copyRows, streamBytes, finishStreaming, unpackNibbles, packNibbles};
    return &kernels;
}

}  // namespace layoutscope::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layoutscope::cpu {

HWY_EXPORT(targetMoveKernels);

const MoveKernels& moveKernels() {
    return *HWY_DYNAMIC_DISPATCH(targetMoveKernels)();
}

}  // namespace layoutscope::cpu
#endif
