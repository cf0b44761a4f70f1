// A transpose works on 16-byte square tiles, up to four side by side in a vector: log2(n) rounds of interleaving,
// none of which crosses a 128-bit lane. The squares are put in order either by the loads, 16 bytes at a time, or
// afterwards by a transpose of whole lanes, which takes half the instructions but needs more columns.
// Cells whose size is not 1, 2, 4 or 8 bytes are gathered instead.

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
template <std::int64_t Bytes, bool Repeats>
void gatherBlocks(const BlockMove& move, std::span<const Block> blocks, Prefetcher& prefetcher) {
    const BlockMove local = move;  // Stores through bytes could otherwise alias it.
    LocalPrefetcher ahead(prefetcher);
    for (const Block block : blocks) {
        const std::byte* in = local.in + block.inBytes;
        std::byte* out = local.out + block.outBytes + std::int64_t{block.x} * local.cellBytes;
#pragma GCC unroll 4
        for (const std::int32_t offset : std::span(local.rowBytes + block.x, block.y)) {
            for (std::int64_t at = 0; at < (Repeats ? local.cellBytes : 1); at += Bytes) {
                ahead.fetch(1);
                copyBytes<Bytes>(in + offset + at, out + at, local.streaming);
            }
            out += local.cellBytes;
        }
    }
}

BlockFunction gatherKernel(std::int64_t cellBytes, bool exact) {
    if (exact && cellBytes != 16 && cellBytes % 32 != 0) return nullptr;
    BlockFunction kernel = gatherBlocks<32, true>;
    if (cellBytes <= 32) kernel = cellBytes <= 16 ? gatherBlocks<16, false> : gatherBlocks<32, false>;
    withWord(cellBytes, [&](auto word) { kernel = gatherBlocks<sizeof(word), false>; });
    return kernel;
}

#if HWY_TARGET == HWY_SCALAR

BlockKernel noKernel(std::int64_t /*cellBytes*/, std::int64_t /*count*/) {
    return {};
}
BlockKernel transposeKernel(std::int64_t /*cellBytes*/, std::int64_t /*rows*/, bool /*exact*/) {
    return {};
}
constexpr auto scatterKernel = transposeKernel;
constexpr auto lineTransposeKernel = noKernel;
constexpr auto interleaveKernel = noKernel;
constexpr auto deinterleaveKernel = noKernel;
constexpr BlockFunction kPermuteBlocks = nullptr;

#else

