#include "core/io/schemes/config.h"

#include <map>
#include <regex>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/names.h"
#include "core/io/reader.h"

namespace layoutscope::schemes {
namespace {

/// Objects that keep their order take time with the square of their size.
constexpr std::size_t kMostOrderedKeys = 1 << 14;

bool hasLargeObject(const nlohmann::json& value) {
    return value.is_structured() &&
           ((value.is_object() && value.size() > kMostOrderedKeys) || std::ranges::any_of(value, hasLargeObject));
}

/// Null if it is not given.
const Settings* givenSetting(const Settings& settings, const std::string& key) {
    const auto found = settings.find(key);
    return found == settings.end() || found->is_null() ? nullptr : &*found;
}

[[noreturn]] void failAsNot(std::string_view key, const Settings& value, std::string_view wanted) {
    fail("the setting {} is {}, not {}", excerpt(key), excerpt(value.dump()), wanted);
}

bool isSize(const Settings& value) {
    return value.is_number_unsigned() && value.get<std::uint64_t>() <= kMaxSize;
}

/// Where a model's config keeps them. MLX has a key of its own, and names no method.
Settings settingsOfModel(const Settings& model) {
    if (const auto mlx = model.find("quantization"); mlx != model.end() && mlx->contains("group_size")) {
        Settings settings = *mlx;
        settings["quant_method"] = "mlx";
        return settings;
    }
    for (const Settings* scope : {&model, &groupSetting(model, "text_config")}) {
        for (const char* key : {"quantization_config", "compression_config"}) {
            Settings settings = groupSetting(*scope, key);
            if (settings.empty()) continue;
            // AutoRound packs its weights as one of these two does.
            for (const std::string method : {"gptq", "awq"}) {
                if (textSetting(settings, "packing_format") == "auto_round:auto_" + method)
                    settings.update({{"quant_method", method}, {"provider", "auto-round"}});
            }
            if (settings.contains("load_in_8bit")) settings.emplace("quant_method", "bitsandbytes");
            return settings;
        }
    }
    return Settings::object();
}

Settings settingsOfGptq(const Settings& file) {
    Settings settings = file;
    settings.emplace("quant_method", file.value("method", Settings("gptq")));
    if (flagSetting(file, "is_marlin_format").value_or(false)) settings["checkpoint_format"] = "marlin";
    return settings;
}

Settings settingsOfAwq(const Settings& file) {
    if (!file.contains("w_bit")) return Settings::object();
    Settings settings = file;
    settings.emplace("quant_method", "awq");
    settings.emplace("bits", Settings(file.at("w_bit")));
    if (file.contains("q_group_size")) settings.emplace("group_size", Settings(file.at("q_group_size")));
    return settings;
}

Settings settingsOfModelOpt(const Settings& file) {
    Settings settings = groupSetting(file, "quantization");
    settings.emplace("quant_method", "modelopt");
    return settings;
}

struct ConfigFile {
    const char* name;
    Settings (*settingsOf)(const Settings& file);
};

/// The first to give a setting wins.
constexpr std::array<ConfigFile, 4> kConfigFiles{{{"config.json", settingsOfModel},
                                                  {"quantize_config.json", settingsOfGptq},
                                                  {"quant_config.json", settingsOfAwq},
                                                  {"hf_quant_config.json", settingsOfModelOpt}}};

/// Loaders differ in which file they believe, so the files must agree on what changes the values.
void mergeSettings(const Settings& more, Settings& settings) {
    for (const char* key : {"bits", "group_size", "checkpoint_format"}) {
        const Settings* before = givenSetting(settings, key);
        const Settings* now = givenSetting(more, key);
        if (before != nullptr && now != nullptr && *before != *now)
            fail("its {} is {}, but another config has {}", key, excerpt(now->dump()), excerpt(before->dump()));
    }
    for (const auto& item : more.items()) {
        if (givenSetting(settings, item.key()) == nullptr) settings[item.key()] = item.value();
    }
}

void readRecipe(const std::filesystem::path& path, Config& config) {
    if (std::error_code unreadable; !std::filesystem::is_regular_file(path, unreadable)) return;
    config.files.push_back(path);
    try {
        config.recipeHasGptq = SourceFile::open(path).bytes.find("GPTQModifier") != std::string_view::npos;
    } catch (const Error&) {
        config.recipeHasGptq = false;  // The weights can be read without it, and are held to the stricter bounds.
    }
}

}  // namespace

Config configIn(const std::filesystem::path& folder) {
    Config config;
    for (const ConfigFile& each : kConfigFiles) {
        const std::filesystem::path path = folder / each.name;
        if (std::error_code unreadable; !std::filesystem::is_regular_file(path, unreadable)) continue;
        try {
            const Settings settings = each.settingsOf(parseSettings(SourceFile::open(path).bytes));
            if (settings.empty()) continue;
            mergeSettings(settings, config.settings);
            config.method = validUtf8(textSetting(config.settings, "quant_method"));
        } catch (const Error& error) {
            config.problem = validUtf8(fmt::format("{}: {}", each.name, error.what()));
        }
        config.files.push_back(path);
    }
    if (!config.method.empty()) readRecipe(folder / "recipe.yaml", config);
    return config;
}

std::optional<std::int64_t> wholeSetting(const Settings& settings, const char* key) {
    const Settings* value = givenSetting(settings, key);
    if (value == nullptr) return std::nullopt;
    if (!isSize(*value) && !(value->is_number_integer() && value->dump() == "-1")) failAsNot(key, *value, "a size");
    return value->get<std::int64_t>();
}

std::optional<bool> flagSetting(const Settings& settings, const char* key) {
    const Settings* value = givenSetting(settings, key);
    if (value == nullptr) return std::nullopt;
    if (!value->is_boolean()) failAsNot(key, *value, "true or false");
    return value->get<bool>();
}

std::string textSetting(const Settings& settings, const char* key) {
    const Settings* value = givenSetting(settings, key);
    if (value == nullptr) return "";
    if (!value->is_string()) failAsNot(key, *value, "text");
    return toLower(value->get<std::string>());
}

const Settings& groupSetting(const Settings& settings, const std::string& key) {
    static const Settings none = Settings::object();
    const Settings* value = givenSetting(settings, key);
    if (value != nullptr && !value->is_object()) failAsNot(key, *value, "an object");
    return value == nullptr ? none : *value;
}

std::vector<std::int64_t> sizesSetting(const Settings& settings, const char* key) {
    const Settings* value = givenSetting(settings, key);
    if (value == nullptr) return {};
    const auto isPositive = [](const Settings& each) { return isSize(each) && each != 0; };
    if (!value->is_array() || !std::ranges::all_of(*value, isPositive)) failAsNot(key, *value, "a list of sizes");
    return value->get<std::vector<std::int64_t>>();
}

Settings parseSettings(std::string_view written) {
    const std::string text = withoutBareFloats(written);
    nlohmann::json checked = parseJsonObject(text);
    if (!hasLargeObject(checked)) return Settings::parse(text, nullptr, false, /*ignore_comments=*/true);
    // What is so large is a classifier's labels.
    for (nlohmann::json& value : checked) {
        if (hasLargeObject(value) && !value.contains("group_size") && !value.contains("quant_method")) value = nullptr;
    }
    if (hasLargeObject(checked)) fail("it has more than {} settings", withThousands(kMostOrderedKeys));
    return checked;
}

bool matchesStart(const std::string& pattern, const std::string& text) {
    // The library recurses once for each character, and unless told otherwise may backtrack for ever.
    constexpr std::size_t kLongestText = 2000;
    constexpr std::size_t kMostKept = 256;
#ifdef __GLIBCXX__
    constexpr auto kSyntax = std::regex::ECMAScript | std::regex_constants::__polynomial;
#else
    constexpr auto kSyntax = std::regex::ECMAScript;
#endif
    if (std::max(pattern.size(), text.size()) > kLongestText) fail("the pattern {} is too long", excerpt(pattern));
    thread_local std::map<std::string, std::regex> compiled;
    if (compiled.size() > kMostKept) compiled.clear();
    try {
        const std::regex& regex = compiled.try_emplace(pattern, pattern, kSyntax).first->second;
        return std::regex_search(text, regex, std::regex_constants::match_continuous);
    } catch (const std::regex_error&) {
        fail("the config's pattern {} is not understood", excerpt(pattern));
    }
}

}  // namespace layoutscope::schemes
