#pragma once

#include "core/analysis/search/changes/change.h"
#include "core/layout/layout.h"

namespace layoutscope {

/// More would describe any shuffle.
inline constexpr std::size_t kMostMovedRuns = 256;

/// The moves that put the indices of an axis in the order of their offsets. Empty if they are in it already, or would
/// take many runs, or one shorter than `leastLength`.
[[nodiscard]] std::optional<MovedRuns> runsThatSort(std::size_t axis, const std::vector<std::int64_t>& offsets,
                                                    std::int64_t leastLength);

/// The same, but for the order that takes the fewest runs: that of the indices, its reverse, or any that cuts the axis
/// into two or three parts and reorders those. Empty if one of these needs no moves.
[[nodiscard]] std::optional<MovedRuns> runsBeforeRegrouping(std::size_t axis, const std::vector<std::int64_t>& offsets);

/// Empty unless the layout moves long runs of one axis, by a list or as all that it does.
[[nodiscard]] std::optional<MovedRuns> movedRunsOf(const Layout& layout);

}  // namespace layoutscope
