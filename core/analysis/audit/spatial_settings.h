#pragma once

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Holds each filter's dilation and padding, the kinds of pooling and the corners of a resizing to the reference's
/// graph. A Keras config gives dilations too. Strides are left out, since OpenVINO moves those to earlier layers.
[[nodiscard]] std::vector<CheckedSetting> checkSpatialSettings(const std::vector<Pair>& pairs,
                                                               const Checkpoint& reference, const Checkpoint& other);

}  // namespace layoutscope::auditing
