#pragma once

// Finds layouts that have no name, by the steps in steps.h.

#include "core/analysis/search/screen.h"

namespace layoutscope::search {

struct Recovered {
    std::vector<Proposal> proposals;
    std::optional<MovedRuns> movedRuns;  ///< Of an axis whose offsets no pattern fits until these are put in order.
};

/// Recovers mappings from the values alone, and factors them into patterns. It stops at the first that fits the whole
/// sample better than `best`, the best proposal so far, or when a fixed amount of work is done. `best` may be null.
[[nodiscard]] Recovered recoverProposals(const SearchInput& input, const Proposal* best, const PassControl& control);

}  // namespace layoutscope::search
