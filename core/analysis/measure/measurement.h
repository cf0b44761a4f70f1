#pragma once

#include "core/analysis/measure/locations.h"
#include "core/analysis/measure/tolerance.h"
#include "core/tensor/dtype.h"

namespace layoutscope {

struct Difference {
    Index index;
    double reference = 0;
    double other = 0;
    double error = 0;  ///< The other less the reference, also where a double rounds two integers alike.
    /// What those two doubles lack of an integer beyond 2^53.
    double referenceRest = 0;
    double otherRest = 0;
};

struct SpecialCounts {
    std::int64_t nan = 0;
    std::int64_t infinite = 0;
};

struct PaddingCheck {
    std::int64_t slotCount = 0;  ///< The copies in a border included.
    std::int64_t dirty = 0;
    std::int64_t firstDirtySlot = -1;
};

/// What one pass over all elements finds. The error figures are in the reference's units. They count a missing value
/// as what is there instead, and leave out only elements that are not finite on either side.
struct Measurement {
    Tolerance tolerance;              ///< The one that was applied.
    DType narrower = DType::Float32;  ///< The dtype that the ULP error follows.
    std::int64_t elements = 0;
    std::int64_t mismatched = 0;
    std::int64_t missing = 0;     ///< Mismatches that are blank, or past the end of the other.
    std::int64_t notFinite = 0;   ///< Mismatches that are NaN or infinite in the other.
    std::int64_t overflowed = 0;  ///< Too large for the other's dtype. Mismatches, unless the tolerance has noise.
    std::int64_t noisy = 0;       ///< Admitted only as the tolerance's noise.
    double maxAbsError = 0;
    double maxRelError = 0;  ///< Where the reference is not zero.
    double maxUlpError = 0;
    double rmse = 0;
    double referenceRms = 0;
    double rmsStep = 0;  ///< Of the quantiser, under a Quantised tolerance.
    double cosine = 1;   ///< If a side is all zero: 1 if they agree, else 0.
    double gain = 1;     ///< The factor that brings the reference closest to the other.
    SpecialCounts referenceSpecials;
    SpecialCounts otherSpecials;
    std::vector<Difference> worst;  ///< Mismatches first, then by falling error. Equal elements are never listed.
    Locations mismatches;           ///< In the reference; or in the other, if that is quantised and rearranged.
    PaddingCheck padding;           ///< Of the other tensor.
    bool hasFigures = true;         ///< False if some elements differ, but none is finite on both sides.

    [[nodiscard]] bool equal() const { return mismatched == 0 && padding.dirty == 0; }
    /// The RMS of the error over that of the reference.
    [[nodiscard]] double relativeError() const { return rmse == 0 ? 0 : referenceRms > 0 ? rmse / referenceRms : 1; }
};

}  // namespace layoutscope
