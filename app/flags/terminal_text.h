#pragma once

#include <cstddef>
#include <string_view>

namespace layoutscope {

/// The columns that UTF-8 text takes, at one for each code point.
[[nodiscard]] std::size_t columnsOf(std::string_view text);

}  // namespace layoutscope
