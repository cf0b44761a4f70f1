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

void RunWriter::write(const std::byte* in, std::int64_t count, std::int64_t slot, Seam& seam, Prefetcher& ahead) const {
    if (m_targetBits == 4 && slot % 2 != 0) {
        storeNibble(*in++, at(slot++), true);
        --count;
    }
    if (m_targetBits == 4 && count % 2 != 0) {
        --count;
        storeNibble(in[count], at(slot + count), false);
    }
    if (!m_streaming || count < m_slotsPerLine) {
        encode(in, count, at(slot), false, ahead);
    } else if (onlyCopies()) {
        m_kernels.streamRun(in, count * m_inWidthBytes, at(slot), seam, ahead);
    } else if ((m_targetBits == 4 || m_cast.streams()) && startsLine(slot) && startsLine(slot + count)) {
        encode(in, count, at(slot), true, ahead);
    } else {
        alignas(kLineBytes) std::byte chunk[kChunkLines * kLineBytes];
        for (std::int64_t begin = 0, size = 0; begin < count; begin += size) {
            // The last piece is never less than a line, which could not be streamed.
            size = count - begin <= kChunkLines * m_slotsPerLine ? count - begin : (kChunkLines - 1) * m_slotsPerLine;
            encode(in + begin * m_inWidthBytes, size, chunk, false, ahead);
            m_kernels.streamRun(chunk, size * m_targetBits / 8, at(slot + begin), seam, ahead);
        }
    }
}

void RunWriter::encode(const std::byte* in, std::int64_t count, std::byte* out, bool streaming,
                       Prefetcher& ahead) const {
    if (m_targetBits == 4) {  // The loader has done the cast.
        m_kernels.packNibbles(in, count / 2, out, streaming, ahead);
    } else {
        m_cast.run(in, count, out, streaming, ahead);
    }
}

void RunWriter::finish(std::span<Seam> seams) const {
    if (!m_streaming) return;
    for (Seam& seam : seams) seam.close();
    m_kernels.finishStreaming();
}

}  // namespace layoutscope::cpu
