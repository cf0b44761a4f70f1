#pragma once

// The single numbers that a graph multiplies by between its layers, such as an attention's scale.

#include "core/analysis/audit/attention_masks.h"
#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/known_shapes.h"

namespace layoutscope::auditing {

/// x · factor, or with a cap, cap · tanh(x · factor / cap).
struct Curve {
    double factor = 1;
    double cap = 0;
    const Wiring::Operator* end = nullptr;  ///< The operator that reads the result. Null if none does.
    Entries numbers;                        ///< The constants that it multiplies or divides by.
    std::vector<std::int64_t> masks;        ///< The values that it adds, or chooses by.
};

/// An attention whose scores the graph works out by ordinary operators, or by one that takes its scale as an input.
struct SpelledAttention {
    /// The last weights that the queries and the keys went through. Those of a norm count.
    std::array<const TensorEntry*, 2> weights{};
    std::optional<double> scale;  ///< Empty if the graph leaves a doubt.
    double cap = 0;
    std::optional<std::int64_t> headWidth;
    AttentionMask mask;
    std::optional<bool> isRotated;       ///< Whether a rope turns its queries. A graph always says.
    std::optional<std::int64_t> tokens;  ///< Of the keys, if the graph is for one length.
    Entries numbers;                     ///< The constants that make up its scale.
    bool hasUnturnedKeys = false;        ///< They were reshaped, where the product needs them transposed.
};

/// Each call gives nothing where the graph leaves any doubt.
class NumberPaths {
public:
    /// The graph must outlive it.
    explicit NumberPaths(const Checkpoint& graph) : m_graph(graph), m_constants(entriesOf(*graph.listing())) {}

    /// What the operators after this one make of its result. Biases are passed over, and masks if it `isMasked`.
    [[nodiscard]] std::optional<Curve> curveAfter(const Wiring& wiring, std::int64_t order,
                                                  bool isMasked = false) const;
    /// In the order in which they run.
    [[nodiscard]] std::vector<SpelledAttention> attentions() const;

private:
    class Origins;

    /// Of a constant, or of what a few operators work out from constants.
    [[nodiscard]] std::optional<double> numberAt(const Wiring& wiring, std::int64_t value, int depth = 0) const;
    /// What a product or a division multiplies this input of its by.
    [[nodiscard]] std::optional<double> factorOn(const Wiring& wiring, const GraphNode& node, std::size_t place) const;
    /// As the file states it, or as it follows from the inputs' shapes.
    [[nodiscard]] std::optional<std::int64_t> lastExtentOf(const Wiring& wiring, const GraphInput& input) const;
    /// Null for any format but ONNX.
    [[nodiscard]] const SteadySizes* sizesIn(const Wiring& wiring) const;
    /// What a fused attention multiplies its scores by.
    [[nodiscard]] std::optional<double> scaleOf(const Wiring& wiring, const GraphNode& attention) const;

    const Checkpoint& m_graph;
    GraphConstants m_constants;
    mutable std::map<const Wiring*, SteadySizes> m_sizes;  ///< Worked out when first asked for.
};

}  // namespace layoutscope::auditing
