#pragma once

// In a graph, what a constant is follows from the operator that reads it, and not from its name or its values.

#include <map>
#include <set>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

using Links = std::map<const TensorEntry*, const TensorEntry*>;

/// The bias of each weight that has one, by its graph or else by its names.
[[nodiscard]] Links biasesOf(const Checkpoint& side);

/// Whether the result of one constant's operator reaches the other's. Each counts at its turn, as Wiring has that.
[[nodiscard]] bool feeds(const ConstantUse& from, const ConstantUse& to);

/// The pairs whose weights run in each other's places, by the order of the numbered layers, whatever paired them.
/// It does not contradict the exchanges that are `known`.
[[nodiscard]] std::set<std::size_t> exchangedLayers(std::vector<Pair> pairs, const std::set<std::size_t>& known);

/// Gives each tensor the partner that the graph calls for, by the names of its operators, the order in which they feed
/// each other, and which bias is added to which weight's result. Does nothing unless the other is a graph.
void holdToGraph(Pairing& pairing, const Checkpoint& reference, const Checkpoint& other, LayoutCache& cache,
                 const std::stop_token& stop);

/// The free constants of the other side that are a layer's weight, or the bias of a paired one.
[[nodiscard]] std::set<const TensorEntry*> changingGraph(const Pairing& pairing);

}  // namespace layoutscope::auditing
