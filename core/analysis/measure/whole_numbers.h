#pragma once

#include "core/analysis/measure/sampling.h"

namespace layoutscope {

/// Whether floats hold counts, indices or labels. Zeros and masks are no evidence, and neither is a float that is too
/// large to show a fraction. All values are read unless their `sample` already shows that they do not.
[[nodiscard]] bool holdsWholeNumbers(const Values& values, const Sample& sample);

}  // namespace layoutscope
