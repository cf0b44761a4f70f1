#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/convert/cpu/move_kernels.h"
#include "core/convert/cpu/run_cast.h"

namespace layoutscope::cpu {

/// How runs get from a tile buffer into the result: cast, packed if they are 4-bit, and streamed past the cache.
/// Slots count from the start of `target`.
class RunWriter {
public:
    /// Streaming pays only for a result too large to stay in the cache.
    RunWriter(const ScalarCast& cast, std::byte* target, bool streaming);

    [[nodiscard]] std::int64_t targetBits() const { return m_targetBits; }
    [[nodiscard]] bool streaming() const { return m_streaming; }
    /// Whether a written element is the same bytes as in the buffer.
    [[nodiscard]] bool onlyCopies() const { return m_cast.copies() && m_targetBits > 4; }
    [[nodiscard]] std::byte* at(std::int64_t slot) const { return m_target + (slot * m_targetBits >> 3); }

    [[nodiscard]] std::int64_t slotsPerLine() const { return m_slotsPerLine; }
    /// The first slot from `slot` on that starts a cache line, or would if the target were aligned to its elements.
    [[nodiscard]] std::int64_t nextLineStart(std::int64_t slot) const {
        return slot + ((m_firstLineSlot - slot) & (m_slotsPerLine - 1));
    }
    [[nodiscard]] bool startsLine(std::int64_t slot) const { return m_elementsAligned && nextLineStart(slot) == slot; }

    /// Other threads may write the neighbouring slots meanwhile, even in the same byte. The last bytes may stay in
    /// `seam`, which should next be used for the slots that follow.
    void write(const std::byte* in, std::int64_t count, std::int64_t slot, Seam& seam, Prefetcher& ahead) const;
    /// Each thread calls this after its last write, with the seams that it used.
    void finish(std::span<Seam> seams) const;

private:
    /// @pre The slots are whole bytes.
    void encode(const std::byte* in, std::int64_t count, std::byte* out, bool streaming, Prefetcher& ahead) const;

    const MoveKernels& m_kernels;
    RunCast m_cast;
    std::byte* m_target;
    bool m_streaming;
    std::int64_t m_inWidthBytes;
    std::int64_t m_targetBits;
    std::int64_t m_slotsPerLine;
    std::int64_t m_firstLineSlot;
    bool m_elementsAligned;
};

}  // namespace layoutscope::cpu
