#include "core/analysis/search/changes/moved_runs.h"

#include <numeric>

#include "core/analysis/measure/sampling.h"

namespace layoutscope {

std::optional<MovedRuns> runsThatSort(std::size_t axis, const std::vector<std::int64_t>& offsets,
                                      std::int64_t leastLength) {
    std::vector<std::int64_t> order(offsets.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int64_t index) { return offsets[index]; });
    MovedRuns moved{axis};
    for (std::int64_t to = 0; to < std::ssize(order); ++to) {
        if (to == 0 || order[to] != order[to - 1] + 1) moved.runs.push_back({order[to], to, 0});
        ++moved.runs.back().length;
    }
    const auto isShort = [&](const MovedRuns::Run& run) { return run.length < leastLength; };
    if (moved.runs.size() < 2 || moved.runs.size() > kMostMovedRuns || std::ranges::any_of(moved.runs, isShort))
        return std::nullopt;
    return moved;
}

std::optional<MovedRuns> movedRunsOf(const Layout& layout) {
    constexpr std::int64_t kLeastLength = 8;
    constexpr std::int64_t kLongestAxis = 1 << 18;
    constexpr std::int64_t kChecks = 64;
    const Shape& shape = layout.shape();
    const bool hasList = layout.text().find('[') != std::string::npos;
    if (layout.text() == "plain" || (!hasList && layout.slotCount() != layout.elementCount())) return std::nullopt;
    const Shape strides = denseStrides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        std::vector<std::int64_t> offsets;
        for (Index index(shape.size()); shape[axis] <= kLongestAxis && index[axis] < shape[axis]; ++index[axis])
            offsets.push_back(layout.slotOf(index));
        std::optional<MovedRuns> moved = runsThatSort(axis, offsets, kLeastLength);
        const auto movesOnlySo = [&](std::int64_t position) {
            const Index index = unflatten(shape, position);
            return layout.slotOf(index) == position - index[axis] * strides[axis] + offsets[index[axis]];
        };
        if (moved && (hasList || std::ranges::all_of(drawPositions(layout.elementCount(), kChecks), movesOnlySo)))
            return moved;
    }
    return std::nullopt;
}

}  // namespace layoutscope
