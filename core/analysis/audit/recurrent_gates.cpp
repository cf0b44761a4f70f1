// PyTorch keeps an LSTM's gates as input, forget, cell and output, and a GRU's as reset, update and new. Each runtime
// has an order of its own, stacks the two directions, and joins or adds the two biases.

#include <algorithm>

#include <fmt/core.h>
#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/pairing.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// A word for each gate: PyTorch's number for it, after `i` or `h` if it is only the input's or only the state's bias.
struct GateOrder {
    std::string_view format;
    std::string_view op;
    std::string_view weights;
    std::string_view biases;
};

constexpr auto kGateOrders = std::to_array<GateOrder>({
    {"onnx", "LSTM", "0 3 1 2", "i0 i3 i1 i2 h0 h3 h1 h2"},
    {"onnx", "GRU", "1 0 2", "i1 i0 i2 h1 h0 h2"},
    {"onnx", "RNN", "0", "i0 h0"},
    {"openvino", "LSTM", "1 0 2 3", "1 0 2 3"},
    {"openvino", "GRU", "1 0 2", "1 0 i2 h2"},
    {"openvino", "RNN", "0", "0"},
    {"ncnn", "LSTM", "0 1 3 2", "0 1 3 2"},
    {"ncnn", "GRU", "0 1 2", "0 1 i2 h2"},
    {"ncnn", "RNN", "0", "0"},
});

std::int64_t gateCountOf(const GateOrder& order) {
    return std::ssize(split(order.weights, ' '));
}

/// A tensor whose rows are gates.
struct HeldGates {
    TensorEntry values;
    std::string words;       ///< As in GateOrder.
    std::int64_t first = 0;  ///< So many gates come before them.
};

/// What becomes one input of the operator: one or two tensors for each direction.
struct GateSet {
    std::vector<std::vector<HeldGates>> directions;
    Shape gate;  ///< The shape of one.
};

/// A word with no letter takes both biases, and a bias with no letter is the input's.
bool goesInto(std::string_view held, std::string_view wanted) {
    return held.back() == wanted.back() && (wanted.size() == 1 || wanted[0] == (held.size() == 1 ? 'i' : held[0]));
}

std::string wordsInOrder(const GateOrder& order, std::string_view letter = "") {
    std::string words;
    for (std::int64_t gate = 0; gate < gateCountOf(order); ++gate) words += fmt::format("{}{} ", letter, gate);
    return words.substr(0, words.size() - 1);
}

/// The first of its tensors becomes the result.
void joinGates(Checkpoint& source, const GateSet& set, const GateOrder& order) {
    if (set.directions.empty()) return;
    const std::vector<std::string_view> wanted = split(set.gate.size() == 1 ? order.biases : order.weights, ' ');
    std::vector<TensorEntry> sources;
    std::vector<std::string> names;
    RowSums sums;
    for (const std::vector<HeldGates>& direction : set.directions) {
        sums.resize(sums.size() + wanted.size());
        for (const auto& [values, words, first] : direction) {
            for (std::int64_t row = first; const std::string_view word : split(words, ' ')) {
                for (std::size_t i = 0; i < wanted.size(); ++i) {
                    if (goesInto(word, wanted[i]))
                        sums[sums.size() - wanted.size() + i].push_back({.row = row, .source = sources.size()});
                }
                ++row;
            }
            sources.push_back(values);
            if (std::ranges::count(names, values.name) == 0) names.push_back(values.name);
        }
    }
    Shape shape = set.gate;
    shape[0] *= std::ssize(wanted);
    shape.insert(shape.begin(), std::ssize(set.directions));
    source.usedUp.insert(names.begin() + 1, names.end());
    source.compute(names[0], Computation::Kind::Gates, Formula("gates"),
                   {{"gates", combinedRows(sources, sums, shape)}}, {names.begin() + 1, names.end()}, shape);
}

// Each of these gives the sets of the layer whose weight for the state this is, and else none.

std::vector<GateSet> setsOfPyTorch(const Checkpoint& source, const TensorEntry& state, const GateOrder& order) {
    constexpr std::string_view kKind = "weight_hh";
    const std::size_t at = state.name.rfind("weight_hh_l");
    if (at == std::string::npos || !isDigit(state.name.back()) || state.shape.size() != 2 ||
        state.shape[0] != gateCountOf(order) * state.shape[1])
        return {};
    std::vector<GateSet> sets;
    for (const std::vector<std::string>& kinds :
         {std::vector<std::string>{"bias_ih", "bias_hh"}, {"weight_ih"}, {"weight_hh"}}) {
        GateSet& set = sets.emplace_back();
        for (const char* direction : {"", "_reverse"}) {
            std::vector<HeldGates> own;
            for (const std::string& kind : kinds) {
                const TensorEntry* entry =
                    source.find(std::string(state.name).replace(at, kKind.size(), kind) + direction);
                if (entry == nullptr || entry->shape.size() != 3 - kinds.size() || entry->shape[0] != state.shape[0])
                    continue;
                Shape gate = entry->shape;
                gate[0] = state.shape[1];
                if (set.gate.empty()) set.gate = gate;
                if (gate == set.gate)
                    own.push_back(
                        {*entry, wordsInOrder(order, kinds.size() == 1 ? "" : kind.substr(kind.size() - 2, 1))});
            }
            if (own.size() < kinds.size()) break;
            set.directions.push_back(own);
        }
    }
    return sets;
}

