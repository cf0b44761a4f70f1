#pragma once

// The usual mistakes in a weight's scales, and in which block each code belongs to.

#include "core/analysis/search/weight_terms.h"

namespace layoutscope::search {

/// Of the order of scales and zero points, of reciprocals and of the group index, the likeliest first.
[[nodiscard]] std::vector<Mend> blockMends(const Quantised& weight, const WeightTerms& terms);

}  // namespace layoutscope::search
