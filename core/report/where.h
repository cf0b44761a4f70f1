#pragma once

#include <string>

#include "core/analysis/measure/locations.h"

namespace layoutscope {

/// "all in channels 16 to 19 (the last partial block of 16)", "only at [0, 3]" or "spread over the whole tensor".
/// Empty if there are none. Weights other than matrices have no usual names for their axes, so those are numbered.
[[nodiscard]] std::string whereText(const Locations& locations, bool ofWeights = false);

}  // namespace layoutscope
