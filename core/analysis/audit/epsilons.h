#pragma once

// A checkpoint does not hold its BatchNorms' epsilon. A graph or a config may.

#include <array>

#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// The defaults of PyTorch and of Keras, and then what well-known models choose.
inline constexpr std::array kUsualEpsilons{1e-5, 1e-3, 1e-4, 2e-5, 1.001e-5, 1e-6};

/// What is added to these variances, by their operator or else by their side's config.
[[nodiscard]] std::optional<double> recordedEpsilonOf(const TensorEntry& variance, const ModelConfig& config);

/// Holds the epsilon of each BatchNorm that the other side kept to the reference's, or else to the usual ones. Equal
/// results are listed once.
[[nodiscard]] std::vector<CheckedSetting> checkEpsilons(const std::vector<Pair>& pairs,
                                                        const ModelConfig& referenceConfig,
                                                        const ModelConfig& otherConfig);

}  // namespace layoutscope::auditing
