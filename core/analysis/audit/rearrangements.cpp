#include "core/analysis/audit/rearrangements.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "core/analysis/audit/check.h"
#include "core/base/text.h"
#include "core/convert/equivalence.h"
#include "core/io/shape_fit.h"

namespace layoutscope::auditing {
namespace {

using Order = std::vector<std::size_t>;

Shape squeezed(Shape shape) {
    std::erase(shape, 1);
    return shape;
}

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

struct Sums {
    double count = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;

    void add(double a, double b) {
        if (!std::isfinite(a) || !std::isfinite(b)) return;
        *this = {count + 1, x + a, y + b, xx + a * a, yy + b * b, xy + a * b};
    }

    void fill(Screen::Score& score) const {
        constexpr double kFewest = 12;
        const double spreadX = count * xx - x * x;
        const double spreadY = count * yy - y * y;
        if (count < kFewest || spreadX <= 1e-12 * count * xx || spreadY <= 1e-12 * count * yy) return;
        score.correlation = (count * xy - x * y) / std::sqrt(spreadX * spreadY);
        score.fit.scale = (count * xy - x * y) / spreadX;
        score.fit.bias = (y - score.fit.scale * x) / count;
    }
};

}  // namespace

std::optional<Layout> layoutIfFits(const std::string& text, const Shape& shape, DType dtype) {
    try {
        return Layout::make(text, shape, dtype);
    } catch (const Error&) {
        return std::nullopt;
    }
}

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
        const bool fits = squeezed(shape) == squeezed(m_to);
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
        if (squeezed(shape) != squeezed(m_to) || (transposed && m_from.size() < 2)) continue;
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

Rearrangement Rearrangements::describe(const Layout& layout) const {
    Rearrangement found{layout.text(), fmt::format("rearranged as '{}'", layout.text())};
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

Screen::Screen(const Operand& reference, const Operand& other)
    : m_reference(reference), m_other(other), m_tolerance(castTolerance(reference, other)) {
    constexpr std::int64_t kSamples = 96;
    std::mt19937_64 random(other.count());
    std::vector<std::int64_t> slots(std::min(kSamples, other.count()));
    std::iota(slots.begin(), slots.end(), 0);
    if (other.count() > kSamples)
        std::ranges::generate(slots, [&] { return static_cast<std::int64_t>(random() % other.count()); });
    std::ranges::shuffle(slots, random);
    addSlots(slots);
}

void Screen::addSlots(const std::vector<std::int64_t>& slots) {
    for (const std::int64_t slot : slots) m_samples.emplace_back(slot, m_other.atPosition(slot));
}

bool Screen::isFlat() const {
    return std::ranges::all_of(m_samples,
                               [&](const auto& sample) { return sample.second.value == m_samples[0].second.value; });
}

double Screen::Score::rank() const {
    // Values that were scaled or disturbed agree only by chance, but still correlate.
    return share >= 0.9 ? 1 + share : correlates() ? std::abs(correlation) : share * 0.9;
}

Screen::Score Screen::score(const Layout& layout) const {
    return scoreOf(layout, false);
}

Screen::Score Screen::scoreOf(const Layout& layout, bool hasty) const {
    constexpr std::size_t kFirstLook = 16;
    Sums sums;
    std::size_t seen = 0;
    std::size_t agreeing = 0;
    Score score;
    for (const auto& [slot, other] : m_samples) {
        const std::optional<Index> index = layout.indexAt(slot);
        const Operand::Value reference = index ? m_reference.at(*index) : Operand::Value{};
        const Tolerance tolerance{m_tolerance.relative, m_tolerance.absolute + reference.errorBound + other.errorBound};
        agreeing += tolerance.admits(reference.value, other.value) ? 1 : 0;
        sums.add(reference.value, other.value);
        ++seen;
        if (seen != kFirstLook || !hasty || 2 * agreeing >= seen) continue;
        sums.fill(score);
        if (std::abs(score.correlation) < 0.6) return {};
    }
    score.share = seen == 0 ? 1 : static_cast<double>(agreeing) / static_cast<double>(seen);
    sums.fill(score);
    return score;
}

Screen::Best Screen::best(const std::vector<Layout>& hints, const Rearrangements& list, std::size_t count,
                          double enough) const {
    Best best;
    for (std::size_t i = 0; i < hints.size() + count && (!best.layout || best.score.share < enough); ++i) {
        const Layout& layout = i < hints.size() ? hints[i] : list.layoutAt(i - hints.size());
        const Score score = scoreOf(layout, best.layout.has_value());
        if (!best.layout || score.rank() > best.score.rank()) best = {layout, score};
    }
    return best;
}

}  // namespace layoutscope::auditing
