#pragma once

// The forms that every report takes.

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace layoutscope {

using Json = nlohmann::ordered_json;

/// Null for no text.
[[nodiscard]] inline Json orNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

template <typename T>
[[nodiscard]] Json orNull(const std::optional<T>& value) {
    return value ? Json(*value) : Json();
}

/// JSON has no NaN or infinity, so those become "nan", "inf" and "-inf".
[[nodiscard]] inline Json numberJson(double value) {
    return std::isfinite(value) ? Json(value) : Json(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

using Row = std::vector<std::string>;

struct Table {
    Row headings;
    std::vector<Row> rows;
};

/// Lines and tables for a terminal, the verdict first.
using TextReport = std::vector<std::variant<std::string, Table>>;

}  // namespace layoutscope
