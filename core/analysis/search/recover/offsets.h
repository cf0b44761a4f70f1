#pragma once

// Measures where each index of each axis puts an element.

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/analysis/search/recover/seed.h"

namespace layoutscope::search {

/// For each index of one axis, what it adds to an element's slot.
using AxisOffsets = std::vector<std::int64_t>;
inline constexpr std::int64_t kUnknownOffset = std::numeric_limits<std::int64_t>::min();

/// The element at index i lies in slot origin + Σ offsets[axis][i[axis]].
struct SlotTables {
    std::vector<AxisOffsets> offsets;
    std::int64_t origin = 0;

    /// Empty if one of its offsets is unknown.
    [[nodiscard]] std::optional<std::int64_t> slotOf(const Index& index) const;
};

/// Grows a seed into the offsets of every index of every axis. An index that cannot be found stays unknown. Empty if
/// the offsets follow no rule, or if the finder's budget runs out.
[[nodiscard]] std::optional<SlotTables> measureOffsets(SlotFinder& finder, const Shape& shape, const Seed& seed);

}  // namespace layoutscope::search
