#pragma once

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Gemma and Granite multiply each token's embedding by a number that no tensor holds. Empty unless the config calls
/// for one, and the other side is a graph that looks tokens up.
[[nodiscard]] std::optional<CheckedSetting> checkEmbeddingFactor(const std::vector<Pair>& pairs,
                                                                 const ModelConfig& config, const Listing& graph);

}  // namespace layoutscope::auditing
