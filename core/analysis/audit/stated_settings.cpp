#include "core/analysis/audit/stated_settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "core/analysis/audit/stated_quantisation.h"
#include "core/base/glob.h"
#include "core/base/text.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

/// Metadata holds float32, and a config the decimals that were rounded to it.
constexpr double kSettingRounding = 1e-6;

/// These keys, and the objects under them, are about training, generating text, storage or naming. The vocabulary and
/// its tie have checks of their own, and a lost decoder shows in the weights.
constexpr std::string_view kHarmlessKeys =
    "_* *dtype *_version model_type architectures auto_map custom_pipelines *name_or_path model_name name "
    "finetuning_task problem_type id2label label2id *quantization* compression_config sparsity_config "
    "*attn_implementation use_flash_attn* use_cache cache_implementation output_attentions output_hidden_states "
    "output_past output_router_logits output_scores return_dict* torchscript use_bfloat16 chunk_size_feed_forward "
    "pretraining_tp *gradient_checkpointing *drop* *initializer* init_* *loss* *jitter* apply_spec_augment "
    "mask_time_* mask_feature_* unsloth_* transformers.js_config *token_id *token_ids *suppress_tokens "
    "forced_decoder_ids bad_words_ids task_specific_params prefix tokenizer_class max_length min_length do_sample "
    "early_stopping num_beam* num_return_sequences top_p *_penalty *no_repeat_ngram_size is_encoder_decoder "
    "vocab_size tie_word_embeddings";

/// Transformers 5 works these out from other keys, or keeps them in another file.
constexpr std::string_view kRetiredKeys =
    "backbone bos_index eos_index pad_index frame_rate qkv_bias sliding_window_pattern temperature top_k typical_p "
    "vision_feature_layers";
/// A model with an encoder and a decoder has these under names of its own as well.
constexpr std::string_view kEncoderSizes = "hidden_size num_attention_heads num_hidden_layers";

/// GGUF has no key for a setting that starts so. The runtime's code has its value.
constexpr std::string_view kFixed = "fixed.";

/// With `hadKey`, this config was made from a model that had the setting.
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
    if (key.starts_with(kFixed)) {
        const Captures sizes = sizesOf(ggufConvention(), listing, listing);
        const std::optional<std::string> value = NamePattern(setting.whenAbsent).filled(sizes);
        if (!value) return std::nullopt;
        return CheckedSetting::Side{
            fmt::format("{} (fixed by llama.cpp for {})", key.substr(kFixed.size()), architecture), *value};
    }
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

/// Any other text is a list of one.
std::vector<std::string_view> itemsOf(std::string_view list) {
    return split(list.starts_with('[') && list.ends_with(']') ? list.substr(1, list.size() - 2) : list, ',');
}

/// A config may repeat one for each layer.
std::optional<double> oneNumberIn(std::string_view text) {
    if (!text.starts_with('[')) return parseReal(text);
    const std::vector<std::string_view> items = itemsOf(text);
    return !items.empty() && std::ranges::count(items, items[0]) == std::ssize(items) ? parseReal(items[0])
                                                                                      : std::nullopt;
}

bool agree(const Setting& setting, const std::string& a, const std::string& b) {
    const std::optional<double> x = parseReal(b) ? oneNumberIn(a) : parseReal(a);
    const std::optional<double> y = parseReal(a) ? oneNumberIn(b) : parseReal(b);
    if (x && y) return std::abs(*x - *y) <= (*x == std::trunc(*x) && *x < 0x1p24 ? 0 : kSettingRounding * std::abs(*x));
    const auto meaningOf = [&](const std::string& text) {
        return setting.aliases.contains(text) ? setting.aliases.at(text) : text;
    };
    return meaningOf(a) == meaningOf(b);
}

/// Transformers 5 has renamed two kinds of layer.
bool agreeItemByItem(const std::string& a, const std::string& b) {
    static const Setting renamed{
        .aliases = {{R"("mamba")", R"("linear_attention")"}, {R"("attention")", R"("full_attention")"}}};
    return std::ranges::equal(itemsOf(a), itemsOf(b), [](std::string_view x, std::string_view y) {
        return agree(renamed, std::string(x), std::string(y));
    });
}

