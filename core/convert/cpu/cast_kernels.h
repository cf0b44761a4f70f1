#pragma once

// Vector casts between runs of little-endian elements, with the bits of castBits(). A 4-bit element takes a byte.

#include <cstddef>
#include <cstdint>

#include "core/convert/cpu/prefetcher.h"
#include "core/tensor/scalar.h"

namespace layoutscope::cpu {

/// Reads and writes exactly `count` elements. `streaming` allows streaming stores, and needs `out` to start a cache
/// line.
using CastKernel = void (*)(const ScalarCast& cast, const std::byte* in, std::int64_t count, std::byte* out,
                            bool streaming, Prefetcher& ahead);

/// Null unless the source is exact in float32 and the target has a vector encoder. Ignores `rescales`, and clamps
/// integers whatever `wrap` says.
[[nodiscard]] CastKernel float32Kernel(const ScalarCast& cast);

/// Applies the cast's scale and bias to float32, float64 or int32 elements, in float64. The output is float64 or
/// float32 if that is the target. Otherwise it is a float32 rounded to odd, from which float32Kernel() reaches the
/// target as if by one rounding. Null for other sources, and for targets too wide for that.
[[nodiscard]] CastKernel float64Kernel(const ScalarCast& cast);

}  // namespace layoutscope::cpu
