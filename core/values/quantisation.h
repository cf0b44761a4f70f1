#pragma once

#include "core/values/values.h"

namespace layoutscope {

/// ggml's blocks hold their scales among their codes, so each type has a decoder of its own.
[[nodiscard]] Values valuesOf(const QuantizedBlocks& blocks, const Shape& shape);

}  // namespace layoutscope
