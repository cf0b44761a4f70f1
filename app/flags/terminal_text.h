#pragma once

#include <string_view>

#include "core/io/quoting.h"

namespace layoutscope {

/// The columns that UTF-8 text takes, at one for each code point.
[[nodiscard]] std::size_t columnsOf(std::string_view text);

}  // namespace layoutscope
