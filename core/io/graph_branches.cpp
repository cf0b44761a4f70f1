// Parallel layers of one shape differ only in where their results go. So each value is traced to the one layer that it
// comes from, through whatever has no weights: a bias, a rotation, a split into heads.
//
// In softmax(A B) V, the second product sums over the keys. Those are B's if it sums over the scores' columns, and else
// A's. In f(G) * U, the gate is the one with the function.

#include "core/io/graph_branches.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/text.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kNoLayer = -1;
constexpr std::int64_t kSeveralLayers = -2;

/// Where a value comes from.
struct Descent {
    std::int64_t layer = kNoLayer;
    bool isLinear = false;  ///< Nothing but a bias has changed it since.
    /// For a product of two layers' results that has not been transposed: the left one and the right one.
    std::optional<std::array<std::int64_t, 2>> factors;
    bool hadSoftmax = false;
    bool isScaled = false;  ///< By one number.
};

struct Part {
    std::int64_t layer = 0;
    std::size_t place = 0;
};

class BranchTracer {
public:
    BranchTracer(const Listing& listing, Wiring& wiring) : m_listing(listing), m_wiring(wiring) {}

    void follow(const GraphNode& node, std::int64_t order) {
        Descent result = resultOf(node, order);
        const Descent whole = descentOf(node.input(0));
        const bool cuts = toLower(node.op).ends_with("split") && whole.isLinear && whole.layer >= 0 &&
                          whole.layer < std::ssize(m_wiring.operators);
        if (cuts) m_wiring.operators[whole.layer].parts.assign(node.outputs.size(), Branch::Unknown);
        if (result.layer >= 0 && result.layer != order && !m_wiring.operators[order].constants.empty())
            m_followers.emplace_back(order, result.layer);
        for (std::size_t place = 0; place < node.outputs.size(); ++place) {
            if (cuts) {
                result = {.layer = std::ssize(m_wiring.operators) + std::ssize(m_parts), .isLinear = true};
                m_parts[result.layer] = {whole.layer, place};
            }
            m_descents[node.outputs[place]] = result;
        }
    }

    /// A bias or a norm is in the branch of the layer before it.
    void markFollowers() {
        for (const auto& [order, layer] : m_followers) {
            const Wiring::Operator& whole = m_wiring.operators[wholeOf(layer)];
            Wiring::Operator& follower = m_wiring.operators[order];
            if (!m_parts.contains(layer)) {
                follower.branch = whole.branch;
                follower.parts = whole.parts;
            } else if (m_parts.at(layer).place < whole.parts.size()) {
                follower.branch = whole.parts[m_parts.at(layer).place];
            }
        }
    }

private:
    [[nodiscard]] Descent descentOf(std::int64_t value) const {
        return m_descents.contains(value) ? m_descents.at(value) : Descent{};
    }

    /// Only if all are layers, and different ones.
    void mark(const std::map<std::int64_t, Branch>& branches, std::size_t count) {
        if (branches.size() != count || branches.begin()->first < 0) return;
        for (const auto& [layer, branch] : branches) {
            Wiring::Operator& whole = m_wiring.operators[wholeOf(layer)];
            if (!m_parts.contains(layer)) {
                whole.branch = branch;
            } else if (m_parts.at(layer).place < whole.parts.size()) {
                whole.parts[m_parts.at(layer).place] = branch;
            }
        }
    }

    [[nodiscard]] std::int64_t wholeOf(std::int64_t layer) const {
        return m_parts.contains(layer) ? m_parts.at(layer).layer : layer;
    }

    [[nodiscard]] bool isMatrix(const Wiring::Read& read) const {
        return read.role == ConstantRole::Weight &&
               std::ranges::count_if(m_listing.tensors[read.constant].shape,
                                     [](std::int64_t extent) { return extent > 1; }) > 1;
    }

