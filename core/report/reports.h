#pragma once

// What each command prints, for people and as JSON.

#include "core/analysis/audit/audit.h"
#include "core/analysis/compare/compare.h"
#include "core/analysis/guess/guess.h"
#include "core/report/output.h"

namespace layoutscope::tracing {
struct Trace;
}

namespace layoutscope {

[[nodiscard]] Json jsonOf(const Comparison& comparison);
[[nodiscard]] TextReport textOf(const Comparison& comparison, const Values& reference, const Values& other);

[[nodiscard]] Json jsonOf(const Explanation& explanation, const Suspect& suspect);
[[nodiscard]] TextReport textOf(const Explanation& explanation, const Suspect& suspect);
[[nodiscard]] std::vector<std::string> faultNames(const Candidate& candidate);

[[nodiscard]] Json jsonOf(const std::vector<Guess>& guesses);
[[nodiscard]] TextReport textOf(const std::vector<Guess>& guesses);

[[nodiscard]] Json jsonOf(const auditing::Audit& audit);
/// It fits a screen, unless `all` pairs are asked for.
[[nodiscard]] TextReport textOf(const auditing::Audit& audit, bool all);

[[nodiscard]] Json jsonOf(const tracing::Trace& trace);
/// Likewise.
[[nodiscard]] TextReport textOf(const tracing::Trace& trace, bool all);

}  // namespace layoutscope
