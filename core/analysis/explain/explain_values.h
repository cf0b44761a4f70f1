#pragma once

#include "core/analysis/explain/explain.h"
#include "core/values/values.h"

namespace layoutscope {

/// As explain(), for a reference that may be quantised or printed.
[[nodiscard]] Explanation explainValues(const Values& reference, const Suspect& suspect,
                                        const ExplainOptions& options = {}, const PassControl& control = {});

/// As restore(), for a result that may be larger than memory.
void restoreInPieces(const Values& reference, const Suspect& suspect, const Candidate& candidate, const PieceSink& sink,
                     const PassControl& control = {});

}  // namespace layoutscope
