#include "core/view/raster.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/base/right_of_way.h"

namespace layoutscope {
namespace {

struct CellSpan {
    std::int64_t begin = 0;
    std::int64_t end = 0;
};

/// How many cells start before `px`.
std::int64_t cellsBefore(const Track& track, double px) {
    const std::int64_t cell = track.nearestCell(px);
    return track.startOf(cell) < px ? cell + 1 : cell;
}

std::vector<CellSpan> spansOfPixels(const Track& track, double viewportPx, double pixelRatio) {
    std::vector<CellSpan> spans(static_cast<std::size_t>(std::max(0.0, std::ceil(viewportPx * pixelRatio))));
    for (std::size_t pixel = 0; pixel < spans.size(); ++pixel) {
        const auto at = static_cast<double>(pixel);
        if (track.cellPx() * pixelRatio < 1) {
            spans[pixel] = {cellsBefore(track, at / pixelRatio), cellsBefore(track, (at + 1) / pixelRatio)};
        } else if (const auto cell = track.cellAt((at + 0.5) / pixelRatio)) {
            spans[pixel] = {*cell, *cell + 1};
        }
    }
    return spans;
}

/// Adds single slots to summaries, on one thread.
class Sampler {
public:
    Sampler(const RasterSource& source, bool findsCopies, SlotAccess access)
        : m_buffer(source.buffer),
          m_reader(source.buffer, access),
          m_shading(source.shading, access),
          m_findsCopies(findsCopies) {
        if (source.selection) m_selection.emplace(*source.selection, access);
    }

    /// Adds the first cell of each bin of a row to `summaries`.
    void addRow(const Grid& grid, std::int64_t row, const Bins& columns, CellSummary* summaries) {
        CellRun run{.length = 0};
        for (std::int64_t bin = 0; bin < columns.count(); ++bin) {
            if (run.length <= 0) run = grid.runAt({row, columns.beginOf(bin)});
            const std::int64_t count = columns.endOf(bin) - columns.beginOf(bin);
            if (run.slot >= 0) add(summaries[bin], firstOf(run, count));
            run.slot += count * run.strideElems;
            run.length -= count;
        }
    }

private:
    /// Of a run's first `count` cells. Bins of packed cells may all start on their blocks' scales, so there it is the
    /// first code.
    std::int64_t firstOf(const CellRun& run, std::int64_t count) {
        std::int64_t slot = run.slot;
        for (std::int64_t left = m_buffer.packed ? std::min(count, run.length) : 0;
             left > 1 && m_reader.isPadding(slot); --left)
            slot += run.strideElems;
        return slot;
    }

    void add(CellSummary& summary, std::int64_t slot) {
        double value = m_reader.valueAt(slot);
        if (m_selection && !summary.has(CellSummary::kSelected) && m_selection->contains(slot))
            summary.flags |= CellSummary::kSelected;
        if (m_reader.isPadding(slot)) {
            summary.flags |=
                m_reader.isFill(value) ? CellSummary::kPadding : CellSummary::kPadding | CellSummary::kDirtyPadding;
            return;
        }
        value = m_shading.numberAt(slot, value);
        if (std::isfinite(value)) {
            summary.low = std::min(summary.low, value);
            summary.high = std::max(summary.high, value);
        } else {
            summary.flags |= std::isnan(value) ? CellSummary::kNan
                             : value > 0       ? CellSummary::kPlusInfinity
                                               : CellSummary::kMinusInfinity;
        }
        if (m_findsCopies && m_buffer.isCopy(slot)) summary.flags |= CellSummary::kCopy;
    }

    const ShownBuffer& m_buffer;
    SlotReader m_reader;
    Shading::Reader m_shading;
    std::optional<SelectionMask::Reader> m_selection;
    bool m_findsCopies;
};

}  // namespace

Bins::Bins(std::vector<std::int64_t> edges) : m_edges(std::move(edges)) {
    if (m_edges.empty()) m_edges.push_back(0);
}

Bins Bins::inView(const Track& track, double viewportPx, double pixelRatio) {
    std::vector<std::int64_t> edges;
    for (const CellSpan& span : spansOfPixels(track, viewportPx, pixelRatio)) {
        if (span.begin == span.end) continue;
        if (edges.empty()) edges.push_back(span.begin);
        if (span.end > edges.back()) edges.push_back(span.end);
    }
    return Bins(std::move(edges));
}

Bins Bins::coarsened(std::int64_t limit) const {
    if (count() <= limit) return *this;
    std::vector<std::int64_t> edges;
    const std::int64_t step = ceilDiv(count(), limit);
    for (std::int64_t bin = 0; bin < count(); bin += step) edges.push_back(m_edges[bin]);
    edges.push_back(m_edges.back());
    return Bins(std::move(edges));
}

std::optional<std::int64_t> Bins::binOf(std::int64_t cell) const {
    if (cell < m_edges.front() || cell >= m_edges.back()) return std::nullopt;
    return std::ranges::upper_bound(m_edges, cell) - m_edges.begin() - 1;
}

std::vector<std::int64_t> cellsOfPixels(const Track& track, double viewportPx, double pixelRatio) {
    std::vector<std::int64_t> cells;
    for (const CellSpan& span : spansOfPixels(track, viewportPx, pixelRatio)) {
        cells.push_back(span.begin == span.end ? -1 : span.begin);
    }
    return cells;
}

Raster sampleCells(const RasterSource& source, const Bins& rows, const Bins& columns, const std::stop_token& stop) {
    /// With fewer cells for each sample, the pieces around the samples are worth having.
    constexpr std::int64_t kSparseCells = 64;
    const std::int64_t bins = rows.count() * columns.count();
    const std::int64_t cells = rows.cellCount() * columns.cellCount();
    const SlotAccess access =
        !source.isWhole() && cells > kSparseCells * bins ? SlotAccess::Scattered : SlotAccess::Near;
    // Waiting for a second thread can take longer than such a sample does.
    const bool isQuick = source.isWhole() && !source.shading.isPositional();
    Raster raster{.rows = rows, .columns = columns, .sampled = cells > bins};
    for (const Grid& grid : source.planes) {
        if (raster.planes.empty() || source.shading.isByValue()) raster.planes.emplace_back(bins);
        if (bins == 0) continue;
        parallelFor(rows.count(), isQuick ? rows.count() : 8, [&](std::int64_t begin, std::int64_t end) {
            Sampler sampler(source, source.marksCopies(cells), access);
            for (std::int64_t bin = begin; bin < end; ++bin) {
                if (stop.stop_requested()) throw Cancelled();
                giveWay();
                sampler.addRow(grid, rows.beginOf(bin), columns, &raster.planes.back()[bin * columns.count()]);
            }
        });
    }
    source.buffer.values->checkIntact();
    return raster;
}

}  // namespace layoutscope
