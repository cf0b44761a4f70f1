#pragma once

#include <string_view>

#include "core/layout/stage.h"

namespace layoutscope {

/// Applies one `left -> right, sizes` pattern to a shape. Throws a LayoutError that points into `text`.
[[nodiscard]] Stage makeRearrangement(std::string_view text, const Axes& input);

}  // namespace layoutscope
