#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// ASCII helpers that ignore the locale.
namespace layoutscope {

[[nodiscard]] constexpr bool isDigit(char c) {
    return c >= '0' && c <= '9';
}
[[nodiscard]] constexpr bool isLower(char c) {
    return c >= 'a' && c <= 'z';
}
[[nodiscard]] constexpr bool isUpper(char c) {
    return c >= 'A' && c <= 'Z';
}
[[nodiscard]] constexpr bool isLetter(char c) {
    return isLower(c) || isUpper(c);
}
[[nodiscard]] constexpr bool isSpace(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}
[[nodiscard]] constexpr char toLower(char c) {
    return isUpper(c) ? static_cast<char>(c - 'A' + 'a') : c;
}

[[nodiscard]] std::string toLower(std::string_view text);
[[nodiscard]] bool equalsIgnoringCase(std::string_view a, std::string_view b);
[[nodiscard]] std::string_view trim(std::string_view text);

/// The trimmed pieces between separators, empty ones included. They point into `text`.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// Empty unless the whole of `text` is one decimal number that fits.
[[nodiscard]] std::optional<std::int64_t> parseInteger(std::string_view text);
/// The same for a real number; `nan` and `inf` count.
[[nodiscard]] std::optional<double> parseReal(std::string_view text);

/// "1,234,567".
[[nodiscard]] std::string withThousands(std::int64_t value);

/// The candidate that `text` is most likely a misspelling of, or empty if none is close.
[[nodiscard]] std::string closestSpelling(std::string_view text, const std::vector<std::string>& candidates);

}  // namespace layoutscope
