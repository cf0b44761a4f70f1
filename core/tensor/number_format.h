#pragma once

#include <cstdint>

namespace layoutscope {

enum class NumberKind : std::uint8_t { Bool, Signed, Unsigned, Float };

/// Which bit patterns of a float are not finite numbers.
enum class Specials : std::uint8_t {
    None,               ///< Every pattern is a number.
    Ieee,               ///< The top exponent holds infinity and the NaNs.
    NanAtAllOnes,       ///< No infinity; the largest magnitude is NaN ("fn").
    NanAtNegativeZero,  ///< No infinity and no -0 ("fnuz").
    ExponentOnly,       ///< No sign, fraction or zero; all ones is NaN (e8m0).
};

/// How the bits of one element encode a number. Casts are driven by this alone, never by a dtype's name.
struct NumberFormat {
    NumberKind kind = NumberKind::Unsigned;
    std::uint8_t bits = 8;
    std::uint8_t fractionBits = 0;
    Specials specials = Specials::None;
    std::int32_t bias = 0;

    friend constexpr bool operator==(const NumberFormat&, const NumberFormat&) = default;
};

}  // namespace layoutscope
