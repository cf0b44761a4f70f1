#include "core/convert/cpu/row_finder.h"

#include <algorithm>
#include <limits>

#include "core/base/arithmetic.h"

namespace layoutscope::cpu {
namespace {

// States of a bound that do not depend on where exactly the tile lies.
constexpr std::int64_t kAlwaysHolds = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kNeverHolds = std::numeric_limits<std::int64_t>::min();

}  // namespace

RowFinder::RowFinder(const Nest& nest, const Tile& tile, int sourcePitchBits)
    : m_nest(nest), m_tile(tile), m_sourcePitchBits(sourcePitchBits), m_source{.start = nest.sourceStart} {
    for (const Loop& loop : nest.loops) m_source.steps.push_back(loop.sourceStride);
    m_rowOffsets = atRowStarts(m_source.steps);
    for (const OffsetTable& table : nest.tables) m_tableEntries.push_back(atRowStarts(table.entry.steps));
    for (const Bound& bound : nest.bounds) {
        const std::vector<std::int64_t>& steps = bound.position.steps;
        TileBound& local = m_bounds.emplace_back(TileBound{.atRow = atRowStarts(steps)});
        for (const std::size_t loop : tile.alongRow) {
            local.step = m_source.steps[loop] < 0 ? -steps[loop] : steps[loop];
            if (local.step != 0) break;
            local.columnsPerStep *= tile.extents[loop];
        }
        for (std::size_t loop = 0; loop < steps.size(); ++loop) {
            (steps[loop] < 0 ? local.least : local.most) += steps[loop] * (tile.extents[loop] - 1);
        }
    }
}

std::vector<std::int64_t> RowFinder::atRowStarts(const std::vector<std::int64_t>& steps) const {
    std::vector<std::int64_t> values = offsetsOver(m_tile.acrossRows, m_tile.extents, steps);
    for (const std::size_t loop : m_tile.alongRow) {
        if (m_source.steps[loop] > 0) continue;
        for (std::int64_t& value : values) value += steps[loop] * (m_tile.extents[loop] - 1);
    }
    return values;
}

void RowFinder::find(const Index& corner, TileRows& found) const {
    found.baseElems = m_source.at(corner);
    found.wanted.clear();
    for (std::size_t at = 0; at < m_bounds.size(); ++at) {
        const Bound& bound = m_nest.bounds[at];
        const std::int64_t base = bound.position.at(corner);
        const std::int64_t least = base + m_bounds[at].least;
        const std::int64_t most = base + m_bounds[at].most;
        if (most < 0 || least >= bound.limit) {
            found.wanted.push_back(kNeverHolds);
        } else {
            found.wanted.push_back(least >= 0 && most < bound.limit ? kAlwaysHolds : base);
        }
    }
    for (const OffsetTable& table : m_nest.tables) found.wanted.push_back(table.entry.at(corner));
    if (!found.rows.empty() && found.wanted == found.madeFor) return;
    found.madeFor = found.wanted;

    std::vector<Row>& rows = found.rows;
    rows.resize(m_rowOffsets.size());
    const bool allPadding = std::ranges::count(found.wanted, kNeverHolds) > 0;
    const auto length = static_cast<std::int32_t>(m_tile.rowElems);
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row] = {m_rowOffsets[row], 0, allPadding ? 0 : length};
    for (std::size_t at = 0; at < m_bounds.size() && !allPadding; ++at) {
        if (found.wanted[at] != kAlwaysHolds) clip(m_bounds[at], found.wanted[at], m_nest.bounds[at].limit, rows);
    }
    for (std::size_t at = 0; at < m_tableEntries.size() && !allPadding; ++at) {
        const std::int64_t* offsets = m_nest.tables[at].offsets->data() + found.wanted[m_bounds.size() + at];
        const std::int64_t* entries = m_tableEntries[at].data();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            const std::int64_t offset = offsets[entries[row]];
            if (offset == OffsetTable::kPadding) {
                rows[row] = {};
            } else {
                rows[row].offsetElems += offset;
            }
        }
    }
    listLines(found);
}

void RowFinder::clip(const TileBound& bound, std::int64_t base, std::int64_t limit, std::vector<Row>& rows) const {
    const std::int64_t stride = std::abs(bound.step);
    const std::int64_t stepCount = m_tile.rowElems / bound.columnsPerStep;
    for (std::size_t at = 0; at < rows.size(); ++at) {
        // A falling position is a rising one seen from the other end of the range.
        const std::int64_t position = bound.step < 0 ? limit - 1 - base - bound.atRow[at] : base + bound.atRow[at];
        std::int64_t first = -position;
        std::int64_t end = limit - position;
        if (stride > 1) {
            first = ceilDiv(first, stride);
            end = ceilDiv(end, stride);
        }
        Row& row = rows[at];
        row.first =
            std::max<std::int32_t>(row.first, std::clamp<std::int64_t>(first, 0, stepCount) * bound.columnsPerStep);
        row.end = std::min<std::int32_t>(row.end, std::clamp<std::int64_t>(end, 0, stepCount) * bound.columnsPerStep);
        if (row.first >= row.end) row = {};
    }
}

void RowFinder::listLines(TileRows& found) const {
    found.padded = false;
    found.lineBytes.clear();
    std::int64_t latest = std::numeric_limits<std::int64_t>::min() / 2;
    for (const Row& row : found.rows) {
        found.padded = found.padded || row.end - row.first < m_tile.rowElems;
        if (row.end == 0) continue;
        const std::int64_t last = ((row.offsetElems + row.end) * m_sourcePitchBits - 1) >> 3;
        std::int64_t byte = (row.offsetElems + row.first) * m_sourcePitchBits >> 3;
        if (byte >= latest && byte < latest + kLineBytes) byte = latest + kLineBytes;
        for (; byte <= last; byte += kLineBytes) found.lineBytes.push_back(latest = byte);
        // A long row rarely starts on a line, and then it ends in one more.
        if (row.end - row.first > kLineBytes) found.lineBytes.push_back(last);
    }
}

}  // namespace layoutscope::cpu
