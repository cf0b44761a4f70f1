#pragma once

// Arrays that are made from others. A small one is made at once, which is quicker to read at random. A large one is
// made as it is read, on a ComputedStorage, so that memory does not grow with the tensor.

#include "core/layout/tensor.h"

namespace layoutscope {

/// The most bytes that are made at once.
inline constexpr std::int64_t kMostHeldBytes = std::int64_t{32} << 20;

/// @pre `computed` is on a ComputedStorage.
[[nodiscard]] StoredArray heldIfSmall(const StoredArray& computed);

/// The slots of `layout`, dense and little-endian, with zeros for padding. 4-bit ones are always made at once.
[[nodiscard]] StoredArray rearranged(const Tensor& source, const Layout& layout);

}  // namespace layoutscope
