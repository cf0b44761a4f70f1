#pragma once

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/audit/checkpoint.h"

namespace layoutscope::auditing {

/// XCiT and EdgeNeXt make their positions with a layer that reads sines and cosines of each place in a picture. Says
/// whether a constant of shape [1, places, channels] is that layer's result, which its weight then becomes.
bool projectFourierPositions(Checkpoint& source, const TensorEntry& weight, const TensorEntry& constant,
                             LayoutCache& cache);

}  // namespace layoutscope::auditing
