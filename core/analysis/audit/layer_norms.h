#pragma once

// The epsilons of the norms that work out their statistics as they run. A graph records them, and so does a config.

#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Between two graphs, each norm must keep its epsilon. Beside a checkpoint, some norms must have one that the config
/// states. The model's code may fix a usual one for the others, but then does so in every block.
[[nodiscard]] std::vector<CheckedSetting> checkLayerNorms(const std::vector<Pair>& pairs, const Listing& reference,
                                                          const ModelConfig& referenceConfig, const Listing& other,
                                                          const ModelConfig& otherConfig);

}  // namespace layoutscope::auditing
