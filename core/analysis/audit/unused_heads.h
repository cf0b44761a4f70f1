#pragma once

// An exported graph holds only the layers that its outputs need. These tell a head that it does without from a lost
// one.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/sentence_modules.h"

namespace layoutscope::auditing {

/// The free references in each head that the other can do without, and shows no weight of. A checkpoint may lack only
/// what its class or its sentence-transformers modules never call.
[[nodiscard]] std::vector<Entries> unusedHeadsIn(const Pairing& pairing, const Checkpoint& reference,
                                                 const Checkpoint& other, const SentenceModules& modules,
                                                 const ModelConfig& config, const ModelConfig& otherConfig,
                                                 LayoutCache& cache);

/// Whether a weight or a bias that the other has left over may be such a head's after all.
[[nodiscard]] bool mayHoldDamaged(const Entries& leftovers, const Entries& head);

/// Layers that a model of this config builds and never runs, such as the end of LLaVA's vision tower.
[[nodiscard]] std::vector<NamePattern> idleLayersIn(const ModelConfig& config);

}  // namespace layoutscope::auditing
