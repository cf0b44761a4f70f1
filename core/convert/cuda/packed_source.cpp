#include "core/convert/cuda/packed_source.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/convert/cuda/launch.h"
#include "core/convert/cuda/nest_geometry.h"

namespace layoutscope::gpu {
namespace {

/// A gap this small is cheaper to send than to skip.
constexpr std::int64_t kSmallGapBytes = 64;

}  // namespace

PackedSource::PackedSource(const StoredArray& array, const Nest& nest) : m_footprint(array.footprint()), m_nest(nest) {
    const std::int64_t pitchBits = array.coding().pitchBits;

    // A row starts as what the tables reach, and takes in each loop that leaves no gap or steps by half a byte.
    for (Loop& loop : m_nest.loops) loop.sourceStride = 0;
    Interval row = sourceSpan(m_nest);
    if (row.empty()) row = {0, 0};
    std::vector<std::size_t> rowLoops;
    for (const std::size_t l : loopsInSourceOrder(nest)) {
        const Loop& loop = nest.loops[l];
        const std::int64_t gapBits = (std::abs(loop.sourceStride) - row.size()) * pitchBits;
        if (gapBits > kSmallGapBytes * 8 && loop.sourceStride * pitchBits % 8 == 0) {
            rowLoops.push_back(l);
            continue;
        }
        m_nest.loops[l].sourceStride = loop.sourceStride;
        (loop.sourceStride < 0 ? row.lowest : row.highest) += loop.sourceStride * (loop.extent - 1);
    }

    const std::int64_t firstByte = floorDiv(row.lowest * pitchBits, 8);
    m_firstRowAt = array.data() - m_footprint.data() + firstByte;
    m_rowBytes = roundUp(ceilDiv((row.highest + 1) * pitchBits, 8) - firstByte, kVectorBytes);
    m_nest.sourceStart -= firstByte * 8 / pitchBits;
    for (const std::size_t l : rowLoops) {
        m_rowLoops.push_back({nest.loops[l].extent, nest.loops[l].sourceStride * pitchBits / 8});
        m_nest.loops[l].sourceStride = sizeBytes() * 8 / pitchBits;
        m_rowCount *= nest.loops[l].extent;
    }
}

void PackedSource::readRow(std::span<std::byte> out, std::int64_t row, std::int64_t offsetBytes) const {
    std::int64_t at = m_firstRowAt + offsetBytes;
    for (const RowLoop& loop : m_rowLoops) {
        at += row % loop.extent * loop.strideBytes;
        row /= loop.extent;
    }
    const std::int64_t begin = std::max<std::int64_t>(at, 0);
    const std::int64_t end = std::min(at + std::ssize(out), std::ssize(m_footprint));
    if (end - begin < std::ssize(out)) std::ranges::fill(out, std::byte{});
    if (begin < end) std::ranges::copy(m_footprint.subspan(begin, end - begin), out.begin() + (begin - at));
}

void PackedSource::read(std::span<std::byte> out, std::int64_t offsetBytes) const {
    constexpr std::int64_t kGrainBytes = std::int64_t{512} << 10;
    parallelFor(std::ssize(out), kGrainBytes, [&](std::int64_t begin, std::int64_t end) {
        while (begin < end) {
            const std::int64_t inRow = (offsetBytes + begin) % m_rowBytes;
            const std::int64_t count = std::min(end - begin, m_rowBytes - inRow);
            readRow(out.subspan(begin, count), (offsetBytes + begin) / m_rowBytes, inRow);
            begin += count;
        }
    });
}

}  // namespace layoutscope::gpu
