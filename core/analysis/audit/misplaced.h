#pragma once

// Tensors whose values may all be right, and that still do not do their job.

#include "core/analysis/audit/expectation.h"

namespace layoutscope::auditing {

/// Objects to constants that no operator reads, that one reads in another's role or branch, or that run out of their
/// turn.
void objectToGraph(const std::vector<Pair>& pairs, const Checkpoint& reference, const Checkpoint& other,
                   std::vector<Expectation>& expectations);

/// Objects where an operator's settings multiply a constant, in any of its uses, unless the other side's do so too, or
/// they equalise the learning rate of several layers.
void objectToFactors(const std::vector<Pair>& pairs, std::vector<Expectation>& expectations);

}  // namespace layoutscope::auditing