void permuteBlocks(const BlockMove& move, std::span<const Block> blocks, Prefetcher& prefetcher) {
    const hn::Full128<std::uint8_t> tag;
    const BlockMove local = move;
    LocalPrefetcher ahead(prefetcher);
    for (const Block block : blocks) {
        const auto* in = reinterpret_cast<const std::uint8_t*>(local.in + block.inBytes);
        std::byte* out = local.out + block.outBytes;
        ahead.fetch(block.y / 4);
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
template <typename T, int Squares, int Parts>
void transposeBlocks(const BlockMove& move, std::span<const Block> blocks, Prefetcher& prefetcher) {
    constexpr int kSide = 16 / sizeof(T);
    const BlockMove local = move;
    LocalPrefetcher ahead(prefetcher);
    for (const Block block : blocks) {
        hn::Vec<hn::CappedTag<T, kSide * Squares> > vectors[Parts][kSide];
#pragma GCC unroll 2
        for (int part = 0; part < Parts; ++part) {
            const std::int32_t* rowBytes = local.rowBytes + block.x + part * kSide * Squares;
#pragma GCC unroll 16
            for (int row = 0; row < kSide; ++row) {
                if (row % 4 == 0) ahead.fetch(Squares);
                vectors[part][row] =
                    loadSquares<T, Squares>(local.in + block.inBytes + block.y * sizeof(T), rowBytes + row);
            }
            interleaveRows<kSide>(vectors[part]);
        }
        std::byte* out = local.out + block.outBytes + block.x * sizeof(T);
        const std::int32_t* columnBytes = local.columnBytes + block.y;
        const std::int32_t columns = local.columns - block.y;
        const auto store = [&](bool streaming) LAYOUTSCOPE_INLINE_LAMBDA {
#pragma GCC unroll 16
            for (int column = 0; column < kSide; ++column) {
                if (HWY_UNLIKELY(column >= columns)) break;
                std::byte* columnOut = out + columnBytes[column];
#pragma GCC unroll 4
                for (int part = 0; part < Parts; ++part)
                    storeVector(vectors[part][column], columnOut + 16 * Squares * part, streaming);
            }
        };
        if (local.streaming) {
            store(true);
        } else {
            store(false);
        }
    }
}

constexpr int kWideSquares = kWideBytes / 16;

/// Four vectors in which each 16-byte lane belongs to another line become those lines, one after the other.
template <typename Vector>
HWY_INLINE void transposeLanes(const Vector* in, Vector* out) {
    const hn::DFromV<Vector> tag;
    constexpr int kApart = kWideSquares / 2;
#pragma GCC unroll 2
    for (int pair = 0; pair < 2; ++pair) {
        const int first = pair * (3 - kApart);
        out[pair] = hn::ConcatLowerLower(tag, in[first + kApart], in[first]);
        out[pair + 2] = hn::ConcatUpperUpper(tag, in[first + kApart], in[first]);
    }
#pragma GCC unroll 2
    for (int at = 0; kWideSquares == 4 && at < 4; at += 2) {
        const Vector even = out[at];
        out[at] = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(out[at + 1]), even);
        out[at + 1] = hn::OddEvenBlocks(out[at + 1], hn::SwapAdjacentBlocks(even));
    }
}

/// A block is `Squares` squares high and a vector wide.
template <typename T, int Squares>
void transposeIntoLines(const BlockMove& move, std::span<const Block> blocks, Prefetcher& prefetcher) {
    constexpr int kSide = 16 / sizeof(T);
    constexpr int kParts = 4 / kWideSquares;
    const WideTag<T> tag;
    using Vector = hn::Vec<WideTag<T> >;
    const BlockMove local = move;
    LocalPrefetcher ahead(prefetcher);
    for (const Block block : blocks) {
        const std::byte* in = local.in + block.inBytes + block.y * sizeof(T);
        Vector pieces[kSide * Squares];  // Their first lanes are in the order of the output.
#pragma GCC unroll 4
        for (int square = 0; square < Squares; ++square) {
            const std::int32_t* rowBytes = local.rowBytes + block.x + square * kSide;
            Vector vectors[kSide];
#pragma GCC unroll 16
            for (int row = 0; row < kSide; ++row) {
                if ((square * kSide + row) % 4 == 0) ahead.fetch(kWideSquares / 2);
                vectors[row] = hn::LoadU(tag, reinterpret_cast<const T*>(in + rowBytes[row]));
            }
            interleaveRows<kSide>(vectors);
#pragma GCC unroll 16
            for (int column = 0; column < kSide; ++column) pieces[column * Squares + square] = vectors[column];
        }
        std::byte* out = local.out + block.outBytes + block.x * sizeof(T);
        const std::int32_t* columnBytes = local.columnBytes + block.y;
        const std::int32_t columns = local.columns - block.y;
#pragma GCC unroll 4
        for (int first = 0; first < kSide * Squares; first += 4) {
            ahead.fetch(kWideSquares / 2);
            Vector lines[4];
            transposeLanes(pieces + first, lines);
            const auto store = [&](bool streaming) LAYOUTSCOPE_INLINE_LAMBDA {
#pragma GCC unroll 4
                for (int line = 0; line < kWideSquares; ++line) {
                    const int column = first / Squares + line * kSide;
                    if (HWY_UNLIKELY(column >= columns)) break;
                    std::byte* lineOut = out + columnBytes[column];
#pragma GCC unroll 2
                    for (int part = 0; part < kParts; ++part)
                        storeVector(lines[line * kParts + part], lineOut + part * kWideBytes, streaming);
                }
            };
            if (local.streaming) {
                store(true);
            } else {
                store(false);
            }
        }
    }
}

template <typename T, int Squares>
BlockKernel linesKernel() {
    constexpr int kRows = Squares * 16 / sizeof(T);
    if constexpr (kWideSquares > 1 && kRows >= 4)
        return {transposeIntoLines<T, Squares>, kRows, kWideBytes / sizeof(T)};
    return {};
}

BlockKernel lineTransposeKernel(std::int64_t cellBytes, std::int64_t rows) {
    BlockKernel kernel;
    withWord(cellBytes, [&](auto word) {
        using T = decltype(word);
        if (rows * cellBytes >= kLineBytes) kernel = linesKernel<T, 4>();
        if (rows * cellBytes == 32) kernel = linesKernel<T, 2>();
        if (rows * cellBytes == 16) kernel = linesKernel<T, 1>();
    });
    return kernel;
}

/// For columns of less than 16 bytes that lie apart in the output.
template <typename T, int Rows, bool Joined>
void scatterBlocks(const BlockMove& move, std::span<const Block> blocks, Prefetcher& prefetcher) {
    constexpr int kSide = 16 / sizeof(T);
    const hn::Full128<T> tag;
    const BlockMove local = move;
    LocalPrefetcher ahead(prefetcher);
    std::int32_t rowBytes[Rows];
    std::copy_n(local.rowBytes, Rows, rowBytes);
    for (const Block block : blocks) {
        const std::byte* in = local.in + block.inBytes + block.y * sizeof(T);
        hn::Vec128<T> vectors[Rows];
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row)
            vectors[row] = hn::LoadU(tag, reinterpret_cast<const T*>(in + rowBytes[row]));
        interleaveRows<Rows>(vectors);
        ahead.fetch(1);
        std::byte cells[Rows * 16];
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) storeVector(vectors[row], cells + row * 16);
        constexpr int kTogether = Joined ? kSide / Rows : 1;
        constexpr int kColumnBytes = Rows * sizeof(T);
#pragma GCC unroll 16
        for (int column = 0; column < kSide; column += kTogether) {
            if (HWY_UNLIKELY(block.y + column >= local.columns)) break;
            copyBytes<kTogether * kColumnBytes>(cells + column * kColumnBytes,
                                                local.out + block.outBytes + local.columnBytes[block.y + column]);
        }
    }
}

