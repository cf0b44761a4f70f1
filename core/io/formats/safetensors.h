#pragma once

#include <string>

#include "core/layout/layout.h"

namespace layoutscope {

/// Everything before the data in a file with one device buffer. The metadata records the layout and the logical shape.
/// Throws if safetensors cannot hold the dtype.
[[nodiscard]] std::string safetensorsHeader(const std::string& name, DType dtype, const Layout& layout);

}  // namespace layoutscope
