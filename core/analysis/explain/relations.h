#pragma once

#include <vector>

#include "core/analysis/explain/inquiry.h"

namespace layoutscope {

/// A reading of the suspect, and a rescale, under which it holds about the reference's values in some order.
struct Relation {
    Reading reading;
    Rescale rescale;
    double misfit = 0;  ///< The mean distance between their quantiles, in spreads.
};

/// The likeliest few, best first. They come from the two distributions alone, so a rescale is only roughly right.
[[nodiscard]] std::vector<Relation> likelyRelations(const Inquiry& inquiry);

}  // namespace layoutscope
