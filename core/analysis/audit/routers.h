#pragma once

#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

/// A graph's routers must pick as many experts for each token as the config states.
[[nodiscard]] std::optional<CheckedSetting> checkRouters(const ModelConfig& config, const Listing& graph);

}  // namespace layoutscope::auditing
