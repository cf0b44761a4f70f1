#include "core/convert/cpu/row_loader.h"

#include <algorithm>
#include <cstring>

#include "core/base/arithmetic.h"
#include "core/convert/cpu/tuning.h"

namespace layoutscope::cpu {
namespace {

template <typename Word>
void swapBytes(std::byte* data, std::int64_t count) {
    for (std::int64_t at = 0; at < count; ++at) {
        Word word = 0;
        std::memcpy(&word, data + at * sizeof word, sizeof word);
        word = static_cast<Word>(__builtin_bswap64(word) >> (64 - 8 * sizeof word));
        std::memcpy(data + at * sizeof word, &word, sizeof word);
    }
}

}  // namespace

RowLoader::RowLoader(const StoredArray& source, const ScalarCast& cast, std::uint64_t fillBits,
                     std::int64_t partnerElems)
    : m_kernels(moveKernels()),
      m_cast(cast),
      m_coding(source.coding()),
      m_source(source.data()),
      m_sourceEnd(std::to_address(source.storage->bytes().end())),
      m_sourceWidthBytes(unpackedBytesOf(source.dtype)),
      m_widthBytes(ceilDiv(cast.to.bits, 8)),
      m_fillWord(fillBits * (lowBits(64) / lowBits(8 * static_cast<int>(m_widthBytes)))),
      m_partnerElems(partnerElems) {}

std::int64_t RowLoader::scratchBytes(std::int64_t bufferBytes) const {
    return bufferBytes / m_widthBytes * m_sourceWidthBytes + kSlackBytes;
}

void RowLoader::load(const Request& request, std::byte* scratch, std::byte* buffer, Prefetcher& ahead) const {
    const std::span<const Stretch> stretches = request.stretches;
    const std::int64_t count = stretches.back().at + stretches.back().count - stretches.front().at;
    std::byte* const out = buffer + stretches.front().at * m_widthBytes;
    if (m_cast.copies() && (isNative() || m_coding.pitchBits == 4)) {
        gatherRaw(request, out, ahead);
        if (isNative()) return;
    } else if (isNative() && count >= std::ssize(stretches) * kLongStretchElems) {
        for (const Stretch& stretch : stretches) {
            if (stretch.isPadding()) continue;
            m_cast.run(m_source + (request.baseElems + stretch.offsetElems) * m_sourceWidthBytes, stretch.count,
                       buffer + stretch.at * m_widthBytes, false, ahead);
        }
    } else {
        gatherRaw(request, scratch, ahead);
        if (m_coding.bigEndian && m_sourceWidthBytes == 2) swapBytes<std::uint16_t>(scratch, count);
        if (m_coding.bigEndian && m_sourceWidthBytes == 4) swapBytes<std::uint32_t>(scratch, count);
        if (m_coding.bigEndian && m_sourceWidthBytes == 8) swapBytes<std::uint64_t>(scratch, count);
        m_cast.run(scratch, count, out, false, ahead);
    }
    if (!request.rows.padded) return;
    for (const Stretch& stretch : stretches) {
        if (stretch.isPadding())
            m_kernels.fill(m_fillWord, stretch.count * m_widthBytes, buffer + stretch.at * m_widthBytes);
    }
}

void RowLoader::gatherRaw(const Request& request, std::byte* out, Prefetcher& ahead) const {
    if (m_coding.pitchBits == 4) {
        for (const Stretch& stretch : request.stretches) {
            if (stretch.isPadding()) continue;
            const std::int64_t first = request.baseElems + stretch.offsetElems;
            std::byte* to = out + (stretch.at - request.stretches.front().at);
            if (m_partnerElems == 0) {
                m_kernels.unpackNibbles(m_source, first, stretch.count, to, ahead);
            } else {
                m_kernels.pairNibbles(m_source, first, m_partnerElems, stretch.count, to, ahead);
            }
        }
        return;
    }
    const bool mayReadSlack = holds(request.baseElems + request.rows.reachElems, kSlackBytes);
    m_kernels.copyStretches(
        {m_source, request.baseElems, m_sourceWidthBytes, request.rows.longestElems, mayReadSlack, m_fillWord},
        request.stretches, out, ahead);
}

}  // namespace layoutscope::cpu
