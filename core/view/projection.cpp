#include "core/view/projection.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace layoutscope {
namespace {

constexpr double kLargestFittingCellPx = 56;

/// Cells are square, except that a thin grid is stretched until it is this thick.
double stretched(double cellPx, std::int64_t cellCount, double thinnestPx) {
    return std::max(cellPx, std::min(thinnestPx / static_cast<double>(cellCount), 12.0));
}

/// Any grid must be thick enough to see. A long matrix with more cells than pixels takes most of the room across it,
/// and still looks long. No usual photograph is as long as that.
double thinnestPxOf(const Grid& grid, std::int64_t cellsAcross, double acrossPx, std::int64_t cellsAlong,
                    double alongPx) {
    constexpr double kThinnestPx = 48;
    constexpr double kLeastLengthRatio = 2.5;
    constexpr double kMostShareOfLength = 0.75;
    const auto along = static_cast<double>(cellsAlong);
    const bool isLong =
        grid.tiles().count == 1 && along > alongPx && along >= kLeastLengthRatio * static_cast<double>(cellsAcross);
    return std::max(kThinnestPx, isLong ? std::min(std::floor(acrossPx) - 1, kMostShareOfLength * alongPx) : 0);
}

double gapBetween(double blockPx, double share, double widestPx) {
    return blockPx < 8 ? 0 : std::round(std::clamp(blockPx * share, 1.0, widestPx));
}

/// The scroll at which `after` has under `px` what `before` has there. `after` is scrolled by `scrollPx` now.
double scrollKeeping(const Track& before, const Track& after, double px, double scrollPx) {
    const std::int64_t cell = before.nearestCell(px);
    const double within = std::clamp((px - before.startOf(cell)) / before.cellPx(), 0.0, 1.0);
    return scrollPx + after.startOf(cell) + within * after.cellPx() - px;
}

double scrollToReveal(const Track& track, std::int64_t cell, double viewportPx) {
    if (track.startOf(cell) >= 0 && track.endOf(cell) <= viewportPx) return 0;
    return track.startOf(cell) + track.cellPx() / 2 - viewportPx / 2;
}

}  // namespace

Track::Track(const Shape& extents, double cellPx) : m_cellPx(cellPx), m_lengthPx(cellPx) {
    for (std::size_t i = extents.size(); i-- > 0;) {
        repeat(extents[i], m_levels.empty() ? 0 : gapBetween(m_lengthPx, 0.06, 5));
    }
}

void Track::repeat(std::int64_t count, double gapPx) {
    m_levels.insert(m_levels.begin(), {count, m_cellCount, m_lengthPx + gapPx});
    m_lengthPx = static_cast<double>(count) * (m_lengthPx + gapPx) - gapPx;
    m_cellCount *= count;
}

double Track::place(double viewportPx, double scrollPx, double leadPx) {
    const double sparePx = viewportPx - m_lengthPx - leadPx;
    scrollPx = std::clamp(scrollPx, 0.0, std::max(0.0, -sparePx));
    m_originPx = leadPx + (sparePx > 0 ? std::floor(sparePx / 2) : -scrollPx);
    return scrollPx;
}

double Track::startOf(std::int64_t cell) const {
    double px = m_originPx;
    for (const Level& level : m_levels) {
        const std::int64_t block = cell / level.cellsEach;
        px += static_cast<double>(block) * level.pitchPx;
        cell %= level.cellsEach;
    }
    return px;
}

std::int64_t Track::nearestCell(double px) const {
    px -= m_originPx;
    std::int64_t cell = 0;
    for (const Level& level : m_levels) {
        const double block = std::clamp(std::floor(px / level.pitchPx), 0.0, static_cast<double>(level.count - 1));
        cell += static_cast<std::int64_t>(block) * level.cellsEach;
        px -= block * level.pitchPx;
    }
    return cell;
}

std::optional<std::int64_t> Track::cellAt(double px) const {
    constexpr double kRoundingPx = 1e-6;
    const std::int64_t cell = nearestCell(px);
    if (px < startOf(cell) - kRoundingPx || px >= endOf(cell) + kRoundingPx) return std::nullopt;
    return cell;
}

std::vector<double> Track::edgesOf(std::int64_t block, std::int64_t extent, double viewportPx) const {
    constexpr double kClosestPx = 12;
    std::vector<double> edges;
    if (static_cast<double>(block) * m_cellPx < kClosestPx) return edges;
    for (std::int64_t cell = nearestCell(0), last = nearestCell(viewportPx); cell <= last;) {
        const std::int64_t position = cell % extent;
        if (position > 0 && position % block == 0 && startOf(cell) >= 0) edges.push_back(startOf(cell));
        cell += std::min(block - position % block, extent - position);
    }
    return edges;
}

Projection::Projection(Grid grid, const Camera& camera, SizePx viewport)
    : m_grid(std::move(grid)), m_viewport(viewport) {
    fit();
    if (camera.cellPx && *camera.cellPx > m_fittingCellPx) m_camera.cellPx = std::min(*camera.cellPx, kLargestCellPx);
    layOut(m_camera.cellPx.value_or(m_fittingCellPx));
    m_camera.scrollX = m_x.place(viewport.width, camera.scrollX, 0);
    m_camera.scrollY = m_y.place(viewport.height, camera.scrollY, leadPx());
}

