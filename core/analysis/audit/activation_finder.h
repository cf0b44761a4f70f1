#pragma once

#include "core/analysis/audit/activation.h"
#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/graph_constants.h"

namespace layoutscope::auditing {

/// The side must outlive it, and its entries must not move.
class ActivationFinder {
public:
    explicit ActivationFinder(const Checkpoint& side);

    [[nodiscard]] bool hasGraph() const { return !m_constants.graphs().empty(); }
    /// The one after the first operator that reads this weight, past biases, BatchNorms and sums with other results.
    /// Empty if the graph leaves any doubt, as an unknown operator does.
    [[nodiscard]] std::optional<Activation> after(const TensorEntry& weight) const;
    /// That of a copy of this weight's layer which only spells out its activation. Null if there is none.
    [[nodiscard]] const TensorEntry* biasOfTwin(const TensorEntry& weight) const;
    /// By their weights, the layers that read an activation's result, give or take a pooling. Each has that activation.
    [[nodiscard]] std::map<const TensorEntry*, Activation> beforeLayers() const;

private:
    class Tracer;

    const Checkpoint& m_side;
    GraphConstants m_constants;
};

}  // namespace layoutscope::auditing
