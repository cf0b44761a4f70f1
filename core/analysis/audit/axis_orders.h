#pragma once

// The changes of order that converters make to weights.

#include <map>

#include "core/layout/layout.h"

namespace layoutscope::auditing {

/// For each axis of the result, the axis that it was.
using AxisOrder = std::vector<std::size_t>;

/// A letter for each axis. Weights do not name theirs, but kernels are small and square, which tells "oihw" from
/// "hwio".
[[nodiscard]] std::string axisLetters(const Shape& shape);

/// The distinct orders that turn one shape into the other, the likeliest first. Equal extents allow several.
[[nodiscard]] std::vector<AxisOrder> axisOrdersBetween(const Shape& from, const Shape& to);

[[nodiscard]] Layout layoutOf(const AxisOrder& order, const Shape& shape);

/// Layers repeat their shapes, so each list of candidates is made once. For one thread.
class LayoutCache {
public:
    /// Those of axisOrdersBetween(), and then if `all` is set every known layout with as many slots as `to`.
    [[nodiscard]] const std::vector<Layout>& between(const Shape& from, const Shape& to, bool all);

private:
    std::map<std::tuple<Shape, Shape, bool>, std::vector<Layout>> m_lists;
};

}  // namespace layoutscope::auditing
