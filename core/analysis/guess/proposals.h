#pragma once

#include <vector>

#include "core/analysis/measure/slot_values.h"
#include "core/layout/layout.h"

namespace layoutscope {

/// Shapes and layouts that the periods of the values suggest, likeliest first; none if no rows show. Each ends at the
/// last slot, and what lies before it is a header. Reads a sample of bounded size.
[[nodiscard]] std::vector<Layout> proposeLayouts(const SlotValues& slots);

}  // namespace layoutscope
