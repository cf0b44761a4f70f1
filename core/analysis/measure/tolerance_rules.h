#pragma once

// How close two tensors must be to agree.

#include "core/analysis/measure/measurement.h"
#include "core/tensor/cast.h"
#include "core/values/values.h"

namespace layoutscope {

struct ToleranceRequest {
    Tolerance::Kind usual = Tolerance::Kind::Computed;  ///< Computed, or Cast for values that are only copied.
    std::optional<double> relative;                     ///< These two are the user's.
    std::optional<double> absolute;
    Rescale rescale;               ///< What is applied to the reference first.
    std::optional<DType> through;  ///< A narrower float that the other's values were widened from.
    bool changed = false;          ///< The reference is the result of a change, so whole numbers are rounded ones.
};

/// Depends on the reference, and on how each side is stored; never on the other's values.
[[nodiscard]] Tolerance toleranceFor(const Values& reference, const Values& other,
                                     const ToleranceRequest& request = {});

/// What a few operations in `dtype` leave of a result, if terms up to the size `cancelled` may have cancelled.
[[nodiscard]] PrintedRounding roundingOfArithmetic(DType dtype, double cancelled);

/// The side whose quantiser may account for a difference: the coarser one. Null if there is none, or both have the
/// same.
[[nodiscard]] const Values* quantisedSide(const Values& reference, const Values& other);

/// The widest step that a sound quantiser would choose for a block, as a share of its largest magnitude.
[[nodiscard]] float widestStepShare(const Scheme& scheme);

/// So many of kOutlierGroup neighbouring values may be off by Scheme::outlierSteps.
inline constexpr int kMostOutliers = 8;
inline constexpr int kOutlierGroup = 32;
/// For errors that look carried. On real weights they reached 15 steps.
inline constexpr double kMostCarriedSteps = 20;

/// True if a value that was multiplied by `factor` looks clipped by too small a scale. A fitted scale that is nearly
/// zero may have the wrong sign, but only a lost one is zero.
[[nodiscard]] inline bool isClipped(double factor) {
    constexpr double kLowestFactor = -0.25;
    return factor > kLowestFactor && factor < 1 && factor != 0;
}

/// Every value may pass, and the tensor still have lost more than its storage explains, as when all of it underflowed.
/// If so, takes that allowance from the tolerance and returns true. The two are in one order.
[[nodiscard]] bool withdrawStorageAllowance(Tolerance& tolerance, const Measurement& measured, const Values& reference,
                                            const Values& other);

/// The narrowest float that holds a sample of the other's values, but not the reference's. Empty if there is none.
[[nodiscard]] std::optional<DType> coarserFloatOf(const Values& reference, const Values& other);

}  // namespace layoutscope
