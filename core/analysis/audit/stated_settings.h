#pragma once

// The settings that both sides state: in a config or in GGUF metadata.

#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// The convention's settings that both sides have, each in its GGUF metadata or else in its config. Between two configs
/// of one model type, also each other key that both have, unless it is known to leave the model's results alone.
[[nodiscard]] std::vector<CheckedSetting> checkSettings(const Convention& convention, const Listing& reference,
                                                        const ModelConfig& referenceConfig, const Listing& other,
                                                        const ModelConfig& otherConfig);

/// The config.json that a GGUF file's metadata stands for, with its architecture as the model's type.
[[nodiscard]] ModelConfig configStatedIn(const Listing& gguf, const Convention& convention);

/// A copy whose tensors keep their names must keep its model type, and may not have a wrapper's prefix before them.
[[nodiscard]] std::vector<CheckedSetting> checkModelType(const std::vector<Pair>& pairs,
                                                         const ModelConfig& referenceConfig,
                                                         const ModelConfig& otherConfig);

}  // namespace layoutscope::auditing
