#pragma once

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Between two graphs, each layer must keep its activation. Beside a checkpoint, some feed-forward units must have one
/// that the config states, and a layer that has one must have it in every block.
[[nodiscard]] std::vector<CheckedSetting> checkActivations(std::vector<Pair> pairs, const Checkpoint& reference,
                                                           const ModelConfig& referenceConfig, const Checkpoint& other,
                                                           const ModelConfig& otherConfig,
                                                           const Convention& convention);

}  // namespace layoutscope::auditing
