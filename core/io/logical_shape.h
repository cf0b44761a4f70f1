#pragma once

#include <optional>
#include <string_view>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace layoutscope {

/// The logical shape with the most elements that `layout` turns into exactly `deviceShape`; empty if none was found.
/// Where the device shape merges axes, as FRACTAL_Z's does, a square kernel is preferred.
[[nodiscard]] std::optional<Shape> largestLogicalShape(std::string_view layout, const Shape& deviceShape, DType dtype);

}  // namespace layoutscope
