// PyTorch keeps an LSTM's gates as input, forget, cell and output, and a GRU's as reset, update and new. Each runtime
// has an order of its own, stacks the two directions, and joins or adds the two biases.

#include <algorithm>

#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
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

/// `parts` has one or two tensors for each direction: a weight, or the input's and the state's bias.
TensorEntry joinedGates(const std::vector<std::vector<TensorEntry>>& parts, std::string_view order,
                        const Shape& shape) {
    std::vector<TensorEntry> sources;
    RowSums sums;
    for (const std::vector<TensorEntry>& direction : parts) {
        for (const std::string_view word : split(order, ' ')) {
            std::vector<RowTerm>& terms = sums.emplace_back();
            for (std::size_t i = 0; i < direction.size(); ++i) {
                if (word[0] != (i == 0 ? 'h' : 'i'))
                    terms.push_back({.row = word.back() - '0', .source = sources.size() + i});
            }
        }
        sources.insert(sources.end(), direction.begin(), direction.end());
    }
    return combinedRows(sources, sums, shape);
}

/// `kinds` are such as "weight_ih". The first of them becomes the result.
void joinLayer(Checkpoint& source, const std::string& state, const std::vector<std::string>& kinds,
               const GateOrder& order) {
    const std::size_t at = state.rfind("weight_hh_l");
    std::vector<std::vector<TensorEntry>> parts;
    std::vector<std::string> names;
    for (const char* direction : {"", "_reverse"}) {
        std::vector<TensorEntry> own;
        for (const std::string& kind : kinds) {
            const TensorEntry* entry = source.find(state.substr(0, at) + kind + state.substr(at + 9) + direction);
            if (entry != nullptr && !entry->shape.empty() && entry->shape[0] == source.find(state)->shape[0] &&
                (names.empty() || entry->shape == source.find(names[0])->shape))
                own.push_back(*entry);
        }
        if (own.size() < kinds.size()) break;
        for (const TensorEntry& entry : parts.emplace_back(own)) names.push_back(entry.name);
    }
    if (parts.empty()) return;
    const std::string_view words = kinds.size() == 1 ? order.weights : order.biases;
    Shape shape = parts[0][0].shape;
    shape[0] = shape[0] / gateCountOf(order) * std::ssize(split(words, ' '));
    shape.insert(shape.begin(), std::ssize(parts));
    source.usedUp.insert(names.begin() + 1, names.end());
    source.compute(names[0], Computation::Kind::Gates, Formula("gates"), {{"gates", joinedGates(parts, words, shape)}},
                   {names.begin() + 1, names.end()}, shape);
}

}  // namespace

void joinRecurrentGates(Checkpoint& source, const Checkpoint& target) {
    const Listing& graph = *target.listing();
    for (const GateOrder& order : kGateOrders) {
        const auto isRead = [&](const TensorEntry& entry) { return entry.use && entry.use->op.starts_with(order.op); };
        if (source.isGraph() || graph.format != order.format || std::ranges::none_of(graph.tensors, isRead)) continue;
        std::vector<std::string> states;
        for (const TensorEntry& entry : source.listing()->tensors) {
            if (entry.name.find("weight_hh_l") != std::string::npos && isDigit(entry.name.back()) &&
                entry.shape.size() == 2 && entry.shape[0] == gateCountOf(order) * entry.shape[1] && entry.shape[1] > 0)
                states.push_back(entry.name);
        }
        for (const std::string& state : states) {
            for (const std::vector<std::string>& kinds :
                 {std::vector<std::string>{"bias_ih", "bias_hh"}, {"weight_ih"}, {"weight_hh"}})
                joinLayer(source, state, kinds, order);
        }
    }
}

}  // namespace layoutscope::auditing
