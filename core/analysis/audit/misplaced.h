#pragma once

// Tensors whose values may all be right, and that still do not do their job.

#include "core/analysis/audit/expectation.h"

namespace layoutscope::auditing {

/// Objects to constants that no operator reads, that one reads in another's role or branch, or that run out of their
/// turn.
void objectToGraph(const std::vector<Pair>& pairs, const Checkpoint& other, std::vector<Expectation>& expectations);

/// Objects to tensors that are spread over the ranks in another way than most of their siblings, or along the wrong
/// axis.
void objectToShards(const std::vector<Pair>& pairs, const Listing& reference, std::vector<Expectation>& expectations);

}  // namespace layoutscope::auditing
