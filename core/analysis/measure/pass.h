#pragma once

#include "core/analysis/measure/measure.h"

namespace layoutscope {

/// Compares two sequences of values of one length, element by element. Fills in all of a Measurement but its padding.
[[nodiscard]] Measurement runPass(const Values& reference, const Rescale& rescale, const Values& other,
                                  const std::optional<Values>& present, const Tolerance& tolerance,
                                  const MeasureOptions& options, const PassControl& control);

}  // namespace layoutscope
