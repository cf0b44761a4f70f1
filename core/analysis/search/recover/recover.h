#pragma once

// Finds layouts that have no name. Each file of this folder is one step:
//   relations    compares the two distributions, for the dtype and a rough scale
//   slot_finder  makes the suspect quick to search for a value under such a relation
//   seed         finds a small box of the reference in the suspect
//   offsets      grows that into an offset for every index of every axis
//   digits       reads one axis's offsets as a mixed-radix number
//   factor       writes the digits of all axes as a pattern

#include "core/analysis/search/screen.h"

namespace layoutscope::search {

/// Recovers mappings from the values alone, and factors them into patterns. It stops at the first that fits the whole
/// sample better than `best`, the best proposal so far, or when a fixed amount of work is done. `best` may be null.
[[nodiscard]] std::vector<Proposal> recoverProposals(const SearchInput& input, const Proposal* best,
                                                     const PassControl& control);

}  // namespace layoutscope::search
