#include "core/analysis/audit/rearrangements.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/analysis/compare/compare.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

using Order = std::vector<std::size_t>;

/// From 1 up, without the number itself.
std::vector<std::int64_t> divisorsOf(std::int64_t number) {
    std::vector<std::int64_t> divisors;
    for (std::int64_t low = 1; low * low <= number; ++low) {
        if (number % low != 0) continue;
        divisors.push_back(low);
        if (low * low != number) divisors.push_back(number / low);
    }
    std::erase(divisors, number);
    std::ranges::sort(divisors);
    return divisors;
}

std::string spaced(std::string_view letters) {
    std::string text;
    for (const char letter : letters) text += text.empty() ? std::string{letter} : std::string{' ', letter};
    return text;
}

std::string upper(std::string letters) {
    for (char& letter : letters) letter = static_cast<char>(letter - 'a' + 'A');
    return letters;
}

/// Weights do not name their axes. Kernels are square and small, which tells the two usual orders apart.
std::string lettersFor(const Shape& shape) {
    constexpr std::int64_t kLargestKernel = 11;
    if (shape.size() != 4) return std::string("abcdefghijkl").substr(0, shape.size());
    return shape[0] == shape[1] && shape[0] <= kLargestKernel && shape[2] != shape[3] ? "hwio" : "oihw";
}

template <typename Items>
Items reordered(const Items& items, const Order& order) {
    Items result;
    for (const std::size_t axis : order) result.push_back(items[axis]);
    return result;
}

}  // namespace

Rearrangements::Rearrangements(Shape from, Shape to) : m_from(std::move(from)), m_to(std::move(to)) {
    if (elementCount(m_from) != elementCount(m_to)) {
        addPadding();
        m_commonCount = m_list.size();
        return;
    }
    addAxisOrders();
    addRotaryRows();
    m_commonCount = m_list.size();
    addRegroupings();
}

void Rearrangements::addPadding() {
    if (elementCount(m_from) == 0 || !std::ranges::equal(m_from, m_to, std::less_equal{})) return;
    const std::string letters = lettersFor(m_from);
    std::string text = fmt::format("{0} -> {0}", spaced(letters));
    for (std::size_t axis = 0; axis < m_from.size(); ++axis) {
        if (m_from[axis] != m_to[axis]) text += fmt::format(", {}={}", letters[axis], m_to[axis]);
    }
    m_list.push_back({text, "padded with zeros to " + shapeText(m_to)});
}

void Rearrangements::addAxisOrders() {
    constexpr std::size_t kHighestRank = 5;
    Order order(m_from.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<Order> orders{order};
    while (order.size() <= kHighestRank && elementCount(m_from) > 0 && std::ranges::next_permutation(order).found)
        orders.push_back(order);
    // Where axes of size 1 make several orders one, the familiar name comes first.
    const std::string letters = lettersFor(m_from);
    std::ranges::stable_sort(orders, {}, [&](const Order& each) {
        const Shape shape = reordered(m_from, each);
        const std::string name = reordered(letters, each);
        const bool fits = equalButForUnitAxes(shape, m_to);
        return std::tuple(!fits, name != letters, shape != m_to, name != "hwio" && name != "oihw");
    });
    for (const Order& each : orders) {
        const std::string name = reordered(letters, each);
        if (name == letters) {
            m_list.push_back({"plain", "unchanged"});
            continue;
        }
        m_list.push_back({fmt::format("{} -> {}", spaced(letters), spaced(name)),
                          each.size() == 2   ? "transposed"
                          : each.size() == 4 ? fmt::format("reordered from {} to {}", upper(letters), upper(name))
                                             : "transposed to the axes " + shapeText({each.begin(), each.end()})});
    }
}

void Rearrangements::addRotaryRows() {
    if (m_from.empty() || m_from.size() > 2 || elementCount(m_from) == 0) return;
    for (const bool back : {false, true}) {
        for (const std::int64_t heads : divisorsOf(m_from[0])) {
            if (m_from[0] / heads % 2 != 0 || m_from[0] / heads == 2) continue;
            m_list.push_back(
                {fmt::format("({}) ... -> ({}) ..., h=={}, two==2", back ? "h d two" : "h two d",
                             back ? "h two d" : "h d two", heads),
                 fmt::format("permuted {}for {} head{}", back ? "back " : "", heads, heads == 1 ? "" : "s"),
                 back ? 0 : heads});
        }
    }
}

/// One axis of a vector or matrix is split as (g p q) and merged as (g q p), with or without a transposition.
void Rearrangements::addRegroupings() {
    constexpr std::size_t kMost = 4000;
    if (m_from.size() > 2 || elementCount(m_from) == 0) return;
    const auto add = [&](std::size_t axis, bool transposed, std::int64_t groups, std::int64_t outer) {
        const std::string_view group = groups > 1 ? "g " : "";
        std::vector<std::string> left(m_from.size(), "x");
        std::vector<std::string> right = left;
        left[axis] = fmt::format("({}p q)", group);
        right[transposed ? 1 - axis : axis] = fmt::format("({}q p)", group);
        m_list.push_back(
            {fmt::format("{} -> {}, {}p=={}", join(left, " "), join(right, " "),
                         groups > 1 ? fmt::format("g=={}, ", groups) : "", outer),
             fmt::format("{0}flattened in another order ({1} {2}{3}×{4} to {2}{4}×{3})",
                         transposed ? "transposed and " : "",
                         m_from.size() == 1 ? "from"
                         : axis == 0        ? "rows from"
                                            : "columns from",
                         groups > 1 ? fmt::format("{}×", groups) : "", outer, m_from[axis] / groups / outer)});
    };
    for (const bool transposed : {false, true}) {
        const Shape shape = transposed ? Shape(m_from.rbegin(), m_from.rend()) : m_from;
        if (!equalButForUnitAxes(shape, m_to) || (transposed && m_from.size() < 2)) continue;
        for (std::size_t axis = m_from.size(); axis-- > 0;) {
            for (const std::int64_t groups : divisorsOf(m_from[axis])) {
                for (const std::int64_t outer : divisorsOf(m_from[axis] / groups)) {
                    if (outer > 1 && m_list.size() < kMost) add(axis, transposed, groups, outer);
                }
            }
        }
    }
}

const Layout& Rearrangements::layoutAt(std::size_t i) const {
    if (!m_list[i].layout) m_list[i].layout = Layout::make(m_list[i].text, m_from, DType::Float32);
    return *m_list[i].layout;
}

DescribedOrder Rearrangements::describe(const Layout& layout) const {
    DescribedOrder found{layout.text(), fmt::format("rearranged as '{}'", layout.text())};
    const std::int64_t count = layout.slotCount();
    Shape made = layout.deviceShape();
    for (std::size_t i = 0; i < m_list.size() && count == elementCount(m_to); ++i) {
        const auto agreesAt = [&](std::int64_t slot) {
            return slot >= count || layoutAt(i).indexAt(slot) == layout.indexAt(slot);
        };
        if (!agreesAt(count / 3) || !agreesAt(count / 7 + 1) || !sameBytes(layoutAt(i), layout)) continue;
        found = m_list[i];
        made = layoutAt(i).deviceShape();
        break;
    }
    if (count == elementCount(m_to) && !areRegroupings(made, m_to)) {
        found.words = (found.words == "unchanged" ? "" : found.words + " and ") + "reshaped to " + shapeText(m_to);
        found.heads = 0;
    }
    return found;
}

}  // namespace layoutscope::auditing
