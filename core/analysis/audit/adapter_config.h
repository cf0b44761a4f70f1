#pragma once

// What a PEFT adapter's config says of its layers, and what follows for two adapters whose configs differ.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {

/// The value that a group of patterns in the config gives a layer, or else the usual one.
[[nodiscard]] double settingOf(const ModelConfig& config, const std::string& layer, const std::string& group,
                               double usual);
/// What a LoRA's change to a layer is multiplied by.
[[nodiscard]] double strengthOf(const ModelConfig& config, const std::string& layer, double rank);

/// Between two LoRAs whose configs give a layer different strengths, its matrices must make up for that.
void keepAdapterStrength(Checkpoint& source, const Checkpoint& target, LayoutCache& cache);
/// Between two adapters: the settings under which PEFT would pass over tensors that the reference applies.
[[nodiscard]] std::vector<CheckedSetting> checkAdapterTargets(const Listing& reference, const Listing& other);

}  // namespace layoutscope::auditing