bool isHarmless(const std::string& key) {
    const auto matches = [&](std::string_view glob) {
        const std::string own(glob);
        return matchesGlob(own, key) || matchesGlob(own + ".*", key) || matchesGlob("*." + own, key) ||
               matchesGlob("*." + own + ".*", key);
    };
    return std::ranges::any_of(split(kHarmlessKeys, ' '), matches);
}

/// Transformers writes each setting of a model, and keeps those that it does not know. So a key that is gone was taken
/// out, and the model's code then assumes a default. Only for the parts of a model did some releases write fewer.
bool wasTakenOut(const std::string& key, const Convention& convention, const ModelConfig& reference,
                 const ModelConfig& other) {
    const std::optional<std::string> before = reference.text({"transformers_version"});
    const std::optional<std::string> after = other.text({"transformers_version"});
    if (!before || !after || reference.wasAdded(key) || key.ends_with(".in_use") || reference.text({key}) == "false" ||
        reference.text({key + ".in_use"}) == "false")
        return false;
    const auto isStillStated = [&](const Setting& setting) {
        return std::ranges::count(setting.configKeys, key) > 0 &&
               (other.firstKey(setting.configKeys) || !setting.whenAbsent.empty());
    };
    if (std::ranges::any_of(convention.settings | std::views::values, isStillStated)) return false;
    const bool hasEncoder = reference.text({"encoder_layers"}) || reference.text({"is_encoder_decoder"}) == "true";
    const bool isRetired = schemes::isAmong(key, kRetiredKeys) || (hasEncoder && schemes::isAmong(key, kEncoderSizes));
    return before == after ||
           (key.find('.') == std::string::npos && !reference.text({"text_config." + key}) && !isRetired);
}

/// Those that the convention has no setting for, and those that were taken out.
std::vector<CheckedSetting> checkOtherKeys(const Convention& convention, const ModelConfig& reference,
                                           const ModelConfig& other) {
    std::set<std::string> known;
    for (const auto& [key, setting] : convention.settings)
        known.insert(setting.configKeys.begin(), setting.configKeys.end());
    std::vector<CheckedSetting> checked;
    for (const auto& [key, value] : reference.values()) {
        // A text model's keys are there a second time, without that prefix.
        if (key.starts_with("text_config.") || isHarmless(key)) continue;
        const std::optional<std::string> arrived = other.text({key});
        if (arrived && !known.contains(key))
            checked.push_back({{key, value}, {key, *arrived}, agreeItemByItem(value, *arrived)});
        if (!arrived && wasTakenOut(key, convention, reference, other))
            checked.push_back({{key, value}, {key, "missing"}});
    }
    return checked;
}

/// Transformers 4 adds its default base to a config of Transformers 5, and then uses that.
std::optional<CheckedSetting> checkOlderRopeBase(const ModelConfig& reference, const ModelConfig& other) {
    const std::optional<std::string> before = reference.text({"rope_theta", "rope_parameters.rope_theta"});
    const std::optional<std::string> after = other.text({"rope_theta"});
    if (!before || !after || !other.text({"rope_parameters.rope_theta"})) return std::nullopt;
    return CheckedSetting{{"rope_theta", *before}, {"rope_theta", *after}, agree({}, *before, *after)};
}

/// Where one leaves a key of its text model to the default, the outer key of that name is about another part.
bool areOfUnlikeParts(const CheckedSetting& setting, const ModelConfig& reference, const ModelConfig& other) {
    return !setting.reference.assumed && !setting.other.assumed &&
           reference.text({"text_config." + setting.reference.key}).has_value() !=
               other.text({"text_config." + setting.other.key}).has_value() &&
           !reference.group("text_config").empty() && !other.group("text_config").empty();
}

}  // namespace

