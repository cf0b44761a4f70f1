#pragma once

// Where a storyboard's cells lie on a plane. A frame's outer axes make blocks that wrap like words, its middle axes
// make a block's rows and its inner axes the columns, so reading order is memory order.

#include <cstddef>
#include <vector>

#include "core/teach/storyboard.h"
#include "core/view/projection.h"

namespace layoutscope::teach {

struct DrawingArea {
    double widthPx = 0;
    double heightPx = 0;
    double captionPx = 0;  ///< The height of a line above a row of blocks.
};

struct FramePlacement {
    std::size_t firstRowAxis = 0;     ///< Axes before it make blocks.
    std::size_t firstColumnAxis = 0;  ///< Axes from firstRowAxis up to it make rows.
    std::int64_t blocksPerRow = 1;
    std::int64_t cellsPerBlock = 1;
    bool captioned = false;  ///< There is room for a caption above each block.
    double cellPx = 0;
    std::vector<PointPx> corners;  ///< The top left of each cell. The picture is centred in the area.
};

/// One for each frame, as large as fits. Cells keep their places as far as they can over steps that move nothing.
[[nodiscard]] std::vector<FramePlacement> placeFrames(const Storyboard& board, DrawingArea area);

}  // namespace layoutscope::teach
