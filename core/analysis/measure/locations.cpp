#include "core/analysis/measure/locations.h"

#include <algorithm>
#include <bit>

#include "core/base/arithmetic.h"

namespace layoutscope {
namespace {

/// `visit(position)` returns the position from which to go on, which must be a later one.
template <typename Visit>
void forEachMarked(const std::vector<Marks>& marks, const Visit& visit) {
    std::int64_t next = 0;
    for (const auto [first, bits] : marks) {
        for (next = std::max(next, first); next < first + Marks::kMost && bits >> (next - first) != 0;)
            next = visit(next + std::countr_zero(bits >> (next - first)));
    }
}

}  // namespace

Cells::Cells(const Shape& shape) {
    const std::int64_t count = std::max<std::int64_t>(elementCount(shape), 1);
    const auto first = std::ranges::find_if(shape, [](std::int64_t extent) { return extent > 1; });
    rows = first == shape.end() || *first >= count ? 1 : *first;
    columns = count / rows;
    height = static_cast<int>(std::min<std::int64_t>(rows, kSide));
    width = static_cast<int>(std::min<std::int64_t>(columns, kSide));
}

int Cells::cellAt(std::int64_t position) const {
    return static_cast<int>(position / columns * height / rows * width + position % columns * width / columns);
}

std::int64_t Cells::positionOf(int cell) const {
    return ceilDiv(cell / width * rows, height) * columns + ceilDiv(cell % width * columns, width);
}

void Locations::add(const std::vector<Marks>& marks) {
    if (marks.empty()) return;
    const std::int64_t lowest = marks.front().first + std::countr_zero(marks.front().bits);
    first = count == 0 ? lowest : std::min(first, lowest);
    last = std::max(last, marks.back().first + Marks::kMost - 1 - std::countl_zero(marks.back().bits));
    std::int64_t added = 0;
    for (const Marks& some : marks) added += std::popcount(some.bits);
    count += added;
    for (std::size_t axis = indices.size(); axis < shape.size(); ++axis) indices.emplace_back(shape[axis]);

    // Dividing is slow, so it is done only on entering another row or cell.
    const Cells grid(shape);
    forEachMarked(marks, [&](std::int64_t position) {
        const int cell = grid.cellAt(position);
        cells.set(cell);
        return position - position % grid.columns + ceilDiv((cell % grid.width + 1) * grid.columns, grid.width);
    });
    if (shape.empty()) return;
    SpillVector<bool>& columns = indices.back();
    const bool hasAllColumns = std::ssize(columns) <= added && std::ranges::count(columns, false) == 0;
    std::int64_t rowEnd = 0;
    forEachMarked(marks, [&](std::int64_t position) {
        if (position >= rowEnd) {
            std::int64_t row = position / shape.back();
            rowEnd = (row + 1) * shape.back();
            for (std::size_t axis = shape.size() - 1; axis-- > 0; row /= shape[axis])
                indices[axis][row % shape[axis]] = true;
        }
        columns[position - (rowEnd - shape.back())] = true;
        return hasAllColumns ? rowEnd : position + 1;
    });
}

}  // namespace layoutscope
