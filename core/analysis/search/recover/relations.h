#pragma once

#include <vector>

#include "core/analysis/search/search_input.h"

namespace layoutscope::search {

/// A reading of the suspect, and a rescale, under which it holds about the reference's values in some order.
struct Relation {
    ByteReading reading;
    Rescale rescale;
    double misfit = 0;  ///< The mean distance between their quantiles, in spreads.
};

/// The likeliest few, best first. They come from the two distributions alone, so a rescale is only roughly right.
[[nodiscard]] std::vector<Relation> likelyRelations(const SearchInput& input);

}  // namespace layoutscope::search
