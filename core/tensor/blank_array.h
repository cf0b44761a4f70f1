#pragma once

// An array that stands for a shape with no data. All its strides are zero so that it takes no memory, but to the user
// it is a dense array. A file's own zero strides, as of a broadcast tensor, are real.

#include "core/tensor/stored_array.h"

namespace layoutscope {

/// Every element is zero bits.
[[nodiscard]] StoredArray blankArray(DType dtype, const Shape& shape);

/// The array with the strides that addresses are told by: its own, or row-major ones if it is blank. Use the result
/// for addresses only, never to read elements.
[[nodiscard]] StoredArray asAddressed(StoredArray array);

}  // namespace layoutscope
