#pragma once

#include <string>
#include <string_view>

namespace layoutscope {

/// Text that a terminal shows as it is: control characters, newlines among them, become `\x1b` or `\u202e`.
[[nodiscard]] std::string printable(std::string_view text);

/// One argument for a shell, in quotes if it needs them. What is not printable() goes as escapes inside `$'...'`.
[[nodiscard]] std::string shellWord(std::string_view text);

}  // namespace layoutscope
