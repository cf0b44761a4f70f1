#include "core/convert/cuda/resident_source.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace layoutscope::gpu {
namespace {

/// That of the card's own allocations, so that dense rows start on its cache lines.
constexpr std::int64_t kAlignmentBytes = 256;

std::int64_t leadBytesOf(const StoredArray& array) {
    const auto footprint = array.footprint();
    return footprint.empty() ? 0 : array.data() - footprint.data();
}

}  // namespace

std::int64_t ResidentSource::sizeBytesFor(const StoredArray& array) {
    const std::int64_t lead = leadBytesOf(array);
    const std::int64_t rest = std::max<std::int64_t>(std::ssize(array.footprint()) - lead, 1);
    return roundUp(lead, kAlignmentBytes) + roundUp(rest, kVectorBytes);
}

ResidentSource::ResidentSource(const StoredArray& array, Allocation memory, std::int64_t pageBytes)
    : m_storage(array.storage),
      m_footprint(array.footprint()),
      m_leadBytes(leadBytesOf(array)),
      m_dataAt(roundUp(m_leadBytes, kAlignmentBytes)),
      m_memory(std::move(memory)),
      m_pageBytes(pageBytes),
      m_pageIsSent(ceilDiv(std::ssize(m_footprint), pageBytes)) {}

bool ResidentSource::holds(const StoredArray& array) const {
    const auto footprint = array.footprint();
    return m_storage.lock() == array.storage && footprint.data() == m_footprint.data() &&
           footprint.size() == m_footprint.size() && leadBytesOf(array) == m_leadBytes;
}

void ResidentSource::require(const StoredArray& array, Interval elements, Staging& staging) {
    if (elements.empty()) return;
    const int pitchBits = array.coding().pitchBits;
    const std::int64_t firstByte = m_leadBytes + floorDiv(elements.lowest * pitchBits, 8);
    const std::int64_t endByte = m_leadBytes + ceilDiv((elements.highest + 1) * pitchBits, 8);
    const std::int64_t endPage = std::min(ceilDiv(endByte, m_pageBytes), std::ssize(m_pageIsSent));
    for (std::int64_t page = std::max<std::int64_t>(firstByte, 0) / m_pageBytes; page < endPage; ++page) {
        if (m_pageIsSent[page]) continue;
        const std::int64_t begin = page * m_pageBytes;
        const auto bytes = m_footprint.subspan(begin, std::min(m_pageBytes, std::ssize(m_footprint) - begin));
        staging.upload(m_memory.get() + m_dataAt - m_leadBytes + begin, bytes);
        m_pageIsSent[page] = true;
        m_sentBytes += std::ssize(bytes);
    }
}

}  // namespace layoutscope::gpu
