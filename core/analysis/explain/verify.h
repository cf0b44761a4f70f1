#pragma once

#include "core/analysis/explain/screen.h"

namespace layoutscope::explaining {

/// Checks a lead on every element and every padding slot. Empty if it then accounts for too little, as when it only
/// pairs the zeros of sparse data. The candidate has no summary yet.
[[nodiscard]] std::optional<Candidate> verify(const Problem& problem, const Lead& lead, const PassControl& control);

}  // namespace layoutscope::explaining
