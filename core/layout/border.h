#pragma once

#include "core/layout/stage.h"
#include "core/layout/stage_options.h"

namespace layoutscope {

/// `pad`, `same` or `valid`, in any case.
[[nodiscard]] bool isBorderName(std::string_view name);

/// Throws a LayoutError for an option at fault, and an Error otherwise. @pre isBorderName(request.name).
[[nodiscard]] Stage makeBorder(const NamedStage& request, const Axes& input);

}  // namespace layoutscope
