#pragma once

// What a quantiser did to a tensor that is in the right order and still differs from its reference.

#include "core/analysis/explain/explain.h"
#include "core/analysis/measure/sampling.h"

namespace layoutscope::auditing {

/// All must outlive it.
struct QuantiserTraces {
    /// By how much each value of a bias may be off, if it was corrected from sample data. `usualShare` is as in
    /// ConstantUse::mostCorrection. Empty if it has changed by too much for that.
    [[nodiscard]] std::optional<double> allowedCorrection(double usualShare) const;
    /// Whether the other's values all lie within a step of the reference's, and all towards zero or all below. Rounding
    /// under a wrong scale leaves some on each side.
    [[nodiscard]] bool showTruncation() const;
    /// Whether each value was rounded rightly, to steps so wide that much of the tensor is lost.
    [[nodiscard]] bool showOnlyCoarseSteps() const;
    /// Whether the wrong values of a sample all have the last codes of an int32, as the bias of a dead channel may.
    [[nodiscard]] bool showSaturatedBias() const;

    const Values& reference;
    const Sample& sample;  ///< Of the reference.
    const Values& other;
    const Candidate& reading;
};

}  // namespace layoutscope::auditing
