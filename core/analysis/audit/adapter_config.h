#pragma once

// What a PEFT adapter's config says of its layers, and what follows for two adapters whose configs differ.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {

/// An adapter in GGUF does not record the head counts by which its rows are ordered. This adds them from the base
/// model's config.json: beside the partner, in the folder that its config names, or in Hugging Face's cache.
[[nodiscard]] std::shared_ptr<const Listing> withHeadsOfBaseModel(const std::shared_ptr<const Listing>& listing,
                                                                  const Listing& partner);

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
