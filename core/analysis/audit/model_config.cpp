#include "core/analysis/audit/model_config.h"

#include <cmath>

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/reader.h"

namespace layoutscope::auditing {
namespace {

namespace fs = std::filesystem;

/// Metadata holds float32, and a config the decimals that were rounded to it.
constexpr double kSettingRounding = 1e-6;

void flatten(const nlohmann::json& object, const std::string& prefix, std::map<std::string, std::string>& values) {
    for (const auto& item : object.items()) {
        const nlohmann::json& value = item.value();
        if (value.is_object()) {
            flatten(value, prefix + item.key() + ".", values);
        } else if (!value.is_null()) {
            values[prefix + item.key()] = value.is_string() ? value.get<std::string>() : value.dump();
        }
    }
}

/// With `hadKey`, this is a copy of a config that had the setting.
std::optional<CheckedSetting::Side> sideOf(const std::string& key, const Setting& setting, const Listing& listing,
                                           const ModelConfig& config, bool hadKey = false) {
    const std::string architecture = architectureOf(listing);
    const bool onlyInConfigs = key.starts_with("config.");
    if (architecture.empty()) {
        if (const std::optional<std::string> found = config.firstKey(setting.configKeys))
            return CheckedSetting::Side{*found, config.text({*found}).value_or("")};
        if (!(onlyInConfigs || hadKey) || setting.whenAbsent.empty() || !setting.assumedIf.empty() ||
            setting.configKeys.empty() || config.file().empty())
            return std::nullopt;
        return CheckedSetting::Side{setting.configKeys.back(), setting.whenAbsent, true};
    }
    if (onlyInConfigs) return std::nullopt;
    const std::string full = architecture + "." + key;
    if (const auto whole = listing.metadata.find(full); whole != listing.metadata.end())
        return CheckedSetting::Side{full, std::to_string(whole->second)};
    if (const auto text = listing.textMetadata.find(full); text != listing.textMetadata.end())
        return CheckedSetting::Side{full, text->second};
    const auto holds = [&](const auto& condition) {
        const auto text = listing.textMetadata.find(architecture + "." + condition.first);
        return text != listing.textMetadata.end() && std::ranges::count(condition.second, text->second) > 0;
    };
    if (setting.whenAbsent.empty() || !std::ranges::all_of(setting.assumedIf, holds)) return std::nullopt;
    return CheckedSetting::Side{full, setting.whenAbsent, true};
}

bool agree(const Setting& setting, const std::string& a, const std::string& b) {
    const std::optional<double> x = parseReal(a);
    const std::optional<double> y = parseReal(b);
    if (x && y) return std::abs(*x - *y) <= (*x == std::trunc(*x) && *x < 0x1p24 ? 0 : kSettingRounding * std::abs(*x));
    const auto meaningOf = [&](const std::string& text) {
        return setting.aliases.contains(text) ? setting.aliases.at(text) : text;
    };
    return meaningOf(a) == meaningOf(b);
}

}  // namespace

fs::path weightsAt(const fs::path& path) {
    fs::path weights = path;
    for (const char* name :
         {"pytorch_model.bin", "pytorch_model.bin.index.json", "model.safetensors", "model.safetensors.index.json"}) {
        if (std::error_code unreadable; fs::is_regular_file(path / name, unreadable)) weights = path / name;
    }
    return weights;
}

std::optional<fs::path> modelFolderOf(const Listing& listing) {
    if (listing.format == "folder") return listing.path;
    const std::string name = listing.path.filename().string();
    const bool isUsual = name == "model.safetensors" || name == "pytorch_model.bin" || name.ends_with(".index.json");
    return isUsual ? std::optional(listing.path.parent_path()) : std::nullopt;
}

ModelConfig::ModelConfig(const fs::path& file) : m_file(file) {
    const nlohmann::json document =
        concerning(file.string(), [&] { return parseJsonObject(SourceFile::open(file).bytes); });
    flatten(document, "", m_values);
    if (document.contains("text_config") && document["text_config"].is_object())
        flatten(document["text_config"], "", m_values);
    addDerivedValues();
}

void ModelConfig::addDerivedValues() {
    const auto add = [&](const char* key, double value) { m_values.try_emplace(key, fmt::format("{}", value)); };
    const std::optional<double> share =
        number({"rope_parameters.partial_rotary_factor", "partial_rotary_factor", "rotary_pct"});
    if (share && headWidth() > 0) add("rotary_dim", std::floor(*share * headWidth()));
    if (const auto scale = number({"rope_parameters.mscale_all_dim", "rope_scaling.mscale_all_dim"}))
        add("yarn_log_multiplier", *scale / 10);
    const auto first = number({"original_max_position_embeddings", "rope_parameters.original_max_position_embeddings"});
    const auto longest = number({"max_position_embeddings"});
    if (first && longest && firstKey({"rope_parameters.long_factor", "rope_scaling.long_factor"}))
        add("longrope_attention_factor", std::sqrt(1 + std::log(std::max(*longest / *first, 1.0)) / std::log(*first)));
}

ModelConfig ModelConfig::of(const Listing& listing) {
    const std::optional<fs::path> folder = modelFolderOf(listing);
    std::error_code unreadable;
    return folder && fs::is_regular_file(*folder / "config.json", unreadable) ? ModelConfig(*folder / "config.json")
                                                                              : ModelConfig();
}

std::optional<std::string> ModelConfig::firstKey(const Keys& keys) const {
    const auto key = std::ranges::find_if(keys, [&](const std::string& each) { return m_values.contains(each); });
    return key == keys.end() ? std::nullopt : std::optional(*key);
}

ModelConfig::Keys ModelConfig::keysEndingIn(const Keys& endings) const {
    Keys keys;
    for (const auto& [key, value] : m_values) {
        if (std::ranges::any_of(endings, [&each = key](const std::string& ending) { return each.ends_with(ending); }))
            keys.push_back(key);
    }
    std::ranges::stable_sort(keys, {}, [](const std::string& key) { return std::ranges::count(key, '.'); });
    return keys;
}

std::optional<std::string> ModelConfig::text(const Keys& keys) const {
    const std::optional<std::string> key = firstKey(keys);
    return key ? std::optional(m_values.at(*key)) : std::nullopt;
}

std::optional<double> ModelConfig::number(const Keys& keys) const {
    return parseReal(text(keys).value_or(""));
}

std::vector<float> ModelConfig::numbers(const Keys& keys) const {
    const std::string list = text(keys).value_or("");
    std::vector<float> numbers;
    if (!list.starts_with('[')) return numbers;
    for (const std::string_view item : split(std::string_view(list).substr(1, list.size() - 2), ','))
        numbers.push_back(static_cast<float>(parseReal(item).value_or(NAN)));
    return numbers;
}

double ModelConfig::headWidth() const {
    const double heads = number({"num_attention_heads", "n_head", "n_heads", "encoder_attention_heads"}).value_or(0);
    const double width = number({"hidden_size", "n_embd", "dim", "d_model"}).value_or(0);
    return number({"head_dim"}).value_or(heads > 0 ? std::floor(width / heads) : 0);
}

std::map<std::string, std::string> ModelConfig::group(const std::string& key) const {
    std::map<std::string, std::string> values;
    for (auto at = m_values.lower_bound(key + "."); at != m_values.end() && at->first.starts_with(key + "."); ++at)
        values.emplace(at->first.substr(key.size() + 1), at->second);
    return values;
}

std::vector<CheckedSetting> gathered(const std::vector<CheckedSetting>& settings) {
    const auto kindOf = [](const CheckedSetting::Side& side) {
        const bool isOfLayer = side.key.ends_with(".epsilon") || side.key.ends_with(".activation");
        return std::pair(isOfLayer ? side.key.substr(side.key.rfind('.')) : side.key, side.value);
    };
    std::map<std::array<std::pair<std::string, std::string>, 2>, std::size_t> places;
    std::vector<CheckedSetting> firsts;
    for (const CheckedSetting& each : settings) {
        const auto [place, isNew] = places.try_emplace({kindOf(each.reference), kindOf(each.other)}, firsts.size());
        if (isNew) firsts.push_back(each);
        if (!isNew) ++firsts[place->second].layers;
        firsts[place->second].ok = firsts[place->second].ok && each.ok;
    }
    return firsts;
}

std::vector<CheckedSetting> flipped(std::vector<CheckedSetting> settings) {
    for (CheckedSetting& setting : settings) std::swap(setting.reference, setting.other);
    return settings;
}

std::vector<CheckedSetting> checkSettings(const Convention& convention, const Listing& reference,
                                          const ModelConfig& referenceConfig, const Listing& other,
                                          const ModelConfig& otherConfig) {
    const std::optional<std::string> type = referenceConfig.text({"model_type"});
    const bool isCopy = type && type == otherConfig.text({"model_type"});
    std::vector<CheckedSetting> checked;
    for (const auto& [key, setting] : convention.settings) {
        const std::optional<CheckedSetting::Side> before = sideOf(key, setting, reference, referenceConfig);
        const std::optional<CheckedSetting::Side> after =
            sideOf(key, setting, other, otherConfig, isCopy && before && !before->assumed);
        if (before && after && !(before->assumed && after->assumed))
            checked.push_back({*before, *after, agree(setting, before->value, after->value)});
    }
    return checked;
}

}  // namespace layoutscope::auditing
