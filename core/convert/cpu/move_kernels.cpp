// A transpose works on 16-byte square tiles, two side by side in a 32-byte vector: log2(n) rounds of interleaving,
// none of which crosses a 128-bit lane. Cells whose size is not 1, 2, 4 or 8 bytes go through gatherCells instead.

#include "core/convert/cpu/move_kernels.h"

#include <algorithm>
#include <cstring>

#include "core/convert/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/convert/cpu/move_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace layoutscope::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The scalar target has one lane, so there words stand in for vectors.
using WordTag = hn::CappedTag<std::uint64_t, 4>;
constexpr std::int64_t kVectorBytes = 8 * hn::MaxLanes(WordTag());

HWY_INLINE hn::Vec<WordTag> loadVector(const std::byte* in) {
    return hn::LoadU(WordTag(), reinterpret_cast<const std::uint64_t*>(in));
}

HWY_INLINE void storeVector(hn::Vec<WordTag> vector, std::byte* out) {
    hn::StoreU(vector, WordTag(), reinterpret_cast<std::uint64_t*>(out));
}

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

/// Calls `visit` with a zero of the unsigned type that is `bytes` wide, if there is one.
template <typename Visit>
HWY_INLINE bool withWord(std::int64_t bytes, Visit visit) {
    if (bytes == 1) visit(std::uint8_t{});
    if (bytes == 2) visit(std::uint16_t{});
    if (bytes == 4) visit(std::uint32_t{});
    if (bytes == 8) visit(std::uint64_t{});
    return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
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

template <std::size_t Bytes>
void gatherSmallCells(const std::byte* in, std::span<const std::int32_t> offsets, std::int64_t cellBytes,
                      std::byte* out) {
#pragma GCC unroll 4
    for (const std::int32_t offset : offsets) {
        std::memcpy(out, in + offset, Bytes);
        out += cellBytes;
    }
}

void gatherCells(const std::byte* in, std::span<const std::int32_t> offsets, std::int64_t cellBytes, std::byte* out) {
    if (withWord(cellBytes, [&](auto word) { gatherSmallCells<sizeof(word)>(in, offsets, cellBytes, out); })) return;
    if (cellBytes <= 16) {
        gatherSmallCells<16>(in, offsets, cellBytes, out);
        return;
    }
    for (const std::int32_t offset : offsets) {
        for (std::int64_t at = 0; at < cellBytes; at += kVectorBytes)
            storeVector(loadVector(in + offset + at), out + at);
        out += cellBytes;
    }
}

void streamBytes(const std::byte* in, std::int64_t size, std::byte* out) {
    const auto misalignment = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(out) % kLineBytes);
    std::int64_t at = std::min(size, (kLineBytes - misalignment) % kLineBytes);
    if (at > 0) std::memcpy(out, in, at);
    for (; at + kLineBytes <= size; at += kLineBytes) {
#pragma GCC unroll 8
        for (std::int64_t part = 0; part < kLineBytes; part += kVectorBytes) {
            hn::Stream(loadVector(in + at + part), WordTag(), reinterpret_cast<std::uint64_t*>(out + at + part));
        }
    }
    if (at < size) std::memcpy(out + at, in + at, size - at);
}

void finishStreaming() {
    hwy::FlushStream();
}

#if HWY_TARGET == HWY_SCALAR

BlockKernel noKernel(std::int64_t /*cellBytes*/, std::int64_t /*count*/) {
    return {};
}
constexpr auto transposeKernel = noKernel;
constexpr auto interleaveKernel = noKernel;
constexpr auto deinterleaveKernel = noKernel;

#else

/// Moves `Squares` square tiles that follow each other along the rows.
template <typename T, int Squares>
void transposeBlocks(const BlockMove& move, std::span<const Block> blocks) {
    constexpr int kSide = 16 / sizeof(T);
    const hn::CappedTag<T, kSide * Squares> tag;
    const hn::CappedTag<T, kSide> half;
    const BlockMove local = move;  // Stores through bytes could otherwise alias it.
    for (const Block block : blocks) {
        const std::byte* in = local.in + block.inBytes + block.y * sizeof(T);
        const std::int32_t* rowBytes = local.rowBytes + block.x;
        hn::Vec<decltype(tag)> vectors[kSide];
#pragma GCC unroll 16
        for (int row = 0; row < kSide; ++row) {
            const auto low = hn::LoadU(half, reinterpret_cast<const T*>(in + rowBytes[row]));
            if constexpr (Squares == 1) {
                vectors[row] = low;
            } else {
                vectors[row] =
                    hn::Combine(tag, hn::LoadU(half, reinterpret_cast<const T*>(in + rowBytes[row + kSide])), low);
            }
        }
#pragma GCC unroll 4
        for (int round = 1; round < kSide; round *= 2) {
            hn::Vec<decltype(tag)> next[kSide];
#pragma GCC unroll 8
            for (int pair = 0; pair < kSide / 2; ++pair) {
                next[2 * pair] = hn::InterleaveLower(tag, vectors[pair], vectors[pair + kSide / 2]);
                next[2 * pair + 1] = hn::InterleaveUpper(tag, vectors[pair], vectors[pair + kSide / 2]);
            }
#pragma GCC unroll 16
            for (int row = 0; row < kSide; ++row) vectors[row] = next[row];
        }
        std::byte* out = local.out + block.outBytes + block.x * sizeof(T);
#pragma GCC unroll 16
        for (int column = 0; column < kSide; ++column) {
            if (HWY_UNLIKELY(block.y + column >= local.columns)) break;
            hn::StoreU(vectors[column], tag, reinterpret_cast<T*>(out + local.columnBytes[block.y + column]));
        }
    }
}

