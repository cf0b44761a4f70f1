#pragma once

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Between two graphs: each filter's dilation, the kinds of pooling, and whether edges are reflected. Strides are left
/// out, since OpenVINO moves those to earlier layers.
[[nodiscard]] std::vector<CheckedSetting> checkSpatialSettings(const std::vector<Pair>& pairs,
                                                               const Checkpoint& reference, const Checkpoint& other);

}  // namespace layoutscope::auditing
