#pragma once

#include <map>

#include "core/analysis/audit/held_array.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {

/// The results of an ONNX graph's Shape operators, by their values, as far as the shapes that it states fix them.
/// `stored` has its constants.
[[nodiscard]] std::map<std::int64_t, HeldArray> knownShapesIn(const Wiring& wiring,
                                                              const std::map<std::int64_t, const TensorEntry*>& stored);

}  // namespace layoutscope::auditing
