#pragma once

#include "core/values/quantised.h"

namespace layoutscope {

/// ggml's blocks hold their scales among their codes, so each type has a decoder of its own. The scales are
/// those of the smallest runs that have one, multiplied out. @pre The tensor has elements.
[[nodiscard]] std::shared_ptr<const Quantised> quantisedOf(const QuantizedBlocks& blocks, const Shape& shape);

}  // namespace layoutscope
