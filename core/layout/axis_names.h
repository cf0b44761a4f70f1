#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace layoutscope {

/// The last `rank` of n c (d) h w, where d comes in at rank 5; axes before those are b0, b1, ...
[[nodiscard]] std::vector<std::string> defaultAxisNames(std::size_t rank);

/// A name without its trailing digits: "c" for "c0".
[[nodiscard]] std::string_view stemOf(std::string_view name);

/// `wanted` if it is a plain name that is not taken; otherwise the first of b, b0, b1, ... that is free.
[[nodiscard]] std::string freeAxisName(const std::string& wanted, const std::vector<std::string>& taken);

}  // namespace layoutscope
