#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/layout/layout_error.h"

namespace layoutscope {

/// The columns that UTF-8 text takes, at one for each code point.
[[nodiscard]] std::size_t columnsOf(std::string_view text);

/// Two further lines: the part of the text around `where`, made printable, and a caret under that place.
[[nodiscard]] std::string markedText(std::string_view text, TextSpan where);

/// An error in the layout that --threads was given, with that place marked.
[[nodiscard]] std::string explainThreadsError(std::string_view message, std::optional<TextSpan> where,
                                              std::string_view text);

}  // namespace layoutscope
