#pragma once

#include <string>
#include <string_view>

namespace layoutscope {

/// Whether the text is meant as an XLA layout: `T(8,128)(2,1)`, `{0,1}` or `{1,0:T(8,128)}`.
[[nodiscard]] bool isTiling(std::string_view text);

/// The chain of patterns for such a layout. Throws an Error if it is malformed or does not suit the rank.
[[nodiscard]] std::string tilingPattern(std::string_view text, std::size_t rank);

}  // namespace layoutscope
