#include "core/view/raster.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/base/right_of_way.h"

namespace layoutscope {
namespace {

/// Telling a copy from an element takes the layout's slow mapping.
constexpr std::int64_t kMostCellsCheckedForCopies = std::int64_t{1} << 15;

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

/// Adds slots to summaries, on one thread.
class Pooler {
public:
    Pooler(const RasterSource& source, bool findsCopies)
        : m_layout(source.buffer.layout),
          m_reader(source.buffer),
          m_shading(source.shading),
          m_findsCopies(findsCopies),
          m_isPacked(source.buffer.packed) {
        if (source.selection) m_selection.emplace(*source.selection);
        m_needsOnlyValues = !source.selection && !findsCopies;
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
        if (m_findsCopies && m_layout.slotOf(*m_layout.indexAt(slot)) != slot) summary.flags |= CellSummary::kCopy;
    }

    /// Adds the first of a run's first `count` cells. Bins of packed cells may all start on their blocks' scales, so
    /// there it is the first code.
    void addSample(CellSummary& summary, const CellRun& run, std::int64_t count) {
        if (run.slot < 0) return;
        std::int64_t slot = run.slot;
        for (std::int64_t left = m_isPacked ? std::min(count, run.length) : 0; left > 1 && m_reader.isPadding(slot);
             --left)
            slot += run.strideElems;
        add(summary, slot);
    }

    /// Adds one row's cells in the bins [firstBin, endBin) to `summaries`, which has an entry for every bin.
    void addRow(const Grid& grid, std::int64_t row, const Bins& columns, CellSpan bins, CellSummary* summaries) {
        CellRun run{.length = 0};
        for (std::int64_t bin = bins.begin; bin < bins.end; ++bin) {
            CellSummary summary = summaries[bin];
            for (std::int64_t column = columns.beginOf(bin); column < columns.endOf(bin);) {
                if (run.length == 0) run = grid.runAt({row, column});
                const std::int64_t count = std::min(run.length, columns.endOf(bin) - column);
                if (run.slot >= 0) addRun(summary, {run.slot, run.strideElems, count});
                run.slot += count * run.strideElems;
                run.length -= count;
                column += count;
            }
            summaries[bin] = summary;
        }
    }

private:
    /// Finite elements that need nothing but their value are nearly all there is, so they stay in a tight loop.
    void addRun(CellSummary& summary, const CellRun& run) {
        for (std::int64_t i = 0, slot = run.slot; i < run.length; ++i, slot += run.strideElems) {
            double low = summary.low;
            double high = summary.high;
            for (; m_needsOnlyValues && i < run.length; ++i, slot += run.strideElems) {
                if (m_reader.isPadding(slot)) break;
                const double value = m_shading.numberAt(slot, m_reader.valueAt(slot));
                if (!std::isfinite(value)) break;
                low = std::min(low, value);
                high = std::max(high, value);
            }
            summary.low = low;
            summary.high = high;
            if (i < run.length) add(summary, slot);
        }
    }

    const Layout& m_layout;
    SlotReader m_reader;
    Shading::Reader m_shading;
    std::optional<SelectionMask::Reader> m_selection;
    bool m_findsCopies;
    bool m_isPacked;
    bool m_needsOnlyValues = false;
};

/// Where a row's neighbours lie far apart in memory, a whole row touches more pieces than a cache holds. Narrow strips,
/// each walked from top to bottom, use a piece up before it is dropped.
std::int64_t binsPerStrip(const Grid& grid, const Bins& columns) {
    constexpr std::int64_t kFarApartElems = 256;
    constexpr std::int64_t kStripCells = 128;
    if (grid.runAt({}).strideElems < kFarApartElems) return columns.count();
    return std::max<std::int64_t>(1, kStripCells * columns.count() / columns.cellCount());
}

Raster makeRaster(const RasterSource& source, const Bins& rows, const Bins& columns, bool sample,
                  const std::stop_token& stop) {
    const bool summaries = rows.cellCount() > rows.count() || columns.cellCount() > columns.count();
    Raster raster{.rows = rows, .columns = columns, .sampled = sample && summaries};
    const bool findsCopies =
        source.buffer.hasCopies() && rows.cellCount() * columns.cellCount() <= kMostCellsCheckedForCopies;
    // Waiting for a second thread can take longer than such a sample does.
    const bool isQuick = sample && source.isWhole() && !source.shading.isPositional();
    const std::int64_t rowsPerTask = isQuick ? rows.count() : 8;
    for (const Grid& grid : source.planes) {
        if (raster.planes.empty() || source.shading.isByValue())
            raster.planes.emplace_back(rows.count() * columns.count());
        std::vector<CellSummary>& plane = raster.planes.back();
        if (plane.empty()) continue;
        const std::int64_t stripBins = binsPerStrip(grid, columns);
        for (std::int64_t firstBin = 0; firstBin < columns.count(); firstBin += stripBins) {
            const CellSpan strip{firstBin, std::min(firstBin + stripBins, columns.count())};
            parallelFor(rows.count(), rowsPerTask, [&](std::int64_t begin, std::int64_t end) {
                Pooler pooler(source, findsCopies);
                for (std::int64_t rowBin = begin; rowBin < end; ++rowBin) {
                    CellSummary* const line = &plane[rowBin * columns.count()];
                    const std::int64_t endRow = raster.sampled ? rows.beginOf(rowBin) + 1 : rows.endOf(rowBin);
                    for (std::int64_t row = rows.beginOf(rowBin); row < endRow; ++row) {
                        if (stop.stop_requested()) throw Cancelled();
                        giveWay();
                        if (!raster.sampled) {
                            pooler.addRow(grid, row, columns, strip, line);
                            continue;
                        }
                        for (std::int64_t bin = strip.begin; bin < strip.end; ++bin) {
                            const std::int64_t first = columns.beginOf(bin);
                            pooler.addSample(line[bin], grid.runAt({row, first}), columns.endOf(bin) - first);
                        }
                    }
                }
            });
        }
    }
    return raster;
}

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

Raster poolCells(const RasterSource& source, const Bins& rows, const Bins& columns, const std::stop_token& stop) {
    return makeRaster(source, rows, columns, source.shading.hasNoOutliers(), stop);
}

Raster sampleCells(const RasterSource& source, const Bins& rows, const Bins& columns, const std::stop_token& stop) {
    return makeRaster(source, rows, columns, true, stop);
}

}  // namespace layoutscope
