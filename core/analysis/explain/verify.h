#pragma once

#include "core/analysis/search/screen.h"

namespace layoutscope::search {

/// Checks a proposal on every element and every padding slot. Empty if it then accounts for too little, as when it only
/// pairs the zeros of sparse data. The candidate has no summary yet.
[[nodiscard]] std::optional<Candidate> verify(const SearchInput& input, const Proposal& proposal,
                                              const PassControl& control);

}  // namespace layoutscope::search
