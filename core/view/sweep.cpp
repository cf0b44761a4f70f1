#include "core/view/sweep.h"

#include <algorithm>

namespace layoutscope {
namespace {

/// How many of the rows or columns [first, last] lie at [low, high] within their tile.
std::int64_t countInTiles(std::int64_t first, std::int64_t last, std::int64_t low, std::int64_t high,
                          std::int64_t tileSize) {
    const std::int64_t each = high - low + 1;
    const auto before = [&](std::int64_t end) {
        return end / tileSize * each + std::clamp<std::int64_t>(end % tileSize - low, 0, each);
    };
    return std::max<std::int64_t>(before(last + 1) - before(first), 0);
}

/// Halves a box of the buffer along its outermost axis. Its slots then stay consecutive, and so do its positions among
/// the tiles, the rows and the columns.
struct Sweeper {
    const Grid& grid;
    const CellArea& view;
    std::int64_t mostSlots;
    const std::function<void(const Stretch&)>& visit;

    [[nodiscard]] Stretch stretchOf(const Index& first, const Index& last) const {
        const std::int64_t height = grid.rows().count;
        const std::int64_t width = grid.columns().count;
        const Cell from = grid.cellOf(first);
        const Cell to = grid.cellOf(last);
        const bool wraps = from.row / height != to.row / height;
        const CellArea bounds{
            {std::max(from.row, view.first.row), std::max(wraps ? 0 : from.column, view.first.column)},
            {std::min(to.row, view.last.row), std::min(wraps ? view.last.column : to.column, view.last.column)}};
        return {
            {flatten(grid.shape(), first), flatten(grid.shape(), last) + 1},
            bounds,
            from.row % height,
            to.row % height,
            countInTiles(bounds.first.row, bounds.last.row, from.row % height, to.row % height, height) *
                countInTiles(bounds.first.column, bounds.last.column, from.column % width, to.column % width, width)};
    }

    void sweep(Index first, Index last) const {
        std::size_t axis = 0;
        for (; axis < first.size(); ++axis) {
            if (const std::optional<std::int64_t> pin = grid.pinOf(axis)) first[axis] = last[axis] = *pin;
            if (first[axis] != last[axis]) break;
        }
        const Stretch stretch = stretchOf(first, last);
        if (stretch.mostCells == 0) return;
        if (stretch.slots.size() <= mostSlots) return visit(stretch);
        Index middle = last;
        middle[axis] = first[axis] + (last[axis] - first[axis]) / 2;
        sweep(first, middle);
        first[axis] = middle[axis] + 1;
        sweep(first, last);
    }
};

}  // namespace

void forEachStretch(const Grid& grid, const CellArea& view, std::int64_t mostSlots,
                    const std::function<void(const Stretch&)>& visit) {
    Index last = grid.shape();
    for (std::int64_t& position : last) --position;
    Sweeper{grid, view, mostSlots, visit}.sweep(Index(last.size(), 0), last);
}

}  // namespace layoutscope
