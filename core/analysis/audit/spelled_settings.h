#pragma once

// Settings that a graph holds only as the numbers and sums between its layers.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Holds each attention's scale, cap and head width in the other's graph to the reference's graph, or else its config.
[[nodiscard]] std::vector<CheckedSetting> checkSpelledAttentions(const std::vector<Pair>& pairs,
                                                                 const Checkpoint& reference, const ModelConfig& config,
                                                                 const Checkpoint& other);

/// Holds the factor and the cap on a language model's logits in the other's graph to the reference's config.
[[nodiscard]] std::vector<CheckedSetting> checkLogits(const std::vector<Pair>& pairs, const ModelConfig& config,
                                                      const Checkpoint& other);

}  // namespace layoutscope::auditing
