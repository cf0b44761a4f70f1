#pragma once

// `bf16[16,200]{1,0:T(8,128)(2,1)S(1)}`, or its braces or its tiles alone.

#include "core/layout/pasted.h"

namespace layoutscope {

/// `%name = f32[...`, whatever follows.
[[nodiscard]] bool isXlaInstruction(std::string_view text);
[[nodiscard]] bool isXlaText(std::string_view text);
[[nodiscard]] StatedTensor statedByXla(std::string_view text);
[[nodiscard]] Expansion expandXla(std::string_view text, const Shape& shape, DType dtype);

}  // namespace layoutscope
