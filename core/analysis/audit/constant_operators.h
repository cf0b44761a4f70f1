#pragma once

// The operators of ONNX that models apply to their own constants.

#include "core/analysis/audit/held_array.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {

/// An Einsum's, without its spaces. Empty for another operator.
[[nodiscard]] std::string equationIn(const OperatorSettings& settings);

[[nodiscard]] bool canRun(const Wiring::Operator& step);

/// One of its results. An input that is left out is null. Floats are rounded to float32. Throws an Error if the inputs
/// do not suit it, or it has a setting that is not followed here. @pre canRun().
[[nodiscard]] HeldArray resultOf(const Wiring::Operator& step, std::span<const HeldArray* const> inputs,
                                 std::size_t output = 0);

}  // namespace layoutscope::auditing
