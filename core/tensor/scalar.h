#pragma once

// The definition of every cast, in integer arithmetic that the host and the GPU share. An element is decoded to its
// exact value and rounded once. Vector and native conversions are held to these bits.

#include <cstdint>
#include <cstring>

#include "core/base/portable.h"
#include "core/tensor/number_format.h"

namespace layoutscope {

/// A value of any dtype, without loss: ±mantissa · 2^exponent when finite.
struct Exact {
    enum class Category : std::uint8_t { Finite, Infinite, Nan };
    Category category = Category::Finite;
    bool negative = false;
    std::int32_t exponent = 0;
    std::uint64_t mantissa = 0;
};

/// What encode() does with a value that the format cannot hold.
struct Rounding {
    bool saturate = false;        ///< A float overflows to its largest value, not to infinity or NaN.
    bool nearestInteger = false;  ///< An integer rounds to nearest even, not toward zero.
    bool wrap = false;            ///< An integer keeps its low bits, where it would clamp.
};

/// @pre 1 <= count <= 64.
LAYOUTSCOPE_PORTABLE constexpr std::uint64_t lowBits(int count) {
    return ~std::uint64_t{0} >> (64 - count);
}

LAYOUTSCOPE_PORTABLE constexpr std::uint64_t signBit(NumberFormat format) {
    return std::uint64_t{1} << (format.bits - 1);
}

/// The bits of a float's largest finite value.
LAYOUTSCOPE_PORTABLE constexpr std::uint64_t largestFinite(NumberFormat format) {
    const std::uint64_t allOnes = signBit(format) - 1;
    if (format.specials == Specials::Ieee) return allOnes - (std::uint64_t{1} << format.fractionBits);
    if (format.specials == Specials::NanAtAllOnes) return allOnes - 1;
    if (format.specials == Specials::ExponentOnly) return lowBits(format.bits) - 1;
    return allOnes;
}

/// The one NaN that casts write; zero for a float that has none.
LAYOUTSCOPE_PORTABLE constexpr std::uint64_t quietNan(NumberFormat format) {
    if (format.specials == Specials::None) return 0;
    const std::uint64_t next = largestFinite(format) + 1;
    return format.specials == Specials::Ieee ? next | std::uint64_t{1} << (format.fractionBits - 1) : next;
}

namespace scalar_detail {

/// @pre value != 0.
LAYOUTSCOPE_PORTABLE int highestSetBit(std::uint64_t value) {
#ifdef __CUDA_ARCH__
    return 63 - __clzll(static_cast<long long>(value));
#else
    return 63 - __builtin_clzll(value);
#endif
}

/// value / 2^shift, to nearest even. @pre shift > 0.
LAYOUTSCOPE_PORTABLE std::uint64_t shiftRightRounded(std::uint64_t value, int shift) {
    if (shift > 64) return 0;
    const std::uint64_t kept = shift == 64 ? 0 : value >> shift;
    const std::uint64_t dropped = value & lowBits(shift);
    const std::uint64_t half = std::uint64_t{1} << (shift - 1);
    return kept + (dropped > half || (dropped == half && (kept & 1) != 0) ? 1 : 0);
}

LAYOUTSCOPE_PORTABLE Exact decodeFloat(std::uint64_t bits, NumberFormat format) {
    using Category = Exact::Category;
    if (format.specials == Specials::ExponentOnly) {
        if (bits == quietNan(format)) return {Category::Nan};
        return {Category::Finite, false, static_cast<std::int32_t>(bits) - format.bias, 1};
    }
    if (format.specials == Specials::NanAtNegativeZero && bits == signBit(format)) return {Category::Nan};
    const bool negative = (bits & signBit(format)) != 0;
    const std::uint64_t magnitude = bits & (signBit(format) - 1);
    if (magnitude > largestFinite(format)) {
        const bool infinite = format.specials == Specials::Ieee && magnitude == largestFinite(format) + 1;
        return infinite ? Exact{Category::Infinite, negative} : Exact{Category::Nan};
    }
    const auto field = static_cast<std::int32_t>(magnitude >> format.fractionBits);
    const std::uint64_t hiddenBit = field == 0 ? 0 : std::uint64_t{1} << format.fractionBits;
    return {Category::Finite, negative, (field == 0 ? 1 : field) - format.bias - format.fractionBits,
            hiddenBit | (magnitude & lowBits(format.fractionBits))};
}

/// Follows ml_dtypes: ties go up, and so does everything between the two smallest values.
LAYOUTSCOPE_PORTABLE std::uint64_t encodeExponentOnly(Exact value, NumberFormat format, bool saturate) {
    const bool finite = value.category == Exact::Category::Finite;
    if (value.negative || (finite && value.mantissa == 0)) return saturate ? 0 : quietNan(format);
    const std::uint64_t overflow = saturate ? largestFinite(format) : quietNan(format);
    if (!finite) return overflow;
    const int top = highestSetBit(value.mantissa);
    const int field = top + value.exponent + format.bias;
    if (field < 0) return 0;
    const std::uint64_t rest = value.mantissa ^ (std::uint64_t{1} << top);
    const bool up = rest != 0 && (field == 0 || (rest >> (top - 1)) != 0);
    const std::uint64_t bits = static_cast<std::uint64_t>(field) + (up ? 1 : 0);
    return bits > largestFinite(format) ? overflow : bits;
}

LAYOUTSCOPE_PORTABLE std::uint64_t encodeFloat(Exact value, NumberFormat format, bool saturate) {
    if (value.category == Exact::Category::Nan) return quietNan(format);
    if (format.specials == Specials::ExponentOnly) return encodeExponentOnly(value, format, saturate);

    const std::uint64_t largest = largestFinite(format);
    std::uint64_t magnitude = value.category == Exact::Category::Infinite ? largest + 1 : 0;
    if (value.mantissa != 0) {
        const int unclamped = highestSetBit(value.mantissa) + value.exponent + format.bias;
        const int field = unclamped < 1 ? 1 : unclamped;
        const int shift = field - format.bias - format.fractionBits - value.exponent;
        const std::uint64_t rounded = shift > 0 ? shiftRightRounded(value.mantissa, shift) : value.mantissa << -shift;
        // The hidden bit, and a carry out of the fraction, add themselves to the exponent field.
        magnitude = (static_cast<std::uint64_t>(field - 1) << format.fractionBits) + rounded;
    }
    if (magnitude > largest) {
        if (saturate || format.specials == Specials::None) {
            magnitude = largest;
        } else if (format.specials == Specials::Ieee) {
            magnitude = largest + 1;
        } else {
            return quietNan(format);
        }
    }
    if (magnitude == 0 && format.specials == Specials::NanAtNegativeZero) return 0;
    return magnitude | (value.negative ? signBit(format) : 0);
}

LAYOUTSCOPE_PORTABLE std::uint64_t encodeInteger(Exact value, NumberFormat format, Rounding rounding) {
    if (value.category == Exact::Category::Nan) return 0;
    std::uint64_t magnitude = value.mantissa;
    if (value.category == Exact::Category::Infinite) {
        magnitude = lowBits(64);
    } else if (value.exponent < 0 && rounding.nearestInteger) {
        magnitude = shiftRightRounded(magnitude, -value.exponent);
    } else if (value.exponent < 0) {
        magnitude = value.exponent <= -64 ? 0 : magnitude >> -value.exponent;
    } else if (magnitude != 0) {
        magnitude = highestSetBit(magnitude) + value.exponent > 63 ? lowBits(64) : magnitude << value.exponent;
    }
    if (!rounding.wrap) {
        const std::uint64_t unsignedLimit = value.negative ? 0 : lowBits(format.bits);
        const std::uint64_t signedLimit = signBit(format) - (value.negative ? 0 : 1);
        const std::uint64_t limit = format.kind == NumberKind::Signed ? signedLimit : unsignedLimit;
        if (magnitude > limit) magnitude = limit;
    }
    return (value.negative ? 0 - magnitude : magnitude) & lowBits(format.bits);
}

}  // namespace scalar_detail

/// @pre `bits` has nothing above the format's width.
LAYOUTSCOPE_PORTABLE Exact decode(std::uint64_t bits, NumberFormat format) {
    if (format.kind == NumberKind::Float) return scalar_detail::decodeFloat(bits, format);
    if (format.kind == NumberKind::Bool) return {Exact::Category::Finite, false, 0, bits != 0 ? 1U : 0U};
    const bool negative = format.kind == NumberKind::Signed && (bits & signBit(format)) != 0;
    return {Exact::Category::Finite, negative, 0, negative ? (0 - bits) & lowBits(format.bits) : bits};
}

LAYOUTSCOPE_PORTABLE std::uint64_t encode(Exact value, NumberFormat format, Rounding rounding) {
    if (format.kind == NumberKind::Float) return scalar_detail::encodeFloat(value, format, rounding.saturate);
    if (format.kind == NumberKind::Bool)
        return value.category != Exact::Category::Finite || value.mantissa != 0 ? 1 : 0;
    return scalar_detail::encodeInteger(value, format, rounding);
}

LAYOUTSCOPE_PORTABLE constexpr NumberFormat doubleFormat() {
    return {NumberKind::Float, 64, 52, Specials::Ieee, 1023};
}

LAYOUTSCOPE_PORTABLE double toDouble(Exact value) {
    const std::uint64_t bits = scalar_detail::encodeFloat(value, doubleFormat(), false);
    double result = 0;
    std::memcpy(&result, &bits, sizeof result);
    return result;
}

LAYOUTSCOPE_PORTABLE Exact fromDouble(double value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    return scalar_detail::decodeFloat(bits, doubleFormat());
}

/// A cast with everything resolved, small enough to pass to a kernel. Made by makeScalarCast().
struct ScalarCast {
    NumberFormat from;
    NumberFormat to;
    Rounding rounding;
    bool copiesBits = true;  ///< Nothing changes, NaN payloads included.
    bool rescales = false;
    double scale = 1;
    double bias = 0;
};

LAYOUTSCOPE_PORTABLE std::uint64_t castBits(std::uint64_t bits, const ScalarCast& cast) {
    if (cast.copiesBits) return bits;
    Exact value = decode(bits, cast.from);
    if (cast.rescales) {
        // Two float64 roundings, as in NumPy: never a fused multiply-add.
#ifdef __CUDA_ARCH__
        value = fromDouble(__dadd_rn(__dmul_rn(toDouble(value), cast.scale), cast.bias));
#else
        value = fromDouble(toDouble(value) * cast.scale + cast.bias);
#endif
    }
    return encode(value, cast.to, cast.rounding);
}

}  // namespace layoutscope