void Projection::layOut(double cellPx) {
    const std::int64_t columns = m_grid.columnCount();
    const std::int64_t rows = m_grid.rowCount();
    const auto [widthPx, heightPx] = m_viewport;
    // Axes that nest have gaps between their blocks, which a stretched grid would have no room for.
    const auto roomOf = [](const AxisGroup& group, double px) { return group.axes.size() > 1 ? 0 : px; };
    m_x = Track(
        m_grid.columns().extents,
        stretched(cellPx, columns, thinnestPxOf(m_grid, columns, roomOf(m_grid.columns(), widthPx), rows, heightPx)));
    m_y = Track(m_grid.rows().extents,
                stretched(cellPx, rows, thinnestPxOf(m_grid, rows, roomOf(m_grid.rows(), heightPx), columns, widthPx)));
    const bool tilesAreCells = m_grid.columns().count * m_grid.rows().count == 1;
    m_labelsTiles = m_grid.tiles().count > 1 && !tilesAreCells && cellPx > m_unlabelledUpToCellPx &&
                    m_x.lengthPx() >= 36 && m_y.lengthPx() >= 12;
    const double gapPx = tilesAreCells ? 0 : gapBetween(std::min(m_x.lengthPx(), 2 * m_y.lengthPx()), 0.12, 12);
    m_x.repeat(m_grid.tilesAcross(), gapPx);
    m_y.repeat(m_grid.tilesDown(), m_labelsTiles ? kTileLabelPx + 3 : gapPx);
}

void Projection::fit() {
    m_fittingCellPx = findFittingCellPx();
    if (m_grid.tiles().count == 1) return;
    layOut(m_fittingCellPx);
    const bool labelled = m_labelsTiles;
    if (labelled && m_fittingCellPx >= 1) return;

    // Labels give way if there is no room for them, or if they cost much of a picture that already loses detail.
    m_unlabelledUpToCellPx = kLargestCellPx;
    const double bareCellPx = findFittingCellPx();
    const bool bare = !labelled || m_fittingCellPx < 0.75 * bareCellPx;
    m_unlabelledUpToCellPx = bare ? bareCellPx : 0;
    if (bare) m_fittingCellPx = bareCellPx;
}

double Projection::findFittingCellPx() {
    // Gaps depend on the cell's size, so there is no closed form; but a larger cell never makes the grid smaller.
    double fits = 1e-15;
    double tooLarge = kLargestFittingCellPx;
    for (int step = 0; step < 24; ++step) {
        const double middle = std::sqrt(fits * tooLarge);
        layOut(middle);
        const bool inside = m_x.lengthPx() <= m_viewport.width && m_y.lengthPx() + leadPx() <= m_viewport.height;
        (inside ? fits : tooLarge) = middle;
    }
    // Large cells look even only if each is a whole number of pixels.
    return fits >= 7 ? std::floor(fits) : fits;
}

std::optional<Cell> Projection::cellAt(PointPx point) const {
    const std::optional<std::int64_t> row = m_y.cellAt(point.y);
    const std::optional<std::int64_t> column = m_x.cellAt(point.x);
    if (!row || !column) return std::nullopt;
    return Cell{*row, *column};
}

Cell Projection::nearestCell(PointPx point) const {
    return {m_y.nearestCell(point.y), m_x.nearestCell(point.x)};
}

PointPx Projection::centreOf(Cell cell) const {
    return {m_x.startOf(cell.column) + m_x.cellPx() / 2, m_y.startOf(cell.row) + m_y.cellPx() / 2};
}

Camera Projection::zoomed(double factor, PointPx point) const {
    const Projection after(m_grid, {m_camera.cellPx.value_or(m_fittingCellPx) * factor}, m_viewport);
    const Camera camera{after.m_camera.cellPx, scrollKeeping(m_x, after.m_x, point.x, after.m_camera.scrollX),
                        scrollKeeping(m_y, after.m_y, point.y, after.m_camera.scrollY)};
    return Projection(m_grid, camera, m_viewport).m_camera;
}

Camera Projection::panned(double byX, double byY) const {
    return Projection(m_grid, {m_camera.cellPx, m_camera.scrollX - byX, m_camera.scrollY - byY}, m_viewport).m_camera;
}

Camera Projection::revealing(Cell cell) const {
    return panned(-scrollToReveal(m_x, cell.column, m_viewport.width),
                  -scrollToReveal(m_y, cell.row, m_viewport.height));
}

Camera Projection::closeUpOn(Cell cell) const {
    constexpr double kSmallestToldApartPx = 3;
    constexpr double kCloseUpPx = 16;
    if (std::min(m_x.cellPx(), m_y.cellPx()) >= kSmallestToldApartPx) return revealing(cell);
    return Projection(m_grid, {.cellPx = kCloseUpPx}, m_viewport).revealing(cell);
}

}  // namespace layoutscope
