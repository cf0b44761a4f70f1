#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/tensor/dtype.h"

namespace layoutscope {

/// Whether float32 holds every value of the dtype exactly.
[[nodiscard]] constexpr bool fitsFloat32(DType dtype) {
    return bitsOf(dtype) <= 16 || dtype == DType::Float32;
}

/// The float with fewer fraction bits; the float, beside an integer; the narrower of two integers.
[[nodiscard]] constexpr DType narrowerOf(DType a, DType b) {
    if (isFloat(a) != isFloat(b)) return isFloat(a) ? a : b;
    if (isFloat(a)) return formatOf(a).fractionBits < formatOf(b).fractionBits ? a : b;
    return bitsOf(a) < bitsOf(b) ? a : b;
}

/// The power of two at or below a normal value's magnitude.
template <typename Float>
[[nodiscard]] inline Float binadeOf(Float value) {
    using Bits = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;
    return std::bit_cast<Float>(std::bit_cast<Bits>(value) & std::bit_cast<Bits>(static_cast<Float>(HUGE_VAL)));
}

/// The distance between neighbouring values of one dtype: a unit in the last place.
struct Spacing {
    explicit Spacing(DType dtype)
        : relative(isFloat(dtype) ? std::ldexp(1.0, -formatOf(dtype).fractionBits) : 0),
          least(isFloat(dtype) ? std::ldexp(relative, 1 - formatOf(dtype).bias) : 1) {}

    /// @pre `value` is finite.
    [[nodiscard]] double at(double value) const { return std::max(binadeOf(value) * relative, least); }

    double relative;  ///< At 1; zero for an integer.
    double least;     ///< At 0.
};

}  // namespace layoutscope
