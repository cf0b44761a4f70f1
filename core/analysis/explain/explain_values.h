#pragma once

#include "core/analysis/explain/explain.h"
#include "core/values/values.h"

namespace layoutscope {

/// As explain(), for a reference that may be quantised or printed.
[[nodiscard]] Explanation explainValues(const Values& reference, const Suspect& suspect,
                                        const ExplainOptions& options = {}, const PassControl& control = {});

}  // namespace layoutscope
