#pragma once

#include <string>
#include <vector>

#include "core/layout/layout.h"

namespace layoutscope {

/// What other vendors call the same bytes at this shape: "nChw16c (oneDNN)" if a blocked tag can say it, then the
/// catalog's names.
[[nodiscard]] std::vector<std::string> otherNames(const Layout& layout, DType dtype);

/// The layout's text, for a title or a comment. Pasted text can be a whole dump, and is then "the Triton layout".
[[nodiscard]] std::string briefTextOf(const Layout& layout);

}  // namespace layoutscope
