#pragma once

#include "core/analysis/search/changes/change.h"
#include "core/report/code/array_function.h"

namespace layoutscope {

/// Adds the statements that undo the changes, last first, to an array of `shape`. False if one of them has lost values
/// or needs more numbers than code should hold.
[[nodiscard]] bool undoChanges(ArrayFunction& function, const Changes& changes, const Shape& shape);

}  // namespace layoutscope
