#pragma once

#include "core/analysis/measure/tolerance_rules.h"
#include "core/analysis/search/mend.h"

namespace layoutscope::search {

/// The weight that some values were cut from, and where.
struct CutFrom {
    std::shared_ptr<const Quantised> weight;
    std::size_t axis = 0;
    std::int64_t begin = 0;
};

/// Looks for one or two faults in the parts of a quantised weight, under any of the layouts, which come likeliest
/// first. The result has the mended reading's measurement, in which every element passed. Empty if there is none, if
/// `other` passes as it is, or if it is neither a quantised weight nor `cut` from one. Throws as measure() does.
[[nodiscard]] std::optional<Candidate> findMending(const Values& reference, const Values& other,
                                                   std::span<const Layout> layouts, const ToleranceRequest& tolerance,
                                                   const std::stop_token& stop, const CutFrom& cut = {});

/// Another weight with the same mends made. Empty if it is not quantised, or they do not suit it.
[[nodiscard]] std::optional<Values> withMends(const Values& weight, std::span<const Mend> mends);

}  // namespace layoutscope::search
