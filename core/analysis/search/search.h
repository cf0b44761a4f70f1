#pragma once

#include "core/analysis/explain/explain.h"
#include "core/values/values.h"

namespace layoutscope::search {

/// Finds the transforms that link two tensors. The result has no words yet.
[[nodiscard]] Explanation search(const Values& reference, const Suspect& suspect, const ExplainOptions& options,
                                 const PassControl& control);

/// The quick part of that, for a suspect whose dtype and layout are known: changes that account for every element.
[[nodiscard]] std::optional<Candidate> findCause(const Values& reference, const Suspect& suspect, const Layout& layout,
                                                 const std::stop_token& stop);

}  // namespace layoutscope::search
