#pragma once

// Tensors whose values may all be right, and that still do not do their job.

#include "core/analysis/audit/expectation.h"

namespace layoutscope::auditing {

/// Objects to constants that no operator reads, that one reads in another's role or branch or multiplies by a
/// setting, or that run out of their turn.
void objectToGraph(const std::vector<Pair>& pairs, const Checkpoint& reference, const Checkpoint& other,
                   std::vector<Expectation>& expectations);

}  // namespace layoutscope::auditing
