#pragma once

// The settings that both sides state: in a config, in GGUF metadata, or as an operator's attributes.

#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

/// The convention's settings that both sides have, each in its GGUF metadata or else in its config. Between two configs
/// of one model type, also each other key that both have, unless it is known to leave the model's results alone.
[[nodiscard]] std::vector<CheckedSetting> checkSettings(const Convention& convention, const Listing& reference,
                                                        const ModelConfig& referenceConfig, const Listing& other,
                                                        const ModelConfig& otherConfig);

/// The head counts of the other's fused attention operators must be among those of the reference's, or of its config.
[[nodiscard]] std::vector<CheckedSetting> checkHeadCounts(const Listing& reference, const ModelConfig& referenceConfig,
                                                          const Listing& other);

}  // namespace layoutscope::auditing
