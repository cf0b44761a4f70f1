#pragma once

#include "core/analysis/explain/seed.h"

namespace layoutscope {

/// Grows a seed into the offsets of every index of every axis. An index that cannot be found stays unknown. Empty if
/// the offsets follow no rule, or if the haystack's budget runs out.
[[nodiscard]] std::optional<SlotTables> survey(Haystack& haystack, const Shape& shape, const Seed& seed);

}  // namespace layoutscope