/// Keras has each direction in a cell of its own, with the inputs first, and a GRU's update gate before its reset gate.
std::vector<GateSet> setsOfKeras(const Checkpoint& source, const TensorEntry& state, const GateOrder& order) {
    const std::string scope = scopeOf(state.name);
    const bool isNumbered = state.name.ends_with("cell/vars/1");
    if ((!isNumbered && leafOf(state.name) != "recurrent_kernel") || state.shape.size() != 2 ||
        state.shape[1] != gateCountOf(order) * state.shape[0])
        return {};
    const std::string ending = state.name.ends_with(":0") ? ":0" : "";
    const bool isGru = order.op == "GRU";
    const std::string words = isGru ? "1 0 2" : wordsInOrder(order);
    std::vector<GateSet> sets;
    const TensorEntry* ofInput = source.find(scope + (isNumbered ? "0" : "kernel") + ending);
    for (const TensorEntry* kernel : {ofInput, &state}) {
        if (kernel == nullptr || kernel->shape.size() != 2 || kernel->shape[1] != state.shape[1]) continue;
        TensorEntry rows =
            formulaEntry(Formula("transpose(x)"), {{"x", *kernel}}, {kernel->shape[1], kernel->shape[0]});
        rows.name = kernel->name;
        sets.push_back({{{{rows, words}}}, {state.shape[0], kernel->shape[0]}});
    }
    const TensorEntry* bias = source.find(scope + (isNumbered ? "2" : "bias") + ending);
    const bool hasBoth = isGru && bias != nullptr && bias->shape == Shape{2, state.shape[1]};
    if (hasBoth || (bias != nullptr && bias->shape == Shape{state.shape[1]}))
        sets.push_back({{{{*bias, hasBoth ? "i1 i0 i2 h1 h0 h2" : words}}}, {state.shape[0]}});
    return sets;
}

/// Makes one set of the two cells of each `Bidirectional`.
void joinDirections(std::vector<GateSet>& sets) {
    constexpr std::string_view kBackward = "/backward_";
    const auto nameOf = [](const GateSet& set) {
        return set.directions.size() == 1 ? set.directions[0][0].values.name : "";
    };
    for (GateSet& backward : sets) {
        std::string name = nameOf(backward);
        const std::size_t at = name.find(kBackward);
        if (at == std::string::npos) continue;
        const auto forward = std::ranges::find(sets, name.replace(at, kBackward.size(), "/forward_"), nameOf);
        if (forward != sets.end() && forward->gate == backward.gate)
            forward->directions.push_back(std::exchange(backward.directions, {})[0]);
    }
}

/// Any constant of ONNX's operator gives its own set.
std::vector<GateSet> setsOfOnnx(const TensorEntry& entry, const GateOrder& order) {
    const auto isOwn = [&](const GateOrder& each) { return each.format == "onnx" && each.op == order.op; };
    const GateOrder& own = *std::ranges::find_if(kGateOrders, isOwn);
    if (order.format == "onnx" || !entry.use || entry.use->op != order.op || entry.use->role > ConstantRole::Bias ||
        entry.shape.size() != (entry.use->role == ConstantRole::Bias ? 2 : 3) || entry.shape[0] > 2)
        return {};
    const std::string words(entry.shape.size() == 2 ? own.biases : own.weights);
    const std::int64_t count = std::ssize(split(words, ' '));
    if (entry.shape[1] % count != 0) return {};
    GateSet set{.gate = {entry.shape.begin() + 1, entry.shape.end()}};
    set.gate[0] /= count;
    for (std::int64_t direction = 0; direction < entry.shape[0]; ++direction)
        set.directions.push_back({{entry, words, direction * count}});
    return {set};
}

}  // namespace

void joinRecurrentGates(Checkpoint& source, const Checkpoint& target) {
    const Listing& graph = *target.listing();
    for (const GateOrder& order : kGateOrders) {
        const auto isRead = [&](const TensorEntry& entry) {
            return entry.use && entry.use->op.find(order.op) != std::string::npos;
        };
        if (graph.format != order.format || std::ranges::none_of(graph.tensors, isRead)) continue;
        std::vector<GateSet> sets;
        for (const TensorEntry& entry : source.listing()->tensors) {
            if (elementCount(entry.shape) == 0) continue;
            if (source.listing()->format == "onnx") {
                std::ranges::move(setsOfOnnx(entry, order), std::back_inserter(sets));
            } else if (!entry.use) {
                std::ranges::move(setsOfPyTorch(source, entry, order), std::back_inserter(sets));
                std::ranges::move(setsOfKeras(source, entry, order), std::back_inserter(sets));
            }
        }
        const auto runsBothWays = [&](const TensorEntry& entry) {
            return isRead(entry) && entry.use->role == ConstantRole::Weight && entry.shape.size() == 3 &&
                   entry.shape[0] == 2;
        };
        if (std::ranges::any_of(graph.tensors, runsBothWays)) joinDirections(sets);
        for (const GateSet& set : sets) joinGates(source, set, order);
    }
}

}  // namespace layoutscope::auditing
