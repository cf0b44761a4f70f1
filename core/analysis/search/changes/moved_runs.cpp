#include "core/analysis/search/changes/moved_runs.h"

#include <functional>
#include <numeric>

#include "core/analysis/measure/sampling.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kLongestRegrouped = 1 << 16;
constexpr std::int64_t kMostRaggedBlock = 64;

/// From an index of an axis to its place in memory among the others.
using Regrouping = std::function<std::int64_t(std::int64_t)>;

std::vector<std::int64_t> indicesByOffset(const std::vector<std::int64_t>& offsets) {
    std::vector<std::int64_t> order(offsets.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int64_t index) { return offsets[index]; });
    return order;
}

/// The simplest first.
std::vector<Regrouping> regroupingsOf(std::int64_t extent) {
    std::vector<Regrouping> all{[](std::int64_t i) { return i; }, [=](std::int64_t i) { return extent - 1 - i; }};
    std::vector<std::int64_t> divisors;
    for (std::int64_t block = 2; block < extent && extent <= kLongestRegrouped; ++block) {
        if (extent % block == 0) divisors.push_back(block);
        if (extent % block != 0 && block > kMostRaggedBlock) continue;
        all.emplace_back([=](std::int64_t i) {
            return i % block * (extent / block) + std::min(i % block, extent % block) + i / block;
        });
    }
    for (const std::int64_t inner : divisors) {
        for (const std::int64_t middle : divisors) {
            const std::int64_t outer = extent / inner / middle;
            if (outer < 2 || outer * middle * inner != extent) continue;
            // The strides of the outer, middle and inner part. The orders that are left out need only two parts.
            for (const std::array<std::int64_t, 3> by : {std::array<std::int64_t, 3>{middle * inner, 1, middle},
                                                         {inner, outer * inner, 1},
                                                         {1, outer, outer * middle}}) {
                all.emplace_back([=](std::int64_t i) {
                    return i / inner / middle * by[0] + i / inner % middle * by[1] + i % inner * by[2];
                });
            }
        }
    }
    return all;
}

}  // namespace

std::optional<MovedRuns> runsThatSort(std::size_t axis, const std::vector<std::int64_t>& offsets,
                                      std::int64_t leastLength) {
    const std::vector<std::int64_t> order = indicesByOffset(offsets);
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

std::optional<MovedRuns> runsBeforeRegrouping(std::size_t axis, const std::vector<std::int64_t>& offsets) {
    const std::vector<std::int64_t> order = indicesByOffset(offsets);
    const std::int64_t extent = std::ssize(order);
    const std::vector<Regrouping> regroupings = regroupingsOf(extent);
    const Regrouping* best = nullptr;
    std::size_t fewest = kMostMovedRuns + 1;
    for (const Regrouping& placeOf : regroupings) {
        std::size_t runs = 1;
        for (std::int64_t i = 1; i < extent && runs < fewest; ++i)
            runs += order[placeOf(i)] == order[placeOf(i - 1)] + 1 ? 0 : 1;
        if (runs < fewest) std::tie(fewest, best) = std::pair(runs, &placeOf);
    }
    if (best == nullptr) return std::nullopt;
    std::vector<std::int64_t> movedTo(extent);
    for (std::int64_t i = 0; i < extent; ++i) movedTo[order[(*best)(i)]] = i;
    return runsThatSort(axis, movedTo, 2);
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
