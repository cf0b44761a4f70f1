#pragma once

// An axis's offsets as a mixed-radix number.

#include "core/analysis/search/recover/offsets.h"

namespace layoutscope::search {

inline constexpr std::int64_t kMaxListEntries = 64;  ///< A longer list would describe any shuffle, not a layout.

struct Digit {
    std::int64_t extent = 1;
    std::int64_t stride = 1;         ///< Negative for a flip.
    std::vector<std::int64_t> list;  ///< The element at each position, if they are in no order.
};

struct AxisDigits {
    std::vector<Digit> digits;  ///< Innermost first. The last may reach past the end of the axis.
    std::int64_t origin = 0;    ///< The offset of index 0.
};

/// Fills in unknown offsets where the known ones repeat with some period, or else go on by their most common step.
void fillUnknown(AxisOffsets& offsets);

/// Digits with positive strides and no lists. Some offsets may be unknown.
[[nodiscard]] std::optional<AxisDigits> risingDigits(const AxisOffsets& offsets);

/// The digits of a permutation of 0, 1, 2, ..., with flips and short lists where it needs them.
[[nodiscard]] std::optional<AxisDigits> permutationDigits(const AxisOffsets& positions);

}  // namespace layoutscope::search