    Descent resultOf(const GraphNode& node, std::int64_t order) {
        const std::string op = toLower(node.op);
        const auto isCalled = [&](const char* word) { return op.find(word) != std::string::npos; };
        Descent first = descentOf(node.input(0));
        if (first.factors && (isCalled("transpose") || isCalled("permute"))) {
            // Keras 2 multiplies the keys by the queries, and then turns the scores.
            const std::vector<std::int64_t>& axes = node.permutation;
            const std::int64_t last = std::ssize(axes) - 1;
            std::ranges::reverse(*first.factors);
            if (last < 1 || axes[last] != last - 1 || axes[last - 1] != last) first.factors.reset();
        }
        if (node.passing != Passing::Consumed) return first;
        if (op.starts_with("shape")) return {};

        std::vector<GraphInput> matrices;
        std::ranges::copy_if(node.inputs, std::back_inserter(matrices), [](const GraphInput& input) {
            return input.meaning.axes.find('o') != std::string_view::npos;
        });
        const std::vector<Wiring::Read>& constants = m_wiring.operators[order].constants;
        if (!matrices.empty() && std::ranges::any_of(constants, [&](const auto& read) { return isMatrix(read); }))
            return {.layer = order, .isLinear = true};
        if (matrices.size() == 2 && constants.empty()) return productOf(matrices[0], matrices[1]);

        const Descent second = descentOf(node.input(1));
        if (isCalled("attention") || op == "sdpa") {
            mark({{first.layer, Branch::Query},
                  {second.layer, Branch::Key},
                  {descentOf(node.input(2)).layer, Branch::Value}},
                 3);
        } else if (node.inputs.size() == 2 && node.inputs[0].meaning.role == ConstantRole::Weight &&
                   first.isLinear != second.isLinear) {
            mark({{(first.isLinear ? second : first).layer, Branch::Gate},
                  {(first.isLinear ? first : second).layer, Branch::Up}},
                 2);
        }
        Descent result = joinedInputsOf(node);
        result.hadSoftmax = result.hadSoftmax || isCalled("softmax");
        const auto isNumber = [&](const Wiring::Read& read) {
            return elementCount(m_listing.tensors[read.constant].shape) == 1;
        };
        // ncnn keeps such a number among a layer's settings.
        if (((isCalled("mul") || isCalled("div")) && std::ranges::any_of(constants, isNumber)) ||
            (op == "binaryop" && node.inputs.size() == 1))
            result.isScaled = true;
        result.isLinear =
            constants.size() == 1 && constants[0].role == ConstantRole::Bias && (first.isLinear || second.isLinear);
        return result;
    }

    [[nodiscard]] Descent joinedInputsOf(const GraphNode& node) const {
        Descent result;
        for (const GraphInput& input : node.inputs) {
            const Descent each = descentOf(input.value);
            // A rope splits a head, and joins its halves again.
            if (each.layer != kNoLayer && each.layer != result.layer)
                result.layer = result.layer == kNoLayer                       ? each.layer
                               : wholeOf(result.layer) == wholeOf(each.layer) ? wholeOf(each.layer)
                                                                              : kSeveralLayers;
            result.isScaled = result.isScaled || (each.isScaled && each.layer != kNoLayer);
            if (!each.factors) continue;
            if (result.factors && result.factors != each.factors) return {kSeveralLayers};
            result.factors = each.factors;
            result.hadSoftmax = result.hadSoftmax || each.hadSoftmax;
        }
        return result;
    }

    Descent productOf(const GraphInput& left, const GraphInput& right) {
        const std::array layers{descentOf(left.value).layer, descentOf(right.value).layer};
        for (const int side : {0, 1}) {
            const GraphInput& input = side == 0 ? left : right;
            const Descent scores = descentOf(input.value);
            if (!scores.factors || !scores.hadSoftmax) continue;
            const int keys = input.meaning.axes == "oi" ? 1 : 0;
            mark({{scores.factors->at(1 - keys), Branch::Query},
                  {scores.factors->at(keys), Branch::Key},
                  {layers.at(1 - side), Branch::Value}},
                 3);
            m_wiring.operators[wholeOf(scores.factors->at(1 - keys))].leavesScoresUnscaled = !scores.isScaled;
        }
        const bool isScaled = descentOf(left.value).isScaled || descentOf(right.value).isScaled;
        if (layers[0] >= 0 && layers[1] >= 0) return {.layer = kSeveralLayers, .factors = layers, .isScaled = isScaled};
        // A rotation's angles are a product too, of nothing that a layer made.
        return {layers[0] == kNoLayer && layers[1] == kNoLayer ? kNoLayer : kSeveralLayers};
    }

    const Listing& m_listing;
    Wiring& m_wiring;
    std::unordered_map<std::int64_t, Descent> m_descents;
    std::vector<std::pair<std::int64_t, std::int64_t>> m_followers;  ///< Operators with constants, and their layers.
    /// The parts of fused layers count as layers, with numbers after the operators'.
    std::unordered_map<std::int64_t, Part> m_parts;
};

}  // namespace

void markBranches(std::span<const GraphNode> nodes, const Listing& listing, Wiring& wiring) {
    BranchTracer tracer(listing, wiring);
    for (std::int64_t order = 0; order < std::ssize(nodes); ++order) tracer.follow(nodes[order], order);
    tracer.markFollowers();
}

}  // namespace layoutscope
