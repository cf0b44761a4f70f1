#pragma once

// The frequencies by which a rotary position embedding turns. No checkpoint holds them: its config gives them.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

/// Adds the tensors of rotary factors that a GGUF file needs for this config.
void addRotaryFactors(Checkpoint& source, const ModelConfig& config);

/// Its frequencies, or its tables of their sines and cosines.
[[nodiscard]] std::set<const TensorEntry*> rotaryConstantsIn(const Listing& graph);

/// Holds a graph's frequencies, or its table of their sines, to a config, which is on the reference's side of the
/// result. Empty if the graph holds neither, or the config has no rope of a known kind.
[[nodiscard]] std::vector<CheckedSetting> checkRope(const ModelConfig& config, const Listing& graph);

}  // namespace layoutscope::auditing
