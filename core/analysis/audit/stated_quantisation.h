#pragma once

#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

/// A loader builds its layers by the config, before it reads a tensor. So a copy must say that it is quantised, and
/// skip just the layers that are not. Empty if it does, or if the reference has the same fault.
[[nodiscard]] std::optional<CheckedSetting> checkStatedQuantisation(const Listing& reference,
                                                                    const ModelConfig& referenceConfig,
                                                                    const Listing& other,
                                                                    const ModelConfig& otherConfig);

}  // namespace layoutscope::auditing
