#pragma once

#include <cstdint>

#include "core/analysis/histogram.h"
#include "core/analysis/statistics.h"

namespace layoutscope {

/// The elements that suffered one kind of loss.
struct Loss {
    std::int64_t count = 0;
    std::int64_t firstPosition = -1;  ///< Row-major, in the logical shape.
};

/// What a cast does to a tensor's values. Errors are measured from x·scale + bias, in float64.
struct CastReport {
    Statistics before;
    Statistics after;
    Loss overflowed;          ///< Beyond the target's range, and became infinite or NaN, or wrapped.
    Loss clamped;             ///< Beyond the target's range, and held at its end.
    Loss flushed;             ///< Was not zero, and became zero.
    Loss lostNan;             ///< Was NaN, and became a number.
    double largestError = 0;  ///< Among elements that are finite on both sides.
    std::int64_t largestErrorPosition = -1;
    /// These two share their bins, so the first holds x·scale + bias.
    Histogram histogramBefore;
    Histogram histogramAfter;
};

/// The value that a cast aims at: x·scale + bias.
[[nodiscard]] double intendedValue(double value, const CastOptions& cast);

/// Reads every element twice, a chunk at a time. Throws Cancelled, or an Error if the file changed meanwhile.
[[nodiscard]] CastReport reportCast(const Tensor& source, DType dtype, const CastOptions& cast,
                                    const PassControl& control = {});

}  // namespace layoutscope
