#pragma once

// Turns the verdicts on hundreds of tensors into a few sentences.

#include <map>
#include <string>
#include <vector>

#include "core/analysis/audit/audit.h"

namespace layoutscope::auditing {

/// The reference's name without its numbers, which siblings in other layers share.
[[nodiscard]] std::string familyOf(const Pair& pair);

/// For each pair whose order is not its family's usual one, a sibling that has that.
[[nodiscard]] std::map<std::size_t, std::size_t> unlikeTheirSiblings(const std::vector<AuditedPair>& pairs);

/// Fills in the findings and each pair's oddity. @pre All pairs have been judged.
void addFindings(Audit& audit);

}  // namespace layoutscope::auditing
