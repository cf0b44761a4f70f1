#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace layoutscope {

/// The one way in for JSON from a file. Comments and a byte order mark are passed over. Throws an Error that says where
/// it is malformed, or which limit on size or nesting it passes.
[[nodiscard]] nlohmann::json parseJson(std::string_view text);
/// Also throws unless it is an object.
[[nodiscard]] nlohmann::json parseJsonObject(std::string_view text);

/// Python writes Infinity and NaN, which JSON lacks, and Mamba 2's config has one. They get Transformers 5's spelling,
/// {"__float__": "NaN"}. Throws past the limit on size.
[[nodiscard]] std::string withoutBareFloats(std::string_view json);

/// The library's complaint about a value, without its error code.
[[nodiscard]] std::string_view causeOf(const nlohmann::json::exception& error);

}  // namespace layoutscope
