#include "core/analysis/audit/graph_orders.h"

#include <algorithm>

#include "core/analysis/audit/model_names.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// Empty if no operator gives them a meaning.
std::string axesOf(const Piece& piece) {
    const std::optional<ConstantUse>& use = piece.entry->use;
    return use && use->axes.size() == piece.shape().size() ? use->axes : "";
}

/// The axes of a tensor with no operator, by its name and its partner's operator. `dense` is for a matrix.
std::string assumedAxesOf(const Piece& piece, const Piece& partner, const std::string& dense) {
    const Words words = wordsOf(piece.entry->name);
    const std::size_t rank = piece.shape().size();
    const std::string op = toLower(partner.entry->use->op);
    const bool backwards = std::ranges::any_of(std::array{"transpose", "deconv", "backprop"},
                                               [&](const char* word) { return op.find(word) != std::string::npos; });
    if (words.empty() || rank < 2 || rank > 5) return "";
    const std::string kernel = std::string("dhw").substr(5 - rank);
    if (words.back() == "weight") return rank == 2 ? dense : (backwards ? "io" : "oi") + kernel;
    const bool isKernel = words.back() == "kernel" || namesKerasVariable(piece.entry->name);
    // An attention's kernels have an axis for the heads.
    if (isKernel && rank == 3 && partner.shape().size() == 2)
        return std::ranges::count(words, "output") > 0 ? "iio" : "ioo";
    return isKernel ? kernel + (backwards ? "oi" : "io") : "";
}

/// Axes with one letter are merged. Empty unless the axes are the same ones, but for new ones of size 1, and the order
/// gives just the other's shape.
std::optional<AxisOrder> orderBetween(const Pair& pair, const std::string& from, const std::string& to) {
    const Shape before = pair.reference.shape();
    if (from.empty() || from.size() != before.size()) return std::nullopt;
    AxisOrder order;
    Shape after;
    for (const char letter : to) {
        after.push_back(1);
        for (std::size_t axis = from.find(letter); axis != std::string::npos; axis = from.find(letter, axis + 1)) {
            order.push_back(axis);
            after.back() *= before[axis];
        }
    }
    return order.size() == before.size() && after == pair.other.shape() ? std::optional(order) : std::nullopt;
}

/// With `dense` as the axes of a matrix that is called `weight` and has none.
std::optional<AxisOrder> orderAssuming(const Pair& pair, const std::string& dense) {
    if (!pair.reference.entry->use && !pair.other.entry->use) return std::nullopt;
    const auto axes = [&](const Piece& piece, const Piece& partner) {
        return piece.entry->use ? axesOf(piece) : assumedAxesOf(piece, partner, dense);
    };
    return orderBetween(pair, axes(pair.reference, pair.other), axes(pair.other, pair.reference));
}

/// How the side without a graph keeps dense layers: GPT-2 has its inputs first. Empty if it does both.
std::string denseAxesIn(const std::vector<Pair>& pairs) {
    /// Beside so many matrices of one kind, a single other one is a tensor of its own sort, as MobileBERT's head is.
    constexpr int kFewestOutvoting = 4;
    std::map<std::string, int> shown;
    for (const Pair& pair : pairs) {
        if (pair.how == PairedBy::Tie || namesVocabulary(pair.reference.entry->name)) continue;
        const bool outputsFirst = orderAssuming(pair, "oi").has_value();
        if (outputsFirst != orderAssuming(pair, "io").has_value()) ++shown[outputsFirst ? "oi" : "io"];
    }
    const auto prevails = [&](const char* axes, const char* rival) {
        return shown[rival] == 0 || (shown[rival] == 1 && shown[axes] >= kFewestOutvoting);
    };
    return prevails("oi", "io") ? "oi" : prevails("io", "oi") ? "io" : "";
}

}  // namespace

std::vector<std::optional<Expectation>> graphExpectations(const std::vector<Pair>& pairs) {
    const std::string dense = denseAxesIn(pairs);
    std::vector<std::optional<Expectation>> expectations(pairs.size());
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        std::optional<AxisOrder> order = orderAssuming(pairs[i], dense);
        if (!order) order = orderAssuming(pairs[i], "ec");
        const std::optional<ConstantUse>& use = pairs[i].other.entry->use;
        if (use && use->role == ConstantRole::Bias &&
            pairs[i].reference.shape().size() > pairs[i].other.shape().size() &&
            pairs[i].reference.count() == pairs[i].other.count())
            order = axisOrdersBetween(pairs[i].reference.shape(), pairs[i].reference.shape()).at(0);
        // No layer gives a table's axes a meaning, so those of other tensors say nothing about it.
        const auto longAxesOf = [](Shape shape) {
            std::erase(shape, 1);
            return shape;
        };
        if (isOperand(*pairs[i].reference.entry) && isOperand(*pairs[i].other.entry) &&
            longAxesOf(pairs[i].reference.shape()) == longAxesOf(pairs[i].other.shape()) &&
            pairs[i].reference.shape().size() == 2)
            order = AxisOrder{0, 1};
        if (order && elementCount(pairs[i].reference.shape()) > 0)
            expectations[i] = Expectation{{layoutOf(*order, pairs[i].reference.shape())}, Basis::Description};
    }
    return expectations;
}

}  // namespace layoutscope::auditing
