#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace layoutscope::cli {

using Json = nlohmann::ordered_json;

/// Null for no text.
[[nodiscard]] inline Json orNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

template <typename T>
[[nodiscard]] Json orNull(const std::optional<T>& value) {
    return value ? Json(*value) : Json();
}

/// One line of ASCII.
void printJson(const Json& json);

}  // namespace layoutscope::cli
