#pragma once

#include "core/analysis/statistics.h"
#include "core/values/values.h"

namespace layoutscope {

/// As computeStatistics(), for values that may be decoded as they are read.
[[nodiscard]] Statistics computeValueStatistics(const Values& values, const PassControl& control = {});

}  // namespace layoutscope
