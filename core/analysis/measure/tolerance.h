#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/tensor/dtype.h"

namespace layoutscope {

/// Two values agree if |other − reference| <= absolute + relative·|reference|, or if both are NaN or one infinity.
struct Tolerance {
    double relative = 0;
    double absolute = 0;

    [[nodiscard]] bool admits(double reference, double other) const {
        if (!std::isfinite(reference) || !std::isfinite(other))
            return reference == other || (std::isnan(reference) && std::isnan(other));
        return std::abs(other - reference) <= absolute + relative * std::abs(reference);
    }
};

/// Whether float32 holds every value of the dtype exactly.
[[nodiscard]] constexpr bool fitsFloat32(DType dtype) {
    return bitsOf(dtype) <= 16 || dtype == DType::Float32;
}

/// Whether even a double rounds some of the dtype's values.
[[nodiscard]] constexpr bool isWideInteger(DType dtype) {
    return dtype == DType::Int64 || dtype == DType::UInt64;
}

/// The float with fewer fraction bits; the float, beside an integer; the narrower of two integers.
[[nodiscard]] DType narrowerOf(DType a, DType b);

/// Admits a cast's rounding and a little arithmetic in this dtype. Integers must be equal.
[[nodiscard]] Tolerance defaultTolerance(DType dtype);

/// The distance between neighbouring values of one dtype: a unit in the last place.
class Spacing {
public:
    explicit Spacing(DType dtype);

    /// @pre `value` is finite.
    [[nodiscard]] double at(double value) const {
        const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & kExponentBits);
        return std::max(binade * m_relative, m_least);
    }

private:
    static constexpr std::uint64_t kExponentBits = std::uint64_t{0x7FF} << 52;

    double m_relative = 0;
    double m_least = 1;
};

}  // namespace layoutscope
