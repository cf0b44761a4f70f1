#pragma once

// Where all the elements lie, worked out from a plan.

#include <cstdint>
#include <vector>

#include "core/layout/layout.h"

namespace layoutscope {

/// slotOf() for each element in row-major order, but many times faster.
[[nodiscard]] std::vector<std::int64_t> slotsOfElements(const Layout& layout);

/// Whether each element has the same slot in both, whatever padding follows. False too if that takes more than about a
/// million steps to prove. @pre The shapes are equal, and `b` has no border of copies.
[[nodiscard]] bool provenSameSlots(const Layout& a, const Layout& b);

}  // namespace layoutscope
