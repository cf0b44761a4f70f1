// A transpose works on 16-byte square tiles, up to four side by side in a vector: log2(n) rounds of interleaving,
// none of which crosses a 128-bit lane. Cells whose size is not 1, 2, 4 or 8 bytes are gathered instead.

#include "core/convert/cpu/block_kernels.h"

#include <algorithm>
#include <cstring>

#include "core/convert/cpu/simd_targets.h"
#include "core/convert/cpu/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/convert/cpu/block_kernels.cpp"
#include <hwy/foreach_target.h>

#include "core/convert/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace layoutscope::cpu::HWY_NAMESPACE {
namespace {

/// Moves each cell as pieces of `Bytes`, or as one piece if not `Repeats`.
template <std::int64_t Bytes, bool Repeats, bool Streaming>
void gatherBlocks(const BlockMove& move, std::span<const Block> blocks) {
    const BlockMove local = move;  // Stores through bytes could otherwise alias it.
    for (const Block block : blocks) {
        const std::byte* in = local.in + block.inBytes;
        std::byte* out = local.out + block.outBytes + std::int64_t{block.x} * local.cellBytes;
#pragma GCC unroll 4
        for (const std::int32_t offset : std::span(local.rowBytes + block.x, block.y)) {
            for (std::int64_t at = 0; at < (Repeats ? local.cellBytes : 1); at += Bytes) {
                if constexpr (Bytes >= 16 && Bytes <= kVectorBytes) {
                    const hn::CappedTag<std::uint64_t, Bytes / 8> tag;
                    storeVector(hn::LoadU(tag, reinterpret_cast<const std::uint64_t*>(in + offset + at)), out + at,
                                Streaming);
                } else {
                    std::memcpy(out + at, in + offset + at, Bytes);
                }
            }
            out += local.cellBytes;
        }
    }
}

template <bool Streaming>
BlockFunction vectorGather(std::int64_t cellBytes) {
    constexpr std::int64_t kPiece = std::max<std::int64_t>(16, kVectorBytes);
    if (cellBytes <= 16) return gatherBlocks<16, false, Streaming>;
    if (cellBytes <= kPiece) return gatherBlocks<kPiece, false, Streaming>;
    return gatherBlocks<kPiece, true, Streaming>;
}

BlockFunction gatherKernel(std::int64_t cellBytes, bool streaming) {
    if (streaming) return cellBytes == 16 || cellBytes % 32 == 0 ? vectorGather<true>(cellBytes) : nullptr;
    BlockFunction kernel = vectorGather<false>(cellBytes);
    withWord(cellBytes, [&](auto word) { kernel = gatherBlocks<sizeof(word), false, false>; });
    return kernel;
}

#if HWY_TARGET == HWY_SCALAR

BlockKernel noKernel(std::int64_t /*cellBytes*/, std::int64_t /*count*/) {
    return {};
}
BlockKernel transposeKernel(std::int64_t /*cellBytes*/, std::int64_t /*rows*/, bool /*streaming*/) {
    return {};
}
constexpr auto scatterKernel = noKernel;
constexpr auto interleaveKernel = noKernel;
constexpr auto deinterleaveKernel = noKernel;
constexpr BlockFunction kPermuteBlocks = nullptr;

#else

void permuteBlocks(const BlockMove& move, std::span<const Block> blocks) {
    const hn::Full128<std::uint8_t> tag;
    const BlockMove local = move;
    for (const Block block : blocks) {
        const auto* in = reinterpret_cast<const std::uint8_t*>(local.in + block.inBytes);
        std::byte* out = local.out + block.outBytes;
#pragma GCC unroll 4
        for (const Window& window : std::span(local.windows + block.x, block.y)) {
            storeVector(hn::TableLookupBytes(hn::LoadU(tag, in + window.inBytes), hn::LoadU(tag, window.order.data())),
                        out + window.outBytes);
        }
    }
}
constexpr BlockFunction kPermuteBlocks = permuteBlocks;

/// Within each 16 bytes, the vectors then hold the first cell of every row, then the second, and so on.
template <int Rows, typename Vector>
HWY_INLINE void interleaveRows(Vector* vectors) {
    const hn::DFromV<Vector> tag;
#pragma GCC unroll 4
    for (int round = 1; round < Rows; round *= 2) {
        Vector next[Rows];
#pragma GCC unroll 8
        for (int pair = 0; pair < Rows / 2; ++pair) {
            next[2 * pair] = hn::InterleaveLower(tag, vectors[pair], vectors[pair + Rows / 2]);
            next[2 * pair + 1] = hn::InterleaveUpper(tag, vectors[pair], vectors[pair + Rows / 2]);
        }
#pragma GCC unroll 16
        for (int row = 0; row < Rows; ++row) vectors[row] = next[row];
    }
}

/// Sixteen bytes from the same row of each of `Squares` square tiles that follow each other along the rows.
template <typename T, int Squares>
HWY_INLINE auto loadSquares(const std::byte* in, const std::int32_t* rowBytes) {
    constexpr int kSide = 16 / sizeof(T);
    const hn::CappedTag<T, kSide * Squares> tag;
    if constexpr (Squares == 1) {
        return hn::LoadU(tag, reinterpret_cast<const T*>(in + *rowBytes));
    } else {
        return hn::Combine(tag, loadSquares<T, Squares / 2>(in, rowBytes + kSide * Squares / 2),
                           loadSquares<T, Squares / 2>(in, rowBytes));
    }
}

/// A block writes `Parts` vectors of each column, one right after the other.
template <typename T, int Squares, int Parts, bool Streaming>
void transposeBlocks(const BlockMove& move, std::span<const Block> blocks) {
    constexpr int kSide = 16 / sizeof(T);
    const BlockMove local = move;
    for (const Block block : blocks) {
        hn::Vec<hn::CappedTag<T, kSide * Squares> > vectors[Parts][kSide];
#pragma GCC unroll 2
        for (int part = 0; part < Parts; ++part) {
            const std::int32_t* rowBytes = local.rowBytes + block.x + part * kSide * Squares;
#pragma GCC unroll 16
            for (int row = 0; row < kSide; ++row)
                vectors[part][row] =
                    loadSquares<T, Squares>(local.in + block.inBytes + block.y * sizeof(T), rowBytes + row);
            interleaveRows<kSide>(vectors[part]);
        }
        std::byte* out = local.out + block.outBytes + block.x * sizeof(T);
#pragma GCC unroll 16
        for (int column = 0; column < kSide; ++column) {
            if (HWY_UNLIKELY(block.y + column >= local.columns)) break;
            std::byte* columnOut = out + local.columnBytes[block.y + column];
#pragma GCC unroll 4
            for (int part = 0; part < Parts; ++part)
                storeVector(vectors[part][column], columnOut + 16 * Squares * part, Streaming);
        }
    }
}

/// For columns of less than 16 bytes that lie apart in the output.
template <typename T, int Rows>
void scatterBlocks(const BlockMove& move, std::span<const Block> blocks) {
    constexpr int kSide = 16 / sizeof(T);
    const hn::Full128<T> tag;
    const BlockMove local = move;
    for (const Block block : blocks) {
        const std::byte* in = local.in + block.inBytes + block.y * sizeof(T);
        hn::Vec128<T> vectors[Rows];
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row)
            vectors[row] = hn::LoadU(tag, reinterpret_cast<const T*>(in + local.rowBytes[row]));
        interleaveRows<Rows>(vectors);
        T cells[Rows * kSide];
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) hn::StoreU(vectors[row], tag, cells + row * kSide);
#pragma GCC unroll 16
        for (int column = 0; column < kSide; ++column) {
            if (HWY_UNLIKELY(block.y + column >= local.columns)) break;
            std::memcpy(local.out + block.outBytes + local.columnBytes[block.y + column], cells + column * Rows,
                        Rows * sizeof(T));
        }
    }
}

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

