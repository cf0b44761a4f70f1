#include "core/view/grid.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/arithmetic.h"

namespace layoutscope {
namespace {

AxisGroup groupOf(const Shape& shape, const Arrangement& arrangement, AxisRole role) {
    AxisGroup group;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (arrangement.roles[axis] != role || shape[axis] == 1) continue;
        group.axes.push_back(axis);
        group.extents.push_back(shape[axis]);
        group.count *= shape[axis];
    }
    return group;
}

std::int64_t positionIn(const AxisGroup& group, const Index& index) {
    std::int64_t position = 0;
    for (std::size_t i = 0; i < group.axes.size(); ++i) position = position * group.extents[i] + index[group.axes[i]];
    return position;
}

/// The count that gives the largest cells, leaning towards full rows that start where an axis does.
std::int64_t bestTilesAcross(const AxisGroup& tiles, double tileAspect, double aspect) {
    if (tiles.count == 1) return 1;
    const auto count = static_cast<double>(tiles.count);
    const double ideal = std::clamp(std::sqrt(count * aspect / tileAspect), 1.0, count);
    const std::int64_t inner = tiles.extents.back();
    const auto merit = [&](std::int64_t across) {
        const double size = std::min(aspect / (static_cast<double>(across) * tileAspect),
                                     1.0 / static_cast<double>(ceilDiv(tiles.count, across)));
        const bool aligned = across % inner == 0 || inner % across == 0;
        const bool nested = tiles.axes.size() > 1;
        return size * (aligned ? (nested ? 1.6 : 1.2) : 1) * (nested && across == inner ? 1.2 : 1);
    };

    const auto near = static_cast<std::int64_t>(ideal);
    const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(near)));
    std::vector<std::int64_t> candidates{power, 2 * power, inner, roundUp(near, inner), near / inner * inner};
    constexpr std::int64_t kMostCounted = 32;
    for (std::int64_t across = 1; across <= kMostCounted; ++across) candidates.push_back(across);
    std::erase_if(candidates, [&](std::int64_t across) { return across < 1 || across > tiles.count; });
    return std::ranges::max(candidates, {}, merit);
}

}  // namespace

Grid::Grid(const Shape& shape, const Arrangement& arrangement, double aspect)
    : m_shape(shape),
      m_strideElems(denseStrides(shape)),
      m_rows(groupOf(shape, arrangement, AxisRole::Rows)),
      m_columns(groupOf(shape, arrangement, AxisRole::Columns)),
      m_tiles(groupOf(shape, arrangement, AxisRole::Tiles)),
      m_tilesAcross(
          bestTilesAcross(m_tiles, static_cast<double>(m_columns.count) / static_cast<double>(m_rows.count), aspect)) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const AxisRole role = arrangement.roles[axis];
        if (role == AxisRole::Slider || role == AxisRole::Colour) {
            m_pinnedOffset += arrangement.pinned[axis] * m_strideElems[axis];
        }
    }
}

std::int64_t Grid::tilesDown() const {
    return ceilDiv(m_tiles.count, m_tilesAcross);
}

std::int64_t Grid::offsetOf(const AxisGroup& group, std::int64_t position) const {
    std::int64_t offset = 0;
    for (std::size_t i = group.axes.size(); i-- > 0;) {
        offset += position % group.extents[i] * m_strideElems[group.axes[i]];
        position /= group.extents[i];
    }
    return offset;
}

CellRun Grid::runAt(Cell cell) const {
    const std::int64_t tileColumn = cell.column / m_columns.count;
    const std::int64_t tile = cell.row / m_rows.count * m_tilesAcross + tileColumn;
    if (tile >= m_tiles.count) return {.length = columnCount() - cell.column};

    const std::int64_t column = cell.column % m_columns.count;
    CellRun run{m_pinnedOffset + offsetOf(m_tiles, tile) + offsetOfRow(cell.row) + offsetOf(m_columns, column)};
    if (!m_columns.axes.empty()) {
        run.strideElems = m_strideElems[m_columns.axes.back()];
        run.length = m_columns.extents.back() - column % m_columns.extents.back();
    } else if (!m_tiles.axes.empty()) {
        run.strideElems = m_strideElems[m_tiles.axes.back()];
        run.length = std::min(m_tiles.extents.back() - tile % m_tiles.extents.back(), m_tilesAcross - tileColumn);
    }
    return run;
}

std::optional<std::int64_t> Grid::pinOf(std::size_t axis) const {
    for (const AxisGroup* group : {&m_rows, &m_columns, &m_tiles}) {
        if (std::ranges::count(group->axes, axis) > 0) return std::nullopt;
    }
    return m_pinnedOffset / m_strideElems[axis] % m_shape[axis];
}

std::optional<Index> Grid::indexAt(Cell cell) const {
    const std::int64_t slot = runAt(cell).slot;
    if (slot < 0) return std::nullopt;
    return unflatten(m_shape, slot);
}

Cell Grid::cellOf(const Index& index) const {
    const std::int64_t tile = positionIn(m_tiles, index);
    return {tile / m_tilesAcross * m_rows.count + positionIn(m_rows, index),
            tile % m_tilesAcross * m_columns.count + positionIn(m_columns, index)};
}

}  // namespace layoutscope
