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

RowFinder::RowFinder(const Nest& nest, const Tile& tile, const RowFormat& format)
    : m_nest(nest), m_tile(tile), m_format(format), m_source{.start = nest.sourceStart} {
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

const TileRows& RowFinder::find(const Index& corner) {
    m_state.clear();
    for (std::size_t at = 0; at < m_bounds.size(); ++at) {
        const Bound& bound = m_nest.bounds[at];
        const std::int64_t base = bound.position.at(corner);
        const std::int64_t least = base + m_bounds[at].least;
        const std::int64_t most = base + m_bounds[at].most;
        if (most < 0 || least >= bound.limit) {
            m_state.push_back(kNeverHolds);
        } else {
            m_state.push_back(least >= 0 && most < bound.limit ? kAlwaysHolds : base);
        }
    }
    for (const OffsetTable& table : m_nest.tables) m_state.push_back(table.entry.at(corner));
    auto kept =
        std::ranges::find_if(m_kept, [&](const Kept& one) { return one.lastUse > 0 && one.madeFor == m_state; });
    if (kept == m_kept.end()) {
        kept = std::ranges::min_element(m_kept, {}, &Kept::lastUse);
        kept->madeFor = m_state;
        listRows();
        listStretches(kept->rows);
        listLines(kept->rows);
    }
    kept->lastUse = ++m_uses;
    return kept->rows;
}

void RowFinder::listRows() {
    m_rows.resize(m_rowOffsets.size());
    const bool allPadding = std::ranges::count(m_state, kNeverHolds) > 0;
    const auto length = static_cast<std::int32_t>(m_tile.rowElems);
    for (std::size_t row = 0; row < m_rows.size(); ++row) m_rows[row] = {m_rowOffsets[row], 0, allPadding ? 0 : length};
    for (std::size_t at = 0; at < m_bounds.size() && !allPadding; ++at) {
        if (m_state[at] != kAlwaysHolds) clip(m_bounds[at], m_state[at], m_nest.bounds[at].limit);
    }
    for (std::size_t at = 0; at < m_tableEntries.size() && !allPadding; ++at) {
        const std::int64_t* offsets = m_nest.tables[at].offsets->data() + m_state[m_bounds.size() + at];
        const std::int64_t* entries = m_tableEntries[at].data();
        for (std::size_t row = 0; row < m_rows.size(); ++row) {
            const std::int64_t offset = offsets[entries[row]];
            if (offset == OffsetTable::kPadding) {
                m_rows[row] = {};
            } else {
                m_rows[row].offsetElems += offset;
            }
        }
    }
}

void RowFinder::clip(const TileBound& bound, std::int64_t base, std::int64_t limit) {
    const std::int64_t stride = std::abs(bound.step);
    const std::int64_t stepCount = m_tile.rowElems / bound.columnsPerStep;
    for (std::size_t at = 0; at < m_rows.size(); ++at) {
        // A falling position is a rising one seen from the other end of the range.
        const std::int64_t position = bound.step < 0 ? limit - 1 - base - bound.atRow[at] : base + bound.atRow[at];
        std::int64_t first = -position;
        std::int64_t end = limit - position;
        if (stride > 1) {
            first = ceilDiv(first, stride);
            end = ceilDiv(end, stride);
        }
        Row& row = m_rows[at];
        row.first =
            std::max<std::int32_t>(row.first, std::clamp<std::int64_t>(first, 0, stepCount) * bound.columnsPerStep);
        row.end = std::min<std::int32_t>(row.end, std::clamp<std::int64_t>(end, 0, stepCount) * bound.columnsPerStep);
        if (row.first >= row.end) row = {};
    }
}

void RowFinder::listStretches(TileRows& found) const {
    std::vector<Stretch>& stretches = found.stretches;
    stretches.clear();
    found.padded = false;
    found.longestElems = 0;
    found.reachElems = 0;
    Stretch open;
    const auto close = [&] {
        found.padded = found.padded || (open.isPadding() && open.count > 0);
        if (!open.isPadding()) found.reachElems = std::max(found.reachElems, open.offsetElems + open.count);
        while (open.count > 0) {
            Stretch& piece = stretches.emplace_back(open);
            if (open.count > m_format.pieceElems * 3 / 2) piece.count = static_cast<std::int32_t>(m_format.pieceElems);
            found.longestElems = std::max<std::int64_t>(found.longestElems, piece.count);
            if (!open.isPadding()) open.offsetElems += piece.count;
            open.at += piece.count;
            open.count -= piece.count;
        }
    };
    const auto add = [&](const Stretch& next) {
        if (next.count == 0) return;
        if (next.at == open.at + open.count &&
            next.offsetElems == open.offsetElems + (open.isPadding() ? 0 : open.count)) {
            open.count += next.count;
        } else {
            close();
            open = next;
        }
    };
    const auto length = static_cast<std::int32_t>(m_tile.rowElems);
    std::int32_t at = 0;
    for (const Row& row : m_rows) {
        add({Stretch::kPadding, at, row.first});
        add({row.offsetElems + row.first, at + row.first, row.end - row.first});
        add({Stretch::kPadding, at + row.end, length - row.end});
        at += static_cast<std::int32_t>(m_format.pitchElems);
    }
    close();
}

void RowFinder::listLines(TileRows& found) const {
    found.lineBytes.clear();
    const std::int64_t phase = m_format.phaseBytes.value_or(0);
    const auto lineOf = [&](std::int64_t bit) { return ((bit >> 3) + phase) >> 6; };
    std::int64_t latest = std::numeric_limits<std::int64_t>::min();
    const auto list = [&](std::int64_t offsetElems, std::int64_t count) {
        const std::int64_t firstBit = offsetElems * m_format.sourcePitchBits;
        const std::int64_t bits = count * m_format.sourcePitchBits;
        // If the phase varies, a long row ends half a line further on, on average.
        const bool overhangs = !m_format.phaseBytes && bits > 8 * kLineBytes;
        const std::int64_t last = lineOf(firstBit + bits + (overhangs ? 4 * kLineBytes : -1));
        for (std::int64_t line = lineOf(firstBit); line <= last; ++line) {
            if (line != latest) found.lineBytes.push_back((latest = line) * kLineBytes - phase);
        }
    };
    for (const Stretch& stretch : found.stretches) {
        if (stretch.isPadding()) continue;
        list(stretch.offsetElems, stretch.count);
        if (m_format.partnerElems != 0) list(stretch.offsetElems + m_format.partnerElems, stretch.count);
    }
    if (m_format.parts == 1) return;
    const std::vector<std::int64_t> inOrder = found.lineBytes;
    const std::int64_t partLines = ceilDiv(std::ssize(inOrder), m_format.parts);
    auto next = found.lineBytes.begin();
    for (std::int64_t first = 0; first < partLines; ++first) {
        for (std::int64_t line = first; line < std::ssize(inOrder); line += partLines) *next++ = inOrder[line];
    }
}

}  // namespace layoutscope::cpu
