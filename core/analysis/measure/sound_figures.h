#pragma once

#include "core/analysis/measure/measurement.h"
#include "core/values/values.h"

namespace layoutscope {

/// Whether the RMS error and the gain of a whole tensor are those that its quantiser leaves.
/// @pre The two have one shape and order.
[[nodiscard]] bool isSoundlyQuantised(const Measurement& measured, const Values& reference, const Values& other);

}  // namespace layoutscope
