#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "core/base/fail.h"
#include "core/io/bytes.h"

namespace layoutscope {

/// Parses a JSON object within the limits on size and nesting, or throws.
[[nodiscard]] inline nlohmann::json parseJsonHeader(std::string_view text) {
    checkHeaderSize(text.size());
    std::size_t depth = 0;
    bool inString = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char c = text[at];
        if (c == '\\') ++at;
        if (c == '"') inString = !inString;
        if (!inString && (c == '{' || c == '[')) checkNesting(++depth);
        if (!inString && (c == '}' || c == ']') && depth > 0) --depth;
    }
    try {
        nlohmann::json json = nlohmann::json::parse(text);
        if (!json.is_object()) fail("its JSON is not an object");
        return json;
    } catch (const nlohmann::json::parse_error& error) {
        if (error.byte > text.size()) throw CutOff("its JSON ends too early");
        fail("its JSON is malformed at byte {}", error.byte);
    } catch (const nlohmann::json::exception&) {
        fail("its JSON has a number that is out of range");
    }
}

}  // namespace layoutscope
