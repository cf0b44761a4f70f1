#pragma once

// What the JSON files beside a checkpoint say about its quantisation.

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

namespace layoutscope::schemes {

using Settings = nlohmann::ordered_json;

struct Config {
    std::string method;  ///< In lower case: "gptq", "compressed-tensors", "mlx". Empty if no file names one.
    Settings settings = Settings::object();
    std::vector<std::filesystem::path> files;  ///< Those that it came from.
    std::string problem;                       ///< Why they cannot be trusted; empty if they can.
    bool recipeHasGptq = false;                ///< By llmcompressor's recipe.yaml.
};

/// Reads config.json, and the files that quantisers write beside it. Never throws an Error.
[[nodiscard]] Config configIn(const std::filesystem::path& folder);

/// These take a key that is absent or null as not given, and throw if its value is of another type.
[[nodiscard]] std::optional<std::int64_t> wholeSetting(const Settings& settings, const char* key);
[[nodiscard]] std::optional<bool> flagSetting(const Settings& settings, const char* key);
/// In lower case; empty if not given.
[[nodiscard]] std::string textSetting(const Settings& settings, const char* key);
/// An object; empty if not given.
[[nodiscard]] const Settings& groupSetting(const Settings& settings, const std::string& key);
/// Positive whole numbers; empty if not given.
[[nodiscard]] std::vector<std::int64_t> sizesSetting(const Settings& settings, const char* key);

/// The same as parseJsonObject(), but keys keep their order, since the first rule that matches a layer wins.
[[nodiscard]] Settings parseSettings(std::string_view written);

/// As Python's re.match(). Throws if the pattern is in a syntax that we lack.
[[nodiscard]] bool matchesStart(const std::string& pattern, const std::string& text);

}  // namespace layoutscope::schemes
