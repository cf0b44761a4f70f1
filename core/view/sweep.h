#pragma once

#include <functional>

#include "core/convert/conversion.h"
#include "core/view/grid.h"

namespace layoutscope {

/// The cells from one corner to the other, both included.
struct CellArea {
    Cell first;
    Cell last;
};

/// Consecutive slots of a buffer, and where they lie in a view of its grid.
struct Stretch {
    SlotRange slots;
    CellArea bounds;  ///< Inside the view. Other slots may lie there too.
    /// In each tile that the slots reach, they fill the same columns of these rows, which count from the tile's top.
    std::int64_t firstTileRow = 0;
    std::int64_t lastTileRow = 0;
    std::int64_t mostCells = 0;  ///< No more of them are in view.
};

/// Visits, in the order of memory, stretches of at most `mostSlots` that together hold each cell of `view` once.
void forEachStretch(const Grid& grid, const CellArea& view, std::int64_t mostSlots,
                    const std::function<void(const Stretch&)>& visit);

}  // namespace layoutscope
