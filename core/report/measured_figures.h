#pragma once

#include <string>

#include "core/analysis/measure/measurement.h"

namespace layoutscope {

/// "exact", "cast" and so on, as JSON has them.
[[nodiscard]] const char* nameOf(Tolerance::Kind kind);

struct MeasuredFigure {
    const char* name;
    std::string text;  ///< Empty where there is nothing to say.
    bool isBad = false;
};

/// A measurement in a few short rows, always the same ones.
[[nodiscard]] std::vector<MeasuredFigure> figuresOf(const std::optional<Measurement>& measurement);

}  // namespace layoutscope
