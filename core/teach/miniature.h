#pragma once

#include <optional>

#include "core/convert/conversion.h"

namespace layoutscope::teach {

struct LayoutPair {
    Layout source;
    Layout target;
};

/// The most cells that are drawn one by one.
inline constexpr std::int64_t kMostDrawnSlots = 20'000;

/// The conversion's layouts if they are small enough to follow cell by cell. Otherwise the same on a smaller shape,
/// with the same steps and as many split axes where that is possible. Empty if no shape is small enough.
[[nodiscard]] std::optional<LayoutPair> miniatureOf(const Conversion& conversion);

}  // namespace layoutscope::teach
