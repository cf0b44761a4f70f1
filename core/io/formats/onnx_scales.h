#pragma once

#include "core/io/formats/onnx_graph.h"

namespace layoutscope {

/// Gives each constant that an operator takes as codes the scales, zero points and axis that the operator applies.
/// Returns the tensors that this made parts of a weight.
[[nodiscard]] std::vector<PartOfWeight> attachOnnxScales(const OnnxGraph& graph, Listing& listing);

}  // namespace layoutscope
