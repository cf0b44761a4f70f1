#pragma once

#include "core/values/values.h"

namespace layoutscope {

/// Codes, and what gives them their values.
struct Quantisation {
    Tensor codes;
    RecordedScales scales;
};

/// @pre There is a scale for each block, and there are codes.
[[nodiscard]] Values valuesOf(const Quantisation& quantisation);

/// ggml's blocks hold their scales among their codes, so each type has a decoder of its own.
[[nodiscard]] Values valuesOf(const QuantizedBlocks& blocks, const Shape& shape);

}  // namespace layoutscope
