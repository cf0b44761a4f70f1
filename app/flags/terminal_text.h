#pragma once

#include <string>
#include <string_view>

namespace layoutscope {

/// Text that a terminal shows as it is: control characters, newlines among them, become `\x1b` or `\u202e`.
[[nodiscard]] std::string printable(std::string_view text);

/// printable() text as one argument for a POSIX shell, in quotes if it needs them.
[[nodiscard]] std::string shellWord(std::string_view text);

/// The columns that UTF-8 text takes, at one for each code point.
[[nodiscard]] std::size_t columnsOf(std::string_view text);

}  // namespace layoutscope
