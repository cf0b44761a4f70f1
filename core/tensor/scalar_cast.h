#pragma once

#include "core/tensor/cast.h"
#include "core/tensor/scalar.h"

namespace layoutscope {

/// Between equal dtypes and with no rescale, the bits are copied untouched.
[[nodiscard]] ScalarCast makeScalarCast(DType from, DType to, const CastOptions& options = {});

}  // namespace layoutscope
