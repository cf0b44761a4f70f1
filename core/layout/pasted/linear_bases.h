#pragma once

#include <string>
#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope {

/// So that the steps of such a layout stay within the rank that NumPy allows.
inline constexpr std::size_t kMaxLinearBits = 32;

/// The chain in which a slot holds the XOR of `bases[i]` over its set bits i. The last `bases.front().size()` axes
/// have `shape`, and any before them stay outermost. Throws unless each element gets exactly one slot.
/// @pre The extents are powers of two, and each base has one coordinate for each.
[[nodiscard]] std::string linearChain(const std::vector<Index>& bases, const Shape& shape);

}  // namespace layoutscope
