#pragma once

#include "core/io/formats/ncnn_weights.h"

namespace layoutscope {

/// Sets the node's `elementwise` and `activation` from the layer's numbered settings.
void describeNcnnElements(const NcnnLayer& layer, GraphNode& node);

}  // namespace layoutscope
