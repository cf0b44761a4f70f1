#pragma once

#include <string>
#include <string_view>

namespace layoutscope {

/// Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string validUtf8(std::string_view text);

/// Orders runs of digits by value, so that "layers.2" comes before "layers.10".
[[nodiscard]] bool naturallyBefore(std::string_view a, std::string_view b);

/// Text from a file in quotes, shortened to suit a message.
[[nodiscard]] std::string excerpt(std::string_view text);

}  // namespace layoutscope
