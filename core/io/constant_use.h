#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace layoutscope {

struct Wiring;

/// What a constant is to the operator that reads it.
enum class ConstantRole : std::uint8_t {
    Weight,
    Bias,
    Mean,  ///< Of a batch normalisation, as is the next.
    Variance,
    Scale,  ///< Of quantised weights or activations, as is the next.
    ZeroPoint,
    Operand,  ///< Other values that it computes with, such as a mask or an epsilon. The graph cannot tell if they were
              ///< learned.
    Setting,  ///< A shape, axes, indices, padding or a limit.
};

/// "weight", "zero_point".
[[nodiscard]] std::string_view nameOf(ConstantRole role);

/// Where a model's graph uses a constant. Operators that only cast, dequantise or rearrange it are looked through.
struct ConstantUse {
    std::string op;    ///< As the format spells it: "Conv", "FULLY_CONNECTED".
    std::string node;  ///< The operator's own name, or else its output's. May be empty.
    ConstantRole role = ConstantRole::Operand;
    /// A letter for each axis of the constant's values, or empty if the operator gives them no meaning: `o` outputs,
    /// `i` inputs, `d`, `h` and `w` a kernel's, `e` a table's entries and `c` their channels.
    std::string axes;
    std::int64_t order = 0;  ///< The operator's place in the order of execution, from 0.
    /// These two are for the core's own use: Wiring is in io/wiring.h, which is not installed.
    std::shared_ptr<const Wiring> wiring;
    std::int64_t constant = 0;  ///< Its number there.
    /// Set if the file says that a quantiser shifted this bias by its layer's mean error on sample data: the share of
    /// its RMS by which that usually changes it at most.
    double mostCorrection = 0;
};

}  // namespace layoutscope
