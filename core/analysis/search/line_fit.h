#pragma once

#include <optional>

#include "core/analysis/search/value_model.h"

namespace layoutscope::search {

struct LineFit {
    Rescale rescale;
    bool truncates = false;  ///< The scaled values were cut toward zero to make integers.
};

/// The scale and bias that link most pairs. Each is left out, or made a round number, where that fits as well.
/// Empty if too few pairs differ. `unscaled` gives the dtype.
[[nodiscard]] std::optional<LineFit> fitLine(std::span<const ValuePair> pairs, const ValueModel& unscaled,
                                             const Sample& sample);

}  // namespace layoutscope::search
