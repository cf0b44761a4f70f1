// The shapes settle where each axis went, unless two have the same extent. Then the tensor follows the most similarly
// named one in which those two differ: a square q_proj is transposed if the oblong up_proj is.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/audit/expectation.h"
#include "core/analysis/audit/graph_orders.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/search/known_layouts.h"

namespace layoutscope::auditing {
namespace {

/// Pairs that are alike in all but the numbers in their names.
struct Family {
    Shape shape;
    std::vector<AxisOrder> orders;
    bool keptItsName = false;
    Words referenceWords;
    Words otherWords;
    bool isStacked = false;  ///< Each is one of a stack, as experts are. Other code handles those.
    int members = 0;
    std::optional<Expectation> expectation;

    /// Whether axis `a` ends up before `b`. Empty if the shapes do not tell.
    [[nodiscard]] std::optional<bool> keepsOrder(std::size_t a, std::size_t b) const {
        const auto count = std::ranges::count_if(orders, [&](const AxisOrder& order) { return precedes(order, a, b); });
        if (orders.empty() || shape[a] == 1 || shape[b] == 1 || (count > 0 && count < std::ssize(orders))) return {};
        return count > 0;
    }

    [[nodiscard]] static bool precedes(const AxisOrder& order, std::size_t a, std::size_t b) {
        return std::ranges::find(order, a) < std::ranges::find(order, b);
    }
};

using Families = std::map<std::tuple<Words, Words, Shape, Shape>, Family>;

/// What the nearest families do with two axes. Empty if none tells, or they are split evenly.
std::optional<bool> siblingsKeepOrder(const Family& own, const Families& families, std::size_t a, std::size_t b) {
    std::map<std::tuple<bool, int, int>, int> votesByNearness;
    // Names that share nothing make a family of each tensor, and all against all would take too long.
    constexpr std::size_t kMostAsked = 512;
    for (const auto& [key, family] : families | std::views::take(kMostAsked)) {
        if (family.shape.size() != own.shape.size() || family.keptItsName != own.keptItsName) continue;
        if (const std::optional<bool> keeps = family.keepsOrder(a, b)) {
            votesByNearness[{family.isStacked == own.isStacked, sharedWords(own.otherWords, family.otherWords),
                             sharedWords(own.referenceWords, family.referenceWords)}] += *keeps ? 1 : -1;
        }
    }
    if (votesByNearness.empty() || votesByNearness.rbegin()->second == 0) return std::nullopt;
    return votesByNearness.rbegin()->second > 0;
}

/// Tensors of one role are treated alike. Null unless as many of this one's role have two axes the other way round.
const Family* unlikeItsRole(const Family& own, const Families& families) {
    const auto isUnit = [](std::int64_t extent) { return extent == 1; };
    for (std::size_t b = 1; b < own.shape.size(); ++b) {
        for (std::size_t a = 0; a < b; ++a) {
            const std::optional<bool> keeps = own.keepsOrder(a, b);
            const Family* rival = nullptr;
            int lead = 0;
            for (auto at = families.lower_bound({own.referenceWords, own.otherWords, {}, {}});
                 keeps && at != families.end() && at->second.referenceWords == own.referenceWords &&
                 at->second.otherWords == own.otherWords;
                 ++at) {
                const Family& mate = at->second;
                // A depthwise filter, with its axis of size 1, is another kind than a full one.
                if (!std::ranges::equal(mate.shape, own.shape, {}, isUnit, isUnit) || !mate.keepsOrder(a, b)) continue;
                lead += mate.keepsOrder(a, b) == keeps ? mate.members : -mate.members;
                if (mate.keepsOrder(a, b) != keeps) rival = &mate;
            }
            if (rival != nullptr && lead <= 0) return rival;
        }
    }
    return nullptr;
}

Expectation padded(const Shape& from, const Shape& to) {
    if (elementCount(from) == 0 || !std::ranges::equal(from, to, std::less_equal{})) return {};
    const std::string letters = axisLetters(from);
    std::string text = fmt::format("{0} -> {0}", fmt::join(letters, " "));
    for (std::size_t axis = 0; axis < letters.size(); ++axis) {
        if (from[axis] != to[axis]) text += fmt::format(", {}={}", letters[axis], to[axis]);
    }
    const std::optional<Layout> layout = tryLayout(text, from, DType::Float32);
    return layout ? Expectation{{*layout}} : Expectation{};
}

Expectation fromShapes(const Family& own, const Shape& otherShape, const Families& families) {
    if (own.orders.empty()) return padded(own.shape, otherShape);
    if (const Family* rival = unlikeItsRole(own, families))
        return {{layoutOf(rival->orders[0], own.shape)}, Basis::Siblings};
    std::vector<AxisOrder> orders = own.orders;
    Basis basis = Basis::Shapes;
    for (std::size_t b = 1; b < own.shape.size() && orders.size() > 1; ++b) {
        for (std::size_t a = 0; a < b; ++a) {
            const bool open = own.shape[a] > 1 && own.shape[b] > 1 && !own.keepsOrder(a, b);
            const std::optional<bool> keeps = open ? siblingsKeepOrder(own, families, a, b) : std::nullopt;
            const auto departs = [&](const AxisOrder& order) { return Family::precedes(order, a, b) != *keeps; };
            if (!keeps || std::ranges::all_of(orders, departs)) continue;
            std::erase_if(orders, departs);
            basis = Basis::Siblings;
        }
    }
    return {{layoutOf(orders[0], own.shape)}, basis};
}

/// A dense layer reads its inputs in the order that the last feature map was flattened in. If the convolutions changed
/// between channels first and last, it may have been regrouped to suit.
void allowRegrouping(const Family& convolution, const Shape& shape, Expectation& expectation) {
    const bool outputsLast = axisLetters(convolution.shape) == "hwio";
    const std::int64_t channels = convolution.shape[outputsLast ? 3 : 0];
    const std::int64_t inputs = shape[outputsLast ? 0 : 1];
    if (channels < 2 || inputs <= channels || inputs % channels != 0) return;
    for (const std::int64_t outer : std::set{channels, inputs / channels}) {
        const std::string text =
            fmt::format("{}, p=={} | {}", outputsLast ? "(p q) x -> (q p) x" : "x (p q) -> x (q p)", outer,
                        expectation.layouts[0].text());
        if (std::ranges::count(expectation.layouts, text, &Layout::text) == 0)
            expectation.layouts.push_back(Layout::make(text, shape, DType::Float32));
    }
}

}  // namespace

std::vector<Expectation> inferExpectations(const std::vector<Pair>& pairs, const Listing& reference,
                                           const Listing& other) {
    Families families;
    std::vector<Family*> familyOf;
    for (const Pair& pair : pairs) {
        const Shape shape = pair.reference.shape();
        const Words before = roleOf(pair.reference.entry->name);
        const Words after = roleOf(pair.other.entry->name);
        const auto [at, isNew] = families.try_emplace({before, after, shape, pair.other.shape()});
        if (isNew)
            at->second = {shape,
                          axisOrdersBetween(shape, pair.other.shape()),
                          pair.how == PairedBy::Name,
                          before,
                          after,
                          pair.other.part && pair.other.shape().size() > shape.size()};
        ++at->second.members;
        familyOf.push_back(&at->second);
    }
    std::vector<const Family*> movedConvolutions;
    for (const auto& [key, family] : families) {
        if (family.shape.size() == 4 && !family.orders.empty() && !std::ranges::is_sorted(family.orders[0]))
            movedConvolutions.push_back(&family);
    }

    const std::vector<std::optional<Expectation>> byDescription = describedExpectations(pairs, reference, other);
    const std::vector<std::optional<Expectation>> byOperators = graphExpectations(pairs);
    std::vector<Expectation> expectations;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        Family& family = *familyOf[i];
        const std::optional<Expectation>& described = byDescription[i] ? byDescription[i] : byOperators[i];
        if (!described && !family.expectation)
            family.expectation = fromShapes(family, pairs[i].other.shape(), families);
        Expectation& expectation = expectations.emplace_back(described ? *described : *family.expectation);
        // A graph that was made of a Keras model flattens as that does.
        const bool flattensAlike = pairs[i].other.entry->use && namesKerasWeight(pairs[i].reference.entry->name);
        if (family.shape.size() != 2 || expectation.layouts.empty() || flattensAlike) continue;
        for (const Family* convolution : movedConvolutions) allowRegrouping(*convolution, family.shape, expectation);
    }
    return expectations;
}

}  // namespace layoutscope::auditing
