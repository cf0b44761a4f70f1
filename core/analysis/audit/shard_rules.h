#pragma once

#include "core/analysis/audit/expectation.h"

namespace layoutscope::auditing {

/// Objects to tensors that are spread over the ranks in another way than most of their siblings, or along the wrong
/// axis.
void objectToShards(const std::vector<Pair>& pairs, const Listing& reference, std::vector<Expectation>& expectations);

}  // namespace layoutscope::auditing
