#pragma once

#include <cmath>
#include <optional>

namespace layoutscope {

/// Errors that a search admits beyond the tolerance, in the other tensor's units, so that it can name them.
struct Noise {
    double level = 0;
    double centre = 0;         ///< The middle of the expected values.
    double spread = 0;         ///< Their mean distance from it.
    double rounding = 0;       ///< What the dtype's own rounding adds, as a share of the value.
    double leastRounding = 0;  ///< The same at zero.

    /// Errors may grow with the value, and do not vanish at the centre.
    [[nodiscard]] double unitAt(double expected) const { return std::abs(expected - centre) + spread; }
    [[nodiscard]] double at(double expected) const {
        return level * unitAt(expected) + rounding * std::abs(expected) + leastRounding;
    }
};

/// Two values agree if |other − reference| <= absolute + relative·|reference|, or if both are NaN or one infinity.
struct Tolerance {
    enum class Kind {
        Exact,      ///< Copies, and whole numbers.
        Cast,       ///< The rounding of a cast, or of printing.
        Computed,   ///< That, and a little arithmetic.
        Quantised,  ///< Each value may also be off by about its quantiser's step.
        Given,      ///< By the user.
    };

    double relative = 0;
    double absolute = 0;
    Kind kind = Kind::Exact;
    /// The part of `absolute` that is for values too small for a dtype or a text to hold.
    double underflow = 0;
    /// Of the reference, under a Quantised tolerance. Values far below it may be lost.
    double spread = 0;
    /// Set by a search. Values that overflowed their dtype are then admitted too.
    std::optional<Noise> noise;

    [[nodiscard]] bool admits(double reference, double other) const {
        if (!std::isfinite(reference) || !std::isfinite(other))
            return reference == other || (std::isnan(reference) && std::isnan(other));
        const double limit = absolute + relative * std::abs(reference) + (noise ? noise->at(reference) : 0);
        return std::abs(other - reference) <= limit;
    }
};

}  // namespace layoutscope
