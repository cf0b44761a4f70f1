#pragma once

// Which logical shapes suit a given amount of data under a layout.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace layoutscope {

/// "1,3,8,8" or "()", as a shape is typed.
[[nodiscard]] std::string shapeArgument(const Shape& shape);

/// Whether one shape is the other with some neighbouring axes merged.
[[nodiscard]] bool areRegroupings(const Shape& a, const Shape& b);

/// Empty if the layout does not take the shape.
[[nodiscard]] std::optional<std::int64_t> slotCountOf(std::string_view layout, const Shape& shape, DType dtype);

/// The largest extent of one axis, the others staying, that needs no more than `slots`; 0 if there is none.
[[nodiscard]] std::int64_t largestExtent(std::string_view layout, Shape shape, std::size_t axis, DType dtype,
                                         std::int64_t slots);

/// Whether no other logical shape has the same device shape, as under a layout that only reorders axes.
[[nodiscard]] bool isOnlyLogicalShape(std::string_view layout, const Shape& shape, DType dtype);

/// Throws the LayoutError of a text that is wrong whatever the shape, as a misspelt name is.
void checkLayoutText(std::string_view layout, DType dtype);

struct Fits {
    std::string text;            ///< "[2, 3, 8, 8] or a 2-byte dtype would fit".
    std::optional<Shape> shape;  ///< The first shape that the text names.
};

/// The changes of one extent, or of the dtype, after which the tensor takes exactly `availableBits`.
[[nodiscard]] Fits whatWouldFit(std::string_view layout, const Shape& shape, DType dtype, std::int64_t availableBits);

}  // namespace layoutscope
