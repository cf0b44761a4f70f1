#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/view/arrangement.h"

namespace layoutscope {

struct Cell {
    std::int64_t row = 0;
    std::int64_t column = 0;

    friend bool operator==(const Cell&, const Cell&) = default;
};

/// The axes that share one role, outermost first.
struct AxisGroup {
    std::vector<std::size_t> axes;
    Shape extents;
    std::int64_t count = 1;  ///< The product of the extents.

    friend bool operator==(const AxisGroup&, const AxisGroup&) = default;
};

/// Neighbouring cells of a row whose slots are evenly spaced.
struct CellRun {
    std::int64_t slot = -1;  ///< Of the first; -1 past the last tile.
    std::int64_t strideElems = 0;
    std::int64_t length = 1;
};

/// Which slot of a buffer lies at which cell of a plane. It knows nothing of pixels.
class Grid {
public:
    /// Tiles wrap so that the whole is about `aspect` times as wide as it is high. @pre The shape is not empty of
    /// slots.
    Grid(const Shape& shape, const Arrangement& arrangement, double aspect);

    [[nodiscard]] const Shape& shape() const { return m_shape; }
    [[nodiscard]] const AxisGroup& rows() const { return m_rows; }
    [[nodiscard]] const AxisGroup& columns() const { return m_columns; }
    [[nodiscard]] const AxisGroup& tiles() const { return m_tiles; }
    [[nodiscard]] std::int64_t tilesAcross() const { return m_tilesAcross; }
    [[nodiscard]] std::int64_t tilesDown() const;
    [[nodiscard]] std::int64_t rowCount() const { return tilesDown() * m_rows.count; }
    [[nodiscard]] std::int64_t columnCount() const { return m_tilesAcross * m_columns.count; }

    /// The longest run that starts at a cell. @pre The cell is inside the grid.
    [[nodiscard]] CellRun runAt(Cell cell) const;
    /// The part of its cells' slots that a row adds within its tile.
    [[nodiscard]] std::int64_t offsetOfRow(std::int64_t row) const { return offsetOf(m_rows, row % m_rows.count); }
    /// The only position of an axis that the grid shows; empty if it shows several.
    [[nodiscard]] std::optional<std::int64_t> pinOf(std::size_t axis) const;
    /// Empty past the last tile. @pre The cell is inside the grid.
    [[nodiscard]] std::optional<Index> indexAt(Cell cell) const;
    /// Where the index lies when the sliders are at it.
    [[nodiscard]] Cell cellOf(const Index& index) const;

    friend bool operator==(const Grid&, const Grid&) = default;

private:
    [[nodiscard]] std::int64_t offsetOf(const AxisGroup& group, std::int64_t position) const;

    Shape m_shape;
    std::vector<std::int64_t> m_strideElems;
    AxisGroup m_rows;
    AxisGroup m_columns;
    AxisGroup m_tiles;
    std::int64_t m_pinnedOffset = 0;
    std::int64_t m_tilesAcross = 1;
};

}  // namespace layoutscope
