#pragma once

#include <string>
#include <vector>

#include "core/layout/layout.h"

namespace layoutscope {

/// Whether two layouts of one shape put every element in the same slot of a buffer of the same length. Their device
/// shapes may differ. It is decided from the plan between them, not from samples.
[[nodiscard]] bool sameBytes(const Layout& a, const Layout& b);

/// The catalog's other names for the same bytes, at this layout's shape. Some hold only for this shape, as when a
/// single channel makes NHWC equal to NCHW.
[[nodiscard]] std::vector<std::string> equivalentNames(const Layout& layout, DType dtype);

}  // namespace layoutscope
