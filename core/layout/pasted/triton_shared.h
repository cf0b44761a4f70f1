#pragma once

// Triton's layouts of shared memory. A tensor may have more axes than its encoding: the leading ones count buffers.

#include "core/layout/pasted.h"

namespace layoutscope {

[[nodiscard]] StatedTensor statedByTritonShared(std::string_view text);
[[nodiscard]] Expansion expandTritonShared(std::string_view text, const Shape& tensor, DType dtype);

}  // namespace layoutscope
