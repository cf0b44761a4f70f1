#pragma once

#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

/// What a block's attention multiplies its scores by. Empty if that is not known for this type of model.
[[nodiscard]] std::optional<double> attentionScaleIn(const ModelConfig& config, std::optional<std::int64_t> block);

/// How many tokens each token of a block sees; 0 for all. Empty if the config has no window, or leaves a doubt.
[[nodiscard]] std::optional<std::int64_t> attentionWindowIn(const ModelConfig& config,
                                                            std::optional<std::int64_t> block);

/// Whether a rope turns a block's queries. Empty if that is not known for this type of model.
[[nodiscard]] std::optional<bool> rotatesIn(const ModelConfig& config, std::optional<std::int64_t> block);

/// Holds the attributes of the other's fused attention operators, in ONNX, to those of the reference's, one by one. If
/// the reference has other operators or none, its config's heads, window, soft cap and scale count.
[[nodiscard]] std::vector<CheckedSetting> checkAttentions(const Listing& reference, const ModelConfig& referenceConfig,
                                                          const Listing& other);

}  // namespace layoutscope::auditing
