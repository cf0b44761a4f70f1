#include "core/analysis/measure/locations.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace layoutscope {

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

void Locations::add(const std::vector<std::int64_t>& positions) {
    if (positions.empty()) return;
    if (count == 0) first = positions.front();
    for (std::size_t axis = indices.size(); axis < shape.size(); ++axis) indices.emplace_back(shape[axis]);
    count += std::ssize(positions);
    last = positions.back();

    // Dividing is slow, so it is done only on entering another row or cell.
    const Cells grid(shape);
    std::int64_t rowEnd = 0;
    std::int64_t cellEnd = 0;
    for (const std::int64_t position : positions) {
        if (position >= cellEnd) {
            const int cell = grid.cellAt(position);
            cells.set(cell);
            cellEnd = position - position % grid.columns + ceilDiv((cell % grid.width + 1) * grid.columns, grid.width);
        }
        if (shape.empty()) return;
        if (position >= rowEnd) {
            const Index index = unflatten(shape, position);
            for (std::size_t axis = 0; axis < shape.size(); ++axis) indices[axis][index[axis]] = true;
            rowEnd = position - index.back() + shape.back();
        }
        indices.back()[position - rowEnd + shape.back()] = true;
    }
}

}  // namespace layoutscope
