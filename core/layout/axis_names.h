#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope {

/// The last `rank` of n c (d) h w, where d comes in at rank 5; axes before those are b0, b1, ...
[[nodiscard]] std::vector<std::string> defaultAxisNames(std::size_t rank);

/// Whether it is [H, W, 3] or [N, H, W, 3], or a picture with a fourth channel.
[[nodiscard]] bool hasChannelsLast(const Shape& shape);
/// The default names, or for such a shape the last of n h w c.
[[nodiscard]] std::vector<std::string> axisNamesOf(const Shape& shape);

/// A name without its trailing digits: "c" for "c0".
[[nodiscard]] std::string_view stemOf(std::string_view name);

/// `wanted` if it is a plain name that is not taken; otherwise the first of b, b0, b1, ... that is free.
[[nodiscard]] std::string freeAxisName(const std::string& wanted, const std::vector<std::string>& taken);

}  // namespace layoutscope
