#pragma once

// What a config or a graph says that a model does to a layer's result: Granite's and Cohere's factors, and Gemma 2's
// cap.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Puts each such factor into its layer, where a graph shows that. A tied head then becomes a tensor of its own.
void foldStatedFactors(Checkpoint& source, const Checkpoint& target, const ModelConfig& config, LayoutCache& cache);

/// Holds the other's graph to the reference's config or graph, less what went into the weights.
[[nodiscard]] std::vector<CheckedSetting> checkStatedCurves(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                                            const ModelConfig& config, const Checkpoint& other);

}  // namespace layoutscope::auditing
