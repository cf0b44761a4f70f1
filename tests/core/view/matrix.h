#pragma once

#include "core/view/raster.h"

namespace layoutscope {

/// A tensor whose buffer has two axes, as rows and columns.
inline RasterSource matrixOf(const Tensor& tensor) {
    const Grid grid(tensor.layout().deviceShape(), {{AxisRole::Rows, AxisRole::Columns}, {0, 0}}, 1);
    return {ShownBuffer::ofSource(tensor, 0), {grid}};
}

}  // namespace layoutscope
