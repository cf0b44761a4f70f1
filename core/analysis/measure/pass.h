#pragma once

#include "core/analysis/measure/measure.h"

namespace layoutscope {

/// Two sequences of values of one length, and how to compare them.
struct PassInput {
    Values reference;
    Rescale rescale;
    Aligned other;
    Tolerance tolerance;
    MeasureOptions options;
};

/// Compares element by element. Fills in all of a Measurement but its padding.
[[nodiscard]] Measurement runPass(const PassInput& input, const PassControl& control);

}  // namespace layoutscope
