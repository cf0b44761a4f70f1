#pragma once

#include "core/analysis/explain/explain.h"
#include "core/values/values.h"

namespace layoutscope::search {

/// Finds the transforms that link two tensors. The result has no words yet.
[[nodiscard]] Explanation search(const Values& reference, const Suspect& suspect, const ExplainOptions& options,
                                 const PassControl& control);

}  // namespace layoutscope::search
