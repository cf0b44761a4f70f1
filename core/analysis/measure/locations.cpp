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
    first = count == 0 ? positions.front() : std::min(first, positions.front());
    last = std::max(last, positions.back());
    count += std::ssize(positions);
    for (std::size_t axis = indices.size(); axis < shape.size(); ++axis) indices.emplace_back(shape[axis]);

    // Dividing is slow, so it is done only on entering another row or cell.
    const auto skipTo = [&](auto from, std::int64_t end) {
        std::ptrdiff_t reach = 1;
        while (reach < positions.end() - from && from[reach] < end) reach *= 2;
        return std::lower_bound(from + reach / 2, from + std::min(reach, positions.end() - from), end);
    };
    const Cells grid(shape);
    for (auto at = positions.begin(); at != positions.end();) {
        const int cell = grid.cellAt(*at);
        cells.set(cell);
        at = skipTo(at, *at - *at % grid.columns + ceilDiv((cell % grid.width + 1) * grid.columns, grid.width));
    }
    if (shape.empty()) return;
    std::vector<bool>& columns = indices.back();
    const bool hasAllColumns = columns.size() <= positions.size() && std::ranges::count(columns, false) == 0;
    for (auto at = positions.begin(); at != positions.end();) {
        const std::int64_t rowStart = *at - *at % shape.back();
        std::int64_t row = rowStart / shape.back();
        for (std::size_t axis = shape.size() - 1; axis-- > 0; row /= shape[axis])
            indices[axis][row % shape[axis]] = true;
        const auto rowEnd = skipTo(at, rowStart + shape.back());
        for (; !hasAllColumns && at != rowEnd; ++at) columns[*at - rowStart] = true;
        at = rowEnd;
    }
}

}  // namespace layoutscope
