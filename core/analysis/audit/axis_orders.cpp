#include "core/analysis/audit/axis_orders.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/analysis/compare/compare_values.h"
#include "core/analysis/search/known_layouts.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kLargestKernel = 11;
constexpr std::size_t kHighestReorderedRank = 5;

template <typename Items>
Items reordered(const Items& items, const AxisOrder& order) {
    Items result;
    for (const std::size_t axis : order) result.push_back(items[axis]);
    return result;
}

}  // namespace

std::string axisLetters(const Shape& shape) {
    if (shape.size() != 4) return std::string("abcdefghijkl").substr(0, shape.size());
    return shape[0] == shape[1] && shape[0] <= kLargestKernel && (shape[2] != shape[3] || shape[2] > kLargestKernel)
               ? "hwio"
               : "oihw";
}

std::vector<AxisOrder> axisOrdersBetween(const Shape& from, const Shape& to) {
    AxisOrder order(from.size());
    std::iota(order.begin(), order.end(), 0);
    if (elementCount(from) != elementCount(to) || from.size() > kMaxLogicalRank) return {};
    if (elementCount(from) == 0) return {order};
    std::vector<AxisOrder> orders;
    do {
        if (areRegroupings(reordered(from, order), to)) orders.push_back(order);
    } while (order.size() <= kHighestReorderedRank && std::ranges::next_permutation(order).found);

    const auto mergesAxes = [&](const AxisOrder& each) { return !equalButForUnitAxes(reordered(from, each), to); };
    if (!std::ranges::all_of(orders, mergesAxes)) std::erase_if(orders, mergesAxes);
    std::ranges::stable_sort(orders, {}, [&](const AxisOrder& each) {
        const std::string name = reordered(axisLetters(from), each);
        return std::tuple(reordered(from, each) != to, !std::ranges::is_sorted(each), name != "hwio" && name != "oihw");
    });
    // Orders that differ only in where the axes of size 1 go are one.
    std::set<AxisOrder> seen;
    std::erase_if(orders, [&](AxisOrder each) {
        std::erase_if(each, [&](std::size_t axis) { return from[axis] == 1; });
        return !seen.insert(each).second;
    });
    return orders;
}

Layout layoutOf(const AxisOrder& order, const Shape& shape) {
    AxisOrder moving = order;
    std::erase_if(moving, [&](std::size_t axis) { return shape[axis] == 1; });
    if (std::ranges::is_sorted(moving)) return Layout::plain(shape);
    const std::string letters = axisLetters(shape);
    return Layout::make(fmt::format("{} -> {}", fmt::join(letters, " "), fmt::join(reordered(letters, order), " ")),
                        shape, DType::Float32);
}

const std::vector<Layout>& LayoutCache::between(const Shape& from, const Shape& to, bool all) {
    const auto [list, isNew] = m_lists.try_emplace({from, to, all});
    if (!isNew) return list->second;
    for (const AxisOrder& order : axisOrdersBetween(from, to)) list->second.push_back(layoutOf(order, from));
    std::set<std::string> patterns;
    for (const std::string& text : all ? knownLayouts(from) : std::vector<std::string>{}) {
        const std::optional<Layout> layout = tryLayout(text, from, DType::Float32);
        if (layout && layout->slotCount() == elementCount(to) && patterns.insert(layout->pattern()).second)
            list->second.push_back(*layout);
    }
    return list->second;
}

}  // namespace layoutscope::auditing
