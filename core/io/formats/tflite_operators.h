#pragma once

#include "core/io/formats/flat_table.h"
#include "core/io/graph.h"

namespace layoutscope {

/// The name of a BuiltinOperator, such as "CONV_2D". One that is newer than this program is "UNKNOWN".
[[nodiscard]] std::string_view tfliteOperatorName(std::int32_t code);

[[nodiscard]] const OperatorTable& tfliteOperators();
/// Applies a leaky ReLU's slope, and the activation that is fused into an operator.
void describeTfliteElements(const std::optional<FlatTable>& options, GraphNode& node);

}  // namespace layoutscope
