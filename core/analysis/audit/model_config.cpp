#include "core/analysis/audit/model_config.h"

#include <cmath>

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/reader.h"

namespace layoutscope::auditing {
namespace {

namespace fs = std::filesystem;

void flatten(const nlohmann::json& object, const std::string& prefix, std::map<std::string, std::string>& values) {
    for (const auto& item : object.items()) {
        const nlohmann::json& value = item.value();
        // Elsewhere null asks for a default, but here it turns something off.
        if (item.key() == "sliding_window" || item.key().ends_with("softcapping")) {
            const bool isOff = value.is_null() || (item.key() == "sliding_window" &&
                                                   object.value("use_sliding_window", nlohmann::json()) == false);
            values[prefix + item.key() + ".in_use"] = isOff ? "false" : "true";
        }
        if (value.is_object()) {
            flatten(value, prefix + item.key() + ".", values);
        } else if (!value.is_null()) {
            values[prefix + item.key()] = value.is_string() ? value.get<std::string>() : value.dump();
        }
    }
}

}  // namespace

std::vector<float> numbersInList(const std::string& list) {
    std::vector<float> numbers;
    if (!list.starts_with('[')) return numbers;
    for (const std::string_view item : split(std::string_view(list).substr(1, list.size() - 2), ','))
        numbers.push_back(static_cast<float>(parseReal(item).value_or(NAN)));
    return numbers;
}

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
        concerning(file.string(), [&] { return parseJsonObject(withoutBareFloats(SourceFile::open(file).bytes)); });
    flatten(document, "", m_values);
    if (document.contains("text_config") && document["text_config"].is_object())
        flatten(document["text_config"], "", m_values);
    addDerivedValues();
}

void ModelConfig::addDerivedValues() {
    const auto derive = [&](const char* key, double value) { add(key, fmt::format("{}", value)); };
    const std::optional<double> share =
        number({"rope_parameters.partial_rotary_factor", "partial_rotary_factor", "rotary_pct"});
    if (share && headWidth() > 0) derive("rotary_dim", std::floor(*share * headWidth()));
    if (const auto scale = number({"rope_parameters.mscale_all_dim", "rope_scaling.mscale_all_dim"}))
        derive("yarn_log_multiplier", *scale / 10);
    const std::optional<double> window =
        text({"sliding_window.in_use"}) == "true" ? number({"sliding_window"}) : std::nullopt;
    if (window && *window < number({"max_position_embeddings"}).value_or(0)) derive("sliding window", *window);
    // Gemma's largest models divide their width by their heads, and llama.cpp knows them.
    const std::optional<double> scalar = number({"query_pre_attn_scalar"});
    if (scalar && *scalar * number({"num_attention_heads"}).value_or(0) != number({"hidden_size"}))
        derive("query scalar", *scalar);
    // Phi-2's converter takes this for granted.
    if (const auto inner = number({"intermediate_size"}); inner && *inner / 4 == number({"hidden_size"}))
        derive("usual intermediate_size", *inner);
    const std::optional<double> alpha = number({"rope_parameters.alpha", "rope_scaling.alpha"});
    if (const auto base = number({"rope_parameters.rope_theta", "rope_theta"}); base && alpha && headWidth() > 2)
        derive("rope_theta_with_alpha", *base * std::pow(*alpha, headWidth() / (headWidth() - 2)));
    for (const auto& [key, value] : group("per_layer_config")) {
        if (key.ends_with(".head_dim")) add("global_head_dim", value);
    }
    if (text({"model_type"}) == "deepseek_v3") add("scoring_func", "sigmoid");
    const auto first = number({"original_max_position_embeddings", "rope_parameters.original_max_position_embeddings"});
    const auto longest = number({"max_position_embeddings"});
    if (first && longest && firstKey({"rope_parameters.long_factor", "rope_scaling.long_factor"}))
        derive("longrope_attention_factor",
               std::sqrt(1 + std::log(std::max(*longest / *first, 1.0)) / std::log(*first)));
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
    return numbersInList(text(keys).value_or(""));
}

bool ModelConfig::namesClass(std::string_view part) const {
    return text({"architectures"}).value_or("").find(part) != std::string::npos;
}

ModelConfig ModelConfig::partHolding(const std::string& tensor) const {
    const auto says = [&](const char* word) { return tensor.find(word) != std::string::npos; };
    const bool isOfText = says("language_model") || says("text_model");
    if (!isOfText && (says("vision") || says("visual") || says("audio")) && !firstKey({"patch_size"}))
        return ModelConfig(group(says("audio") ? "audio_config" : "vision_config"));
    const bool hasParts = firstKey({"text_config.model_type", "encoder.model_type"}).has_value();
    if (hasParts && !isOfText) return {};
    ModelConfig part = *this;
    if (const auto heads = text({says("decoder.") ? "decoder_attention_heads" : "encoder_attention_heads"}))
        part.m_values["num_attention_heads"] = *heads;
    return part;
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

CheckedSetting comparedNumbers(const std::string& key, double stated, const std::string& name, double found) {
    /// Up to three numbers, each of which may have been rounded to bfloat16.
    constexpr double kRounding = 3 * 0x1p-8;
    const auto textOf = [](double number) { return number == 0 ? "none" : fmt::format("{:.4g}", number); };
    const bool ok = std::abs(found - stated) <= kRounding * std::abs(stated);
    return {{key, textOf(stated)}, {name, textOf(ok ? stated : found)}, ok};
}

std::vector<CheckedSetting> gathered(const std::vector<CheckedSetting>& settings) {
    const auto kindOf = [](const CheckedSetting::Side& side) {
        const bool isOfLayer =
            side.key.ends_with(".epsilon") || side.key.ends_with(".activation") || side.key.ends_with(".residual");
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

}  // namespace layoutscope::auditing
