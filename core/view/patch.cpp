#include "core/view/patch.h"

#include <cstring>

#include "core/convert/cpu/words.h"
#include "core/view/pool_kernels.h"

namespace layoutscope {
namespace {

template <typename Word>
void copyCells(const Word* in, std::int64_t strideElems, std::int64_t count, Word* out) {
    // The rows of a device's blocks are most often this long, and a call would cost more than such a copy.
    constexpr std::size_t kBlockRowBytes = 32;
    if (strideElems == 1 && count * sizeof(Word) == kBlockRowBytes) {
        std::memcpy(out, in, kBlockRowBytes);
    } else if (strideElems == 1) {
        std::memcpy(out, in, count * sizeof(Word));
    } else {
        for (std::int64_t i = 0; i < count; ++i) out[i] = in[i * strideElems];
    }
}

/// Asks for the start of each run in each row, as the processor cannot foresee such jumps.
template <typename Word>
void prefetchRows(SlotBuffer::Cursor& cursor, const Patch& patch) {
    const std::int64_t firstSlot = patch.runs.front().slot;
    const std::int64_t first = cursor.seek(firstSlot);
    for (const CellRun& run : patch.runs) {
        if (run.slot < firstSlot || run.slot + patch.rowOffsets.back() >= cursor.endSlot()) return;
        const Word* const start = reinterpret_cast<const Word*>(cursor.data()) + first + (run.slot - firstSlot);
        for (const std::int64_t offset : patch.rowOffsets) __builtin_prefetch(start + offset);
    }
}

/// One run of every row, where a single piece holds them all.
template <typename Word>
void copyColumns(const Word* in, const CellRun& run, const Patch& patch, Word* out) {
    if (patch.rowOffsets.size() > 1 && patch.rowOffsets[1] < run.strideElems) {
        // The cells of a column are the closer ones in memory.
        for (std::int64_t i = 0; i < run.length; ++i) {
            for (std::int64_t row = 0; row < std::ssize(patch.rowOffsets); ++row)
                out[row * patch.width + i] = in[i * run.strideElems + patch.rowOffsets[row]];
        }
        return;
    }
    for (const std::int64_t offset : patch.rowOffsets) {
        copyCells(in + offset, run.strideElems, run.length, out);
        out += patch.width;
    }
}

/// One run of one row, piece by piece.
template <typename Word>
void copyAcrossPieces(SlotBuffer::Cursor& cursor, CellRun run, Word* out) {
    const bool isPacked = bitsOf(cursor.dtype()) == 4;
    while (run.length > 0) {
        const std::int64_t first = cursor.seek(run.slot);
        const std::int64_t count =
            run.length == 1 ? 1 : std::min(run.length, (cursor.endSlot() - 1 - run.slot) / run.strideElems + 1);
        const auto* const in = reinterpret_cast<const Word*>(cursor.data());
        for (std::int64_t i = 0, at = first; isPacked && i < count; ++i, at += run.strideElems)
            out[i] = in[at >> 1] >> (at & 1) * 4;
        if (!isPacked) copyCells(in + first, run.strideElems, count, out);
        out += count;
        run.slot += count * run.strideElems;
        run.length -= count;
    }
}

}  // namespace

void gatherPatch(SlotBuffer::Cursor& cursor, const Patch& patch, std::byte* out) {
    const bool isPacked = bitsOf(cursor.dtype()) == 4;
    cpu::withWord(unpackedBytesOf(cursor.dtype()), [&]<typename Word>(Word) {
        if (!isPacked) prefetchRows<Word>(cursor, patch);
        auto* cells = reinterpret_cast<Word*>(out);
        for (const CellRun& run : patch.runs) {
            const std::int64_t first = cursor.seek(run.slot);
            if (!isPacked &&
                run.slot + (run.length - 1) * run.strideElems + patch.rowOffsets.back() < cursor.endSlot()) {
                copyColumns(reinterpret_cast<const Word*>(cursor.data()) + first, run, patch, cells);
            } else {
                for (std::int64_t row = 0; const std::int64_t offset : patch.rowOffsets)
                    copyAcrossPieces(cursor, {run.slot + offset, run.strideElems, run.length},
                                     cells + row++ * patch.width);
            }
            cells += run.length;
        }
    });
}

PatchReader::PatchReader(const ShownBuffer& buffer)
    : m_buffer(&buffer), m_values(*buffer.values), m_decoder(buffer.dtype) {
    if (buffer.elementMask) m_elementMask.emplace(*buffer.elementMask);
}

std::vector<SlotBuffer::Cursor*> PatchReader::cursors() {
    std::vector<SlotBuffer::Cursor*> all{&m_values};
    if (m_elementMask) all.push_back(&*m_elementMask);
    return all;
}

template <typename T>
std::span<const T> PatchReader::values(const Patch& patch, RunRoom<T>& room) {
    RunRoom<std::uint64_t> stored;
    const bool isAsStored = m_buffer->dtype == (std::is_same_v<T, float> ? DType::Float32 : DType::Float64);
    auto* const bytes = static_cast<std::byte*>(isAsStored ? static_cast<void*>(room.data()) : stored.data());
    gatherPatch(m_values, patch, bytes);
    return m_decoder({bytes, unpackedBytesOf(m_buffer->dtype), {0, patch.cellCount()}}, room);
}

template <typename T>
void PatchReader::markPadding(const Patch& patch, std::span<const T> values, std::uint8_t* flags) {
    gatherPatch(*m_elementMask, patch, reinterpret_cast<std::byte*>(flags));
    // Between codes lie scales, which are no fault.
    flagPadding(values, static_cast<T>(valueOf(m_buffer->fillBits, m_buffer->dtype)), m_buffer->packed != nullptr,
                flags);
}

template std::span<const float> PatchReader::values(const Patch&, RunRoom<float>&);
template std::span<const double> PatchReader::values(const Patch&, RunRoom<double>&);
template void PatchReader::markPadding(const Patch&, std::span<const float>, std::uint8_t*);
template void PatchReader::markPadding(const Patch&, std::span<const double>, std::uint8_t*);

}  // namespace layoutscope
