#pragma once

#include "core/analysis/compare/compare.h"
#include "core/values/values.h"

namespace layoutscope {

[[nodiscard]] bool equalButForUnitAxes(Shape a, Shape b);

/// As compareTensors(), for values that may be quantised or printed.
[[nodiscard]] Comparison compareValues(const Values& reference, const Values& other, const CompareOptions& options = {},
                                       const PassControl& control = {});

}  // namespace layoutscope
