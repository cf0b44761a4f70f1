#pragma once

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Holds each attention's scale, cap, head width and window to the reference's graph, or else its config.
[[nodiscard]] std::vector<CheckedSetting> checkSpelledAttentions(const std::vector<Pair>& pairs,
                                                                 const Checkpoint& reference, const ModelConfig& config,
                                                                 const Checkpoint& other);

/// The constants of the reference's attentions that need no partner, since the other's graph shows what they do: its
/// scales and caps, and its masks.
[[nodiscard]] std::set<const TensorEntry*> respelledConstantsOfAttentions(const Checkpoint& reference,
                                                                          const Checkpoint& other);

}  // namespace layoutscope::auditing
