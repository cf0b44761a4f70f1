#pragma once

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Holds each attention's scale, cap and head width in the other's graph to the reference's graph, or else its config.
[[nodiscard]] std::vector<CheckedSetting> checkSpelledAttentions(const std::vector<Pair>& pairs,
                                                                 const Checkpoint& reference, const ModelConfig& config,
                                                                 const Checkpoint& other);

/// The constants that make up those scales and caps, where they are known.
[[nodiscard]] std::set<const TensorEntry*> numbersOfAttentionsIn(const Checkpoint& graph);

}  // namespace layoutscope::auditing
