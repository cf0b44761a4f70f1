#pragma once

#include <vector>

#include "core/layout/tensor.h"
#include "core/view/picture.h"

namespace layoutscope {

/// A sample of a tensor in logical order, enough for a thumbnail. It holds no colours, so it suits any theme.
struct Preview {
    /// An image with three channels keeps them. Of many large planes it takes the first.
    [[nodiscard]] static Preview of(const Tensor& tensor);

    /// On a scale of its own, which leaves outliers out. Empty if the tensor has no elements.
    [[nodiscard]] Picture picture(bool dark) const;

    int width = 0;
    int height = 0;
    double aspect = 1;                       ///< Of the cells that were sampled: their width over their height.
    std::vector<std::vector<float>> planes;  ///< One, or the red, green and blue ones. Row-major.
    std::vector<bool> isCell;                ///< False past the last tile.
};

/// Spans all but the farthest finite values, or one outlier would wash a thumbnail out.
[[nodiscard]] ColourScale thumbnailScaleOf(const std::vector<float>& values, bool dark);

}  // namespace layoutscope
