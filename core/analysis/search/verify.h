#pragma once

// From what fits a sample to what holds for every element.

#include "core/analysis/search/screen.h"

namespace layoutscope::search {

[[nodiscard]] Fault faultOf(const Change& change);

/// Measures a transform under the tolerance that compare would use. Given a `fit`, its noise is admitted too.
[[nodiscard]] Candidate measureCandidate(const SearchInput& input, const Transform& transform, const Fit* fit,
                                         const PassControl& control);

/// The suspect taken at its word, if that passes and its errors do not all point one way.
[[nodiscard]] std::optional<Candidate> verifyAsClaimed(const SearchInput& input);

/// Names a proposal's faults. Empty if it accounts for too little, as when it only pairs the zeros of sparse data.
[[nodiscard]] std::optional<Candidate> verify(const SearchInput& input, const Proposal& proposal,
                                              const PassControl& control);

}  // namespace layoutscope::search