template <typename T>
using FullTag = hn::CappedTag<T, kVectorBytes / sizeof(T)>;

/// Narrow blocks are this many vectors long, to spread the cost of reading a Block.
constexpr int kNarrowVectors = 2;

template <typename T, int Rows>
void interleaveBlocks(const BlockMove& move, std::span<const Block> blocks) {
    const FullTag<T> tag;
    const BlockMove local = move;
    std::int32_t rowBytes[4] = {};
    std::copy_n(local.rowBytes, Rows, rowBytes);
    for (const Block block : blocks) {
#pragma GCC unroll 2
        for (std::int64_t part = 0; part < kNarrowVectors; ++part) {
            const std::int64_t columnBytes = block.y * std::int64_t{sizeof(T)} + part * kVectorBytes;
            const auto row = [&](int at) HWY_ATTR {
                return hn::LoadU(tag,
                                 reinterpret_cast<const T*>(local.in + block.inBytes + rowBytes[at] + columnBytes));
            };
            T* out = reinterpret_cast<T*>(local.out + block.outBytes + columnBytes * Rows);
            if constexpr (Rows == 2) hn::StoreInterleaved2(row(0), row(1), tag, out);
            if constexpr (Rows == 3) hn::StoreInterleaved3(row(0), row(1), row(2), tag, out);
            if constexpr (Rows == 4) hn::StoreInterleaved4(row(0), row(1), row(2), row(3), tag, out);
        }
    }
}

template <typename T, int Columns>
void deinterleaveBlocks(const BlockMove& move, std::span<const Block> blocks) {
    const FullTag<T> tag;
    const BlockMove local = move;
    std::int32_t columnBytes[4] = {};
    std::copy_n(local.columnBytes, Columns, columnBytes);
    for (const Block block : blocks) {
#pragma GCC unroll 2
        for (std::int64_t part = 0; part < kNarrowVectors; ++part) {
            const std::int64_t rowBytes = block.x * std::int64_t{sizeof(T)} + part * kVectorBytes;
            const T* in = reinterpret_cast<const T*>(local.in + block.inBytes + rowBytes * Columns);
            hn::Vec<FullTag<T> > vectors[4];
            if constexpr (Columns == 2) hn::LoadInterleaved2(tag, in, vectors[0], vectors[1]);
            if constexpr (Columns == 3) hn::LoadInterleaved3(tag, in, vectors[0], vectors[1], vectors[2]);
            if constexpr (Columns == 4) hn::LoadInterleaved4(tag, in, vectors[0], vectors[1], vectors[2], vectors[3]);
#pragma GCC unroll 4
            for (int column = 0; column < Columns; ++column) {
                hn::StoreU(vectors[column], tag,
                           reinterpret_cast<T*>(local.out + block.outBytes + columnBytes[column] + rowBytes));
            }
        }
    }
}

BlockKernel transposeKernel(std::int64_t cellBytes, std::int64_t rows) {
    BlockKernel kernel;
    withWord(cellBytes, [&](auto word) {
        using T = decltype(word);
        constexpr int kSide = 16 / sizeof(T);
        constexpr int kSquares = kVectorBytes / 16;
        kernel = rows >= kSide * kSquares ? BlockKernel{transposeBlocks<T, kSquares>, kSide * kSquares, kSide}
                                          : BlockKernel{transposeBlocks<T, 1>, kSide, kSide};
    });
    return kernel;
}

BlockKernel interleaveKernel(std::int64_t cellBytes, std::int64_t rows) {
    BlockKernel kernel;
    withWord(cellBytes, [&](auto word) {
        using T = decltype(word);
        constexpr int kLength = kNarrowVectors * kVectorBytes / sizeof(T);
        if (rows == 2) kernel = {interleaveBlocks<T, 2>, 2, kLength};
        if (rows == 3) kernel = {interleaveBlocks<T, 3>, 3, kLength};
        if (rows == 4) kernel = {interleaveBlocks<T, 4>, 4, kLength};
    });
    return kernel;
}

BlockKernel deinterleaveKernel(std::int64_t cellBytes, std::int64_t columns) {
    BlockKernel kernel;
    withWord(cellBytes, [&](auto word) {
        using T = decltype(word);
        constexpr int kLength = kNarrowVectors * kVectorBytes / sizeof(T);
        if (columns == 2) kernel = {deinterleaveBlocks<T, 2>, kLength, 2};
        if (columns == 3) kernel = {deinterleaveBlocks<T, 3>, kLength, 3};
        if (columns == 4) kernel = {deinterleaveBlocks<T, 4>, kLength, 4};
    });
    return kernel;
}

#endif

}  // namespace

const MoveKernels* targetMoveKernels() {
    static const MoveKernels kernels{hwy::TargetName(HWY_TARGET),
                                     copyRows,
                                     gatherCells,
                                     streamBytes,
                                     finishStreaming,
                                     transposeKernel,
                                     interleaveKernel,
                                     deinterleaveKernel};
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
