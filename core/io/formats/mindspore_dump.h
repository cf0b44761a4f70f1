#pragma once

#include <string_view>

namespace layoutscope {

/// MindSpore saves a dump whose name is too long under a number, and notes the real name in this file beside it.
inline constexpr std::string_view kLongNamesFile = "mapping.csv";

}  // namespace layoutscope
