#pragma once

#include "core/values/values.h"

namespace layoutscope {

/// What ggml's quantiser for these blocks does to the values of a tensor with `rank` axes.
[[nodiscard]] Scheme schemeOf(const QuantizedBlocks& blocks, std::size_t rank);

}  // namespace layoutscope
