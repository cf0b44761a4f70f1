#pragma once

// From a grid's cells to pixels and back. Lengths are in logical pixels, from the corner of the viewport.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/view/grid.h"

namespace layoutscope {

struct PointPx {
    double x = 0;
    double y = 0;
};

struct SizePx {
    double width = 0;
    double height = 0;
};

/// How far a pane is zoomed and panned.
struct Camera {
    std::optional<double> cellPx;  ///< Empty to fit the whole grid.
    double scrollX = 0;
    double scrollY = 0;

    friend bool operator==(const Camera&, const Camera&) = default;
};

/// One direction of a grid: cells in nested blocks, with gaps between the blocks.
class Track {
public:
    /// `extents` are the axes inside one tile, outermost first.
    Track(const Shape& extents, double cellPx);
    /// Repeats all that the track has so far.
    void repeat(std::int64_t count, double gapPx);
    /// Centres the track in a viewport that holds it; else scrolls it, no further than its ends. `leadPx` of room
    /// come before the first cell. Returns the scroll that was used.
    double place(double viewportPx, double scrollPx, double leadPx);

    [[nodiscard]] double cellPx() const { return m_cellPx; }
    [[nodiscard]] double lengthPx() const { return m_lengthPx; }
    [[nodiscard]] std::int64_t cellCount() const { return m_cellCount; }
    [[nodiscard]] double startOf(std::int64_t cell) const;
    [[nodiscard]] double endOf(std::int64_t cell) const { return startOf(cell) + m_cellPx; }
    /// The last cell that starts at or before `px`, or the first cell if none does.
    [[nodiscard]] std::int64_t nearestCell(double px) const;
    /// Empty in a gap and outside the track.
    [[nodiscard]] std::optional<std::int64_t> cellAt(double px) const;
    /// Where in view the innermost axis, of this extent, passes from one run of `block` cells to the next. None if
    /// lines there would hide the cells.
    [[nodiscard]] std::vector<double> edgesOf(std::int64_t block, std::int64_t extent, double viewportPx) const;

private:
    struct Level {
        std::int64_t count = 1;
        std::int64_t cellsEach = 1;
        double pitchPx = 0;
    };

    std::vector<Level> m_levels;  ///< Outermost first.
    double m_cellPx;
    double m_lengthPx;
    double m_originPx = 0;
    std::int64_t m_cellCount = 1;
};

/// A grid seen through a camera.
class Projection {
public:
    static constexpr double kLargestCellPx = 120;
    /// The room above a tile that has a label.
    static constexpr double kTileLabelPx = 17;

    Projection(Grid grid, const Camera& camera, SizePx viewport);

    [[nodiscard]] const Grid& grid() const { return m_grid; }
    [[nodiscard]] const Track& x() const { return m_x; }
    [[nodiscard]] const Track& y() const { return m_y; }
    [[nodiscard]] SizePx viewport() const { return m_viewport; }
    [[nodiscard]] bool labelsTiles() const { return m_labelsTiles; }

    [[nodiscard]] std::optional<Cell> cellAt(PointPx point) const;
    [[nodiscard]] Cell nearestCell(PointPx point) const;
    [[nodiscard]] PointPx centreOf(Cell cell) const;

    /// Keeps what is under `point` there. Zooming out ends at the whole grid.
    [[nodiscard]] Camera zoomed(double factor, PointPx point) const;
    [[nodiscard]] Camera panned(double byX, double byY) const;
    /// Brings a cell to the middle, in each direction in which it is out of view.
    [[nodiscard]] Camera revealing(Cell cell) const;
    /// The same, after zooming in if cells are too small to tell apart.
    [[nodiscard]] Camera closeUpOn(Cell cell) const;

private:
    void layOut(double cellPx);
    [[nodiscard]] double leadPx() const { return m_labelsTiles ? kTileLabelPx : 0; }
    void fit();
    [[nodiscard]] double findFittingCellPx();

    Grid m_grid;
    SizePx m_viewport;
    Track m_x{{}, 1};
    Track m_y{{}, 1};
    bool m_labelsTiles = false;
    double m_unlabelledUpToCellPx = 0;
    double m_fittingCellPx = 1;
    Camera m_camera;  ///< As it was used, after clamping.
};

}  // namespace layoutscope