template <typename T, int Squares, int Parts, bool Streaming>
BlockKernel squaresKernel() {
    constexpr int kSide = 16 / sizeof(T);
    return {transposeBlocks<T, Squares, Parts, Streaming>, kSide * Squares * Parts, kSide};
}

BlockKernel transposeKernel(std::int64_t cellBytes, std::int64_t rows, bool streaming) {
    constexpr int kSquares = kVectorBytes / 16;
    constexpr int kWideSquares = kWideBytes / 16;
    const std::int64_t columnBytes = rows * cellBytes;
    BlockKernel kernel;
    withWord(cellBytes, [&](auto word) {
        using T = decltype(word);
        if (!streaming && columnBytes % kWideBytes == 0) {
            kernel = squaresKernel<T, kWideSquares, 1, false>();
        } else if (!streaming) {
            kernel =
                columnBytes >= kVectorBytes ? squaresKernel<T, kSquares, 1, false>() : squaresKernel<T, 1, 1, false>();
        } else if (columnBytes % 64 == 0) {
            kernel = squaresKernel<T, kWideSquares, 4 / kWideSquares, true>();
        } else if (columnBytes == 32) {
            kernel = squaresKernel<T, kSquares, 2 / kSquares, true>();
        } else if (columnBytes == 16) {
            kernel = squaresKernel<T, 1, 1, true>();
        }
    });
    return kernel;
}

BlockKernel scatterKernel(std::int64_t cellBytes, std::int64_t rows) {
    if (cellBytes == 1 && rows == 2) return {scatterBlocks<std::uint8_t, 2>, 2, 16};
    if (cellBytes == 1 && rows == 4) return {scatterBlocks<std::uint8_t, 4>, 4, 16};
    if (cellBytes == 1 && rows == 8) return {scatterBlocks<std::uint8_t, 8>, 8, 16};
    if (cellBytes == 2 && rows == 2) return {scatterBlocks<std::uint16_t, 2>, 2, 8};
    if (cellBytes == 2 && rows == 4) return {scatterBlocks<std::uint16_t, 4>, 4, 8};
    if (cellBytes == 4 && rows == 2) return {scatterBlocks<std::uint32_t, 2>, 2, 4};
    return {};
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

const BlockKernels* targetBlockKernels() {
    static const BlockKernels kernels{transposeKernel,    scatterKernel, interleaveKernel,
                                      deinterleaveKernel, gatherKernel,  kPermuteBlocks};
    return &kernels;
}

}  // namespace layoutscope::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layoutscope::cpu {

HWY_EXPORT(targetBlockKernels);

const BlockKernels& blockKernels() {
    return *HWY_DYNAMIC_DISPATCH(targetBlockKernels)();
}

}  // namespace layoutscope::cpu
#endif
