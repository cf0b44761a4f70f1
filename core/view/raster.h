#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <vector>

#include "core/view/cell_summary.h"
#include "core/view/projection.h"
#include "core/view/selection.h"
#include "core/view/shading.h"

namespace layoutscope {

/// Consecutive rows or columns of a grid, in groups that are drawn as one.
class Bins {
public:
    /// Bin i is [edges[i], edges[i + 1]).
    explicit Bins(std::vector<std::int64_t> edges);
    /// What is in view: a bin for each cell, or for each device pixel where cells are smaller than that.
    [[nodiscard]] static Bins inView(const Track& track, double viewportPx, double pixelRatio);
    /// Neighbours joined until there are at most `limit`.
    [[nodiscard]] Bins coarsened(std::int64_t limit) const;

    [[nodiscard]] std::int64_t count() const { return std::ssize(m_edges) - 1; }
    [[nodiscard]] std::int64_t cellCount() const { return m_edges.back() - m_edges.front(); }
    [[nodiscard]] std::int64_t beginOf(std::int64_t bin) const { return m_edges[bin]; }
    [[nodiscard]] std::int64_t endOf(std::int64_t bin) const { return m_edges[bin + 1]; }
    [[nodiscard]] std::optional<std::int64_t> binOf(std::int64_t cell) const;

    friend bool operator==(const Bins&, const Bins&) = default;

private:
    std::vector<std::int64_t> m_edges;
};

/// The first cell that each device pixel of a viewport shows; -1 in a gap.
[[nodiscard]] std::vector<std::int64_t> cellsOfPixels(const Track& track, double viewportPx, double pixelRatio);

/// Everything that decides what the cells of a pane hold.
struct RasterSource {
    ShownBuffer buffer;
    std::vector<Grid> planes;  ///< One, or the red, green and blue ones. Unless values are shown, they pool as one.
    std::optional<SelectionMask> selection;
    Shading shading;

    /// Whether reading values never has to convert.
    [[nodiscard]] bool isWhole() const { return buffer.values->isWhole() && shading.isWhole(); }
    /// Telling a copy from an element takes the layout's slow mapping, so it is done only among few cells.
    [[nodiscard]] bool marksCopies(std::int64_t cellsInView) const {
        return buffer.hasCopies() && cellsInView <= std::int64_t{1} << 15;
    }
};

/// Part of a grid, pooled. It is in cells, not pixels, so it stays true while the view pans and zooms.
struct Raster {
    Bins rows;
    Bins columns;
    std::vector<std::vector<CellSummary>> planes;  ///< Row-major.
    bool sampled = false;                          ///< Some cells were not looked at.

    [[nodiscard]] const CellSummary& at(std::int64_t rowBin, std::int64_t columnBin, std::size_t plane = 0) const {
        return planes[plane][rowBin * columns.count() + columnBin];
    }
};

/// Looks at every cell of every bin, unless the shading has no outliers, on all cores. Throws Cancelled, or an Error if
/// the buffer cannot be read.
[[nodiscard]] Raster poolCells(const RasterSource& source, const Bins& rows, const Bins& columns,
                               const std::stop_token& stop = {});
/// Looks at the first cell of each bin.
[[nodiscard]] Raster sampleCells(const RasterSource& source, const Bins& rows, const Bins& columns,
                                 const std::stop_token& stop = {});

}  // namespace layoutscope
