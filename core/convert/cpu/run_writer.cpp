#include "core/convert/cpu/run_writer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/base/arithmetic.h"

namespace layoutscope::cpu {
namespace {

/// What cannot be streamed as it is made waits in a buffer of this many lines.
constexpr std::int64_t kChunkLines = 32;

std::int64_t bitsToLineEnd(const std::byte* address) {
    return 8 * static_cast<std::int64_t>((0 - reinterpret_cast<std::uintptr_t>(address)) % kLineBytes);
}

void storeNibble(std::byte value, std::byte* address, bool high) {
    const std::atomic_ref shared(*reinterpret_cast<unsigned char*>(address));
    const int shift = high ? 4 : 0;
    // Only this thread changes this nibble, so flipping the bits that differ is safe.
    const unsigned differing = (shared.load(std::memory_order_relaxed) >> shift ^ static_cast<unsigned>(value)) & 15U;
    shared.fetch_xor(static_cast<unsigned char>(differing << shift), std::memory_order_relaxed);
}

}  // namespace

RunWriter::RunWriter(const ScalarCast& cast, std::byte* target, bool streaming)
    : m_kernels(moveKernels()),
      m_cast(cast),
      m_target(target),
      m_streaming(streaming),
      m_inWidthBytes(ceilDiv(cast.from.bits, 8)),
      m_targetBits(cast.to.bits),
      m_slotsPerLine(8 * kLineBytes / m_targetBits),
      m_firstLineSlot(bitsToLineEnd(target) / m_targetBits),
      m_elementsAligned(bitsToLineEnd(target) % m_targetBits == 0) {}

void RunWriter::write(const std::byte* in, std::int64_t count, std::int64_t slot) const {
    const std::int64_t widthBytes = m_targetBits / 8;
    const bool streams = m_streaming && count >= m_slotsPerLine;
    if (m_targetBits == 4) {
        writeNibbles(in, count, slot);
    } else if (!streams) {
        m_cast.run(in, count, at(slot));
    } else if (m_cast.copies()) {
        m_kernels.streamBytes(in, count * widthBytes, at(slot));
    } else if (m_cast.streams() && startsLine(slot) && startsLine(slot + count)) {
        m_cast.run(in, count, at(slot), true);
    } else {
        alignas(kLineBytes) std::byte chunk[kChunkLines * kLineBytes];
        for (std::int64_t begin = 0, end = 0; begin < count; begin = end) {
            end = std::min(count, nextLineStart(slot + begin + (kChunkLines - 1) * m_slotsPerLine) - slot);
            m_cast.run(in + begin * m_inWidthBytes, end - begin, chunk);
            m_kernels.streamBytes(chunk, (end - begin) * widthBytes, at(slot + begin));
        }
    }
}

/// @pre The cast is a copy.
void RunWriter::writeNibbles(const std::byte* in, std::int64_t count, std::int64_t slot) const {
    const std::int64_t first = slot % 2;
    const std::int64_t last = count - (slot + count) % 2;
    if (first > 0) storeNibble(in[0], at(slot), true);
    if (last < count) storeNibble(in[last], at(slot + last), false);
    alignas(kLineBytes) std::byte chunk[kChunkLines * kLineBytes];
    for (std::int64_t begin = first, end = 0; begin < last; begin = end) {
        end = std::min(last, nextLineStart(slot + begin + (kChunkLines - 1) * m_slotsPerLine) - slot);
        m_kernels.packNibbles(in + begin, (end - begin) / 2, m_streaming ? chunk : at(slot + begin));
        if (m_streaming) m_kernels.streamBytes(chunk, (end - begin) / 2, at(slot + begin));
    }
}

void RunWriter::finish() const {
    if (m_streaming) m_kernels.finishStreaming();
}

}  // namespace layoutscope::cpu
