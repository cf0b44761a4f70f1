#pragma once

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// The layers whose result the other's graph adds to nothing, though the reference's graph adds it to the stream that
/// fed the layer. Beside a checkpoint, the last layers of a block's units are held to their siblings.
[[nodiscard]] std::vector<CheckedSetting> checkResiduals(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                                         const Checkpoint& other);

/// Whether each block of the other's graph runs its attention and its feed-forward unit side by side, where the
/// config says if it should.
[[nodiscard]] std::vector<CheckedSetting> checkParallelUnits(const std::vector<Pair>& pairs, const ModelConfig& config,
                                                             const Checkpoint& other);

/// Between two graphs, each layer must depend on the one that runs before it in both or in neither. Gives the failures.
[[nodiscard]] std::vector<CheckedSetting> checkSuccession(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                                          const Checkpoint& other);

/// Between two graphs, a norm must stay on its side of the layer next to it.
[[nodiscard]] std::vector<CheckedSetting> checkPlacesOfNorms(const std::vector<Pair>& pairs,
                                                             const Checkpoint& reference, const Checkpoint& other);

}  // namespace layoutscope::auditing
