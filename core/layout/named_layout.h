#pragma once

#include <string>

#include "core/layout/catalog.h"
#include "core/layout/stage_options.h"

namespace layoutscope {

/// The chain that a catalog name or a tag stands for on this tensor, lifting included.
/// Throws a LayoutError for an option at fault, and an Error otherwise.
[[nodiscard]] std::string expandName(const NamedStage& request, const Shape& shape, DType dtype);

}  // namespace layoutscope
