#pragma once

#include <cstdint>
#include <optional>

#include "core/convert/plan.h"

namespace layoutscope::cpu {

/// A nest of 4-bit elements, recast so that each point is a whole byte of the target. It has half the points, and its
/// bytes need no packing.
struct NibblePairs {
    Nest nest;
    /// How far the high nibble lies from the low one in the source. If they share a byte there too, this is zero and
    /// the nest's source offsets count bytes.
    std::int64_t partnerElems = 0;
};

/// Empty unless the two nibbles of each byte are both data or both padding, and can be loaded as quickly in pairs.
/// @pre The source and the target both have two elements to a byte.
[[nodiscard]] std::optional<NibblePairs> inNibblePairs(const Nest& nest);

}  // namespace layoutscope::cpu