/// Narrow blocks are this many vectors long, to spread the cost of reading a Block.
constexpr int kNarrowVectors = 2;

template <typename T, int Rows>
void interleaveBlocks(const BlockMove& move, std::span<const Block> blocks, Prefetcher& prefetcher) {
    const FullTag<T> tag;
    const BlockMove local = move;
    LocalPrefetcher ahead(prefetcher);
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
            ahead.fetch((Rows + 1) / 2);
            // Highway cannot stream interleaved rows, but these cells stay in registers.
            T cells[Rows * kVectorBytes / sizeof(T)];
            if constexpr (Rows == 2) hn::StoreInterleaved2(row(0), row(1), tag, cells);
            if constexpr (Rows == 3) hn::StoreInterleaved3(row(0), row(1), row(2), tag, cells);
            if constexpr (Rows == 4) hn::StoreInterleaved4(row(0), row(1), row(2), row(3), tag, cells);
            std::byte* out = local.out + block.outBytes + columnBytes * Rows;
#pragma GCC unroll 4
            for (int at = 0; at < Rows; ++at)
                storeVector(hn::LoadU(tag, cells + at * hn::MaxLanes(tag)), out + at * kVectorBytes, local.streaming);
        }
    }
}

template <typename T, int Columns>
void deinterleaveBlocks(const BlockMove& move, std::span<const Block> blocks, Prefetcher& prefetcher) {
    const FullTag<T> tag;
    const BlockMove local = move;
    LocalPrefetcher ahead(prefetcher);
    std::int32_t columnBytes[4] = {};
    std::copy_n(local.columnBytes, Columns, columnBytes);
    for (const Block block : blocks) {
#pragma GCC unroll 2
        for (std::int64_t part = 0; part < kNarrowVectors; ++part) {
            const std::int64_t rowBytes = block.x * std::int64_t{sizeof(T)} + part * kVectorBytes;
            const T* in = reinterpret_cast<const T*>(local.in + block.inBytes + rowBytes * Columns);
            ahead.fetch((Columns + 1) / 2);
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

template <typename T, int Squares, int Parts>
BlockKernel squaresKernel() {
    constexpr int kSide = 16 / sizeof(T);
    return {transposeBlocks<T, Squares, Parts>, kSide * Squares * Parts, kSide};
}

BlockKernel transposeKernel(std::int64_t cellBytes, std::int64_t rows, bool exact) {
    constexpr int kSquares = kVectorBytes / 16;
    const std::int64_t columnBytes = rows * cellBytes;
    BlockKernel kernel;
    withWord(cellBytes, [&](auto word) {
        using T = decltype(word);
        if (columnBytes % kLineBytes == 0 && (exact || kWideBytes == kLineBytes)) {
            kernel = squaresKernel<T, kWideSquares, 4 / kWideSquares>();
        } else if (exact && columnBytes == 32) {
            kernel = squaresKernel<T, kSquares, 2 / kSquares>();
        } else if (!exact && columnBytes >= kVectorBytes) {
            kernel = squaresKernel<T, kSquares, 1>();
        } else if (!exact || columnBytes == 16) {
            kernel = squaresKernel<T, 1, 1>();
        }
    });
    return kernel;
}

template <typename T, int Rows>
BlockKernel scatterOf(bool joined) {
    return {joined ? scatterBlocks<T, Rows, true> : scatterBlocks<T, Rows, false>, Rows, 16 / sizeof(T)};
}

BlockKernel scatterKernel(std::int64_t cellBytes, std::int64_t rows, bool joined) {
    if (cellBytes == 1 && rows == 2) return scatterOf<std::uint8_t, 2>(joined);
    if (cellBytes == 1 && rows == 4) return scatterOf<std::uint8_t, 4>(joined);
    if (cellBytes == 1 && rows == 8) return scatterOf<std::uint8_t, 8>(joined);
    if (cellBytes == 2 && rows == 2) return scatterOf<std::uint16_t, 2>(joined);
    if (cellBytes == 2 && rows == 4) return scatterOf<std::uint16_t, 4>(joined);
    if (cellBytes == 4 && rows == 2) return scatterOf<std::uint32_t, 2>(joined);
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
    static const BlockKernels kernels{transposeKernel,    lineTransposeKernel, scatterKernel, interleaveKernel,
                                      deinterleaveKernel, gatherKernel,        kPermuteBlocks};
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
