#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace layoutscope {

struct ShapeAdvice {
    std::vector<std::string> warnings;  ///< Each names a kind of bug that the shape would hide.
    std::optional<Shape> better;        ///< A nearby shape with fewer of them.
};

/// `layout` is the one that a packer is meant to make, and gives the block sizes; if it is empty, the usual ones count.
/// Throws a LayoutError if it does not suit the shape.
[[nodiscard]] ShapeAdvice adviseOnShape(const Shape& shape, DType dtype, std::string_view layout);

}  // namespace layoutscope
