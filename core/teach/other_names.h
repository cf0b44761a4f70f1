#pragma once

#include <string>
#include <vector>

#include "core/layout/layout.h"

namespace layoutscope {

/// What other vendors call the same bytes at this shape: "nChw16c (oneDNN)" if a blocked tag can say it, then the
/// catalog's names.
[[nodiscard]] std::vector<std::string> otherNames(const Layout& layout, DType dtype);

}  // namespace layoutscope
