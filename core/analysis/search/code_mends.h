#pragma once

// The usual mistakes in a weight's codes and zero points.

#include "core/analysis/search/weight_terms.h"
#include "core/io/quantisation.h"

namespace layoutscope::search {

/// Of packing, of zero points and of sign, the likeliest first.
[[nodiscard]] std::vector<Mend> codeMends(const Quantised& weight, const WeightTerms& terms);

/// How many fields make a word, within which they may lie in any order. Zero if they cannot be reordered.
[[nodiscard]] int fieldsPerWord(const Fields& fields);

/// Reads the codes, the zero points or both with the i-th of each run at places[i].
[[nodiscard]] Mend repacking(const Quantisation& description, std::vector<int> places, bool codes, bool zeros);

/// Takes each run of `sources.size()` levels in another order: the i-th from sources[i]. With `lowBits`, only so many
/// bits of each come from there.
[[nodiscard]] Values reorderedInRuns(const Values& levels, std::vector<int> sources, int lowBits = 0);

}  // namespace layoutscope::search