std::vector<CheckedSetting> checkSettings(const Convention& convention, const Listing& reference,
                                          const ModelConfig& referenceConfig, const Listing& other,
                                          const ModelConfig& otherConfig) {
    const std::optional<std::string> type = referenceConfig.text({"model_type"});
    const bool isCopy = type && type == otherConfig.text({"model_type"});
    const bool isBackFromGguf = !architectureOf(reference).empty() && otherConfig.group("text_config").empty();
    std::vector<CheckedSetting> checked;
    for (const auto& [key, setting] : convention.settings) {
        if (key.starts_with(kFixed) && architectureOf(reference).empty() == architectureOf(other).empty()) continue;
        const std::optional<CheckedSetting::Side> before = sideOf(key, setting, reference, referenceConfig);
        const std::optional<CheckedSetting::Side> after =
            sideOf(key, setting, other, otherConfig,
                   before && !before->assumed && !key.starts_with(kFixed) &&
                       (isCopy || (isBackFromGguf && key == "rope.freq_base")));
        if (!before || !after || (before->assumed && after->assumed)) continue;
        CheckedSetting& each =
            checked.emplace_back(CheckedSetting{*before, *after, agree(setting, before->value, after->value)});
        const bool mayDiffer = setting.noted == Setting::Noted::Always ||
                               (setting.noted == Setting::Noted::ToGguf && !architectureOf(other).empty());
        if (!each.ok && mayDiffer) each.ok = each.isNoted = true;
        // GGUF numbers what a config names.
        for (const auto& [word, number] : setting.aliases) {
            if (!each.ok && number == each.other.value && parseInteger(number)) each.other.value += " (" + word + ")";
        }
    }
    if (!isCopy) return checked;
    if (const auto base = checkOlderRopeBase(referenceConfig, otherConfig)) checked.push_back(*base);
    // Transformers leaves this key out only if it is false, except for a part of a model.
    if (otherConfig.text({"is_decoder"}) == "true" && !referenceConfig.text({"is_decoder"}) &&
        referenceConfig.group("text_config").empty())
        checked.push_back({{"is_decoder", "false", true}, {"is_decoder", "true"}});
    if (const auto stated = checkStatedQuantisation(reference, referenceConfig, other, otherConfig))
        checked.push_back(*stated);
    std::ranges::move(checkOtherKeys(convention, referenceConfig, otherConfig), std::back_inserter(checked));
    std::erase_if(checked,
                  [&](const CheckedSetting& each) { return areOfUnlikeParts(each, referenceConfig, otherConfig); });
    return checked;
}

ModelConfig configStatedIn(const Listing& gguf, const Convention& convention) {
    ModelConfig config;
    config.add("model_type", architectureOf(gguf));
    for (const auto& [key, setting] : convention.settings) {
        const std::optional<CheckedSetting::Side> stated = sideOf(key, setting, gguf, {});
        const auto spelling = std::ranges::find_if(
            setting.configKeys, [](const std::string& each) { return !each.starts_with("rope_parameters."); });
        if (stated && !stated->assumed && stated->value != "none" && spelling != setting.configKeys.end())
            config.add(key == "rope.freq_base" ? "rope_theta" : *spelling, stated->value);
    }
    return config;
}

std::vector<CheckedSetting> checkModelType(const std::vector<Pair>& pairs, const ModelConfig& referenceConfig,
                                           const ModelConfig& otherConfig) {
    const std::optional<std::string> before = referenceConfig.text({"model_type"});
    const std::optional<std::string> after = otherConfig.text({"model_type"});
    const auto allGain = [&](const std::string& prefix) {
        return std::ranges::all_of(
            pairs, [&](const Pair& pair) { return pair.other.entry->name == prefix + pair.reference.entry->name; });
    };
    if (!before || !after || pairs.empty()) return {};
    for (const std::string prefix : {"_orig_mod.", "module."}) {
        if (before == after && allGain(prefix))
            return {{{"prefix", "none"}, {"prefix", prefix + " (under which no class loads its tensors)"}}};
    }
    // These run the same code.
    const auto classOf = [](const std::string& type, const ModelConfig& config) -> std::string {
        if (type == "mistral" && config.text({"sliding_window.in_use"}) == "false") return "llama";
        if (type.ends_with("_text")) return type.substr(0, type.rfind('_'));
        return type == "xlm-roberta" || type == "camembert" ? "roberta" : type;
    };
    const CheckedSetting types{{"model_type", *before}, {"model_type", *after}};
    if (classOf(*before, referenceConfig) == classOf(*after, otherConfig) || !allGain("") ||
        areOfUnlikeParts(types, referenceConfig, otherConfig))
        return {};
    return {types};
}

}  // namespace layoutscope::auditing
