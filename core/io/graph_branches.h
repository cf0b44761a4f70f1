#pragma once

#include "core/io/graph.h"
#include "core/io/wiring.h"

namespace layoutscope {

/// Sets the `branch` of each layer whose part in an attention or a gated unit the nodes show, and of the biases and
/// norms after it.
/// @pre The wiring is that of these nodes, and has their constants.
void markBranches(std::span<const GraphNode> nodes, const Listing& listing, Wiring& wiring);

}  // namespace layoutscope
