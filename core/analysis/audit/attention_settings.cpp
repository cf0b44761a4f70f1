#include "core/analysis/audit/attention_settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/pairing.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

using Attentions = std::vector<const Wiring::Operator*>;

/// What an attribute may be, each value with the key that states it.
using Allowed = std::map<double, std::string>;

/// The attributes that change the result, and what they are if they are left out.
constexpr auto kAttributes = std::to_array<std::pair<const char*, double>>({{"num_heads", 0},
                                                                            {"q_num_heads", 0},
                                                                            {"kv_num_heads", 0},
                                                                            {"local_window_size", -1},
                                                                            {"softcap", 0},
                                                                            {"do_rotary", 0},
                                                                            {"rotary_interleaved", 0},
                                                                            {"unidirectional", 0},
                                                                            {"is_causal", 0},
                                                                            {"scale", 0}});

/// The model types that rotate the two halves of a head against each other, in every layer.
constexpr std::string_view kRotatingHalves =
    "gemma gemma2 gemma3_text granite llama mistral mixtral olmo olmo2 phi phi3 phimoe qwen2 qwen2_moe qwen3 qwen3_moe";

/// Those whose tokens all see each other.
constexpr std::string_view kEncoders = "albert bert camembert distilbert electra roberta xlm-roberta";

/// Further ones that divide every attention's scores by the root of a head's width.
constexpr std::string_view kUsuallyScaled =
    "bart beit bloom clip_text_model clip_vision_model codegen cohere deit dinov2 falcon glm glm4 gpt2 gpt_bigcode "
    "gpt_neox gptj hubert marian mbart modernbert mpnet olmoe opt siglip_text_model siglip_vision_model smollm3 "
    "stablelm starcoder2 vit wav2vec2 whisper";

/// Those in which a window is for every layer.
constexpr std::string_view kAlwaysSliding = "mistral mixtral phi3 phimoe starcoder2";

Attentions attentionsIn(const Listing& graph) {
    Attentions found;
    for (const Wiring* wiring : GraphConstants(entriesOf(graph)).graphs()) {
        for (const Wiring::Operator& step : wiring->operators) {
            if (step.op.ends_with("Attention") && !step.node.settings.empty()) found.push_back(&step);
        }
    }
    return found;
}

/// Empty if heads were pruned, or if a part of the model leaves its count to a default.
Allowed headCountsIn(const ModelConfig& config) {
    const ModelConfig::Keys keys = config.keysEndingIn({"heads", "n_head", "n_head_kv"});
    const auto isStatedFor = [&](const std::string& type) {
        return std::ranges::any_of(keys, [&](const std::string& key) { return key.starts_with(scopeOf(type)); });
    };
    Allowed counts;
    if (!config.group("pruned_heads").empty() || !std::ranges::all_of(config.keysEndingIn({"model_type"}), isStatedFor))
        return counts;
    for (const std::string& key : keys) {
        if (const std::optional<double> count = config.number({key})) counts.emplace(*count, key);
        for (const float count : config.numbers({key})) counts.emplace(count, key);
    }
    if (config.text({"multi_query"}) == "true") counts.emplace(1, "multi_query");
    return counts;
}

/// Only some layers may have the window, and one that spans the whole context changes nothing.
Allowed windowsIn(const ModelConfig& config, bool anyHasOne) {
    const std::string key = "sliding_window";
    const std::optional<double> window = config.number({key});
    if (!window) return {{-1, key}};
    const bool spansContext = *window >= config.number({"max_position_embeddings"}).value_or(HUGE_VAL);
    if (config.text({key + ".in_use"}) == "false" && !spansContext) return {{-1, key}};
    // Older runtimes do not count the token itself.
    Allowed windows{{*window, key}};
    if (anyHasOne) windows.emplace(*window - 1, key);
    if (anyHasOne || spansContext || config.firstKey({"max_window_layers"})) windows.emplace(-1, key);
    return windows;
}

/// By attribute. Only grouped-query attention takes no mask that could do a window's work.
std::map<std::string, Allowed> allowedBy(const ModelConfig& config, const Attentions& attentions) {
    const Allowed heads = headCountsIn(config);
    std::map<std::string, Allowed> allowed{{"num_heads", heads}, {"q_num_heads", heads}, {"kv_num_heads", heads}};
    if (heads.empty()) return allowed;
    const std::string type = config.text({"model_type"}).value_or("");
    const bool rotatesHalves = schemes::isAmong(type, kRotatingHalves);
    const bool isEncoder = schemes::isAmong(type, kEncoders) && config.text({"is_decoder"}) != "true";
    allowed["softcap"] = {{config.number({"attn_logit_softcapping"}).value_or(0), "attn_logit_softcapping"}};
    if (isEncoder) allowed["unidirectional"] = allowed["is_causal"] = {{0, "is_decoder"}};
    // The operator takes 0 for its usual scale.
    const bool isUniform = config.number({"encoder_attention_heads"}) == config.number({"decoder_attention_heads"});
    if (const std::optional<double> scale = isUniform ? attentionScaleIn(config, std::nullopt) : std::nullopt) {
        allowed["scale"] = {{*scale, config.firstKey({"attention_multiplier"}).value_or("scale")}};
        if (*scale == 1 / std::sqrt(config.headWidth())) allowed["scale"].emplace(0, "scale");
    }
    if (attentions[0]->op != "GroupQueryAttention") return allowed;
    const auto hasWindow = [](const auto* step) { return step->node.number("local_window_size") > 0; };
    allowed["local_window_size"] = windowsIn(config, std::ranges::any_of(attentions, hasWindow));
    if (rotatesHalves) {
        const auto rotates = [](const auto* step) { return step->node.number("do_rotary") == 1; };
        allowed["rotary_interleaved"] = {{0, "rotary_interleaved"}};
        if (std::ranges::any_of(attentions, rotates)) allowed["do_rotary"] = {{1, "do_rotary"}};
    }
    return allowed;
}

CheckedSetting checked(const Wiring::Operator& step, const std::string& name, double value, const Allowed& allowed) {
    /// A scale may have been worked out in float16.
    const double rounding = name == "scale" ? 1e-3 : 1e-6;
    const auto nearest =
        std::ranges::min_element(allowed, {}, [&](const auto& each) { return std::abs(each.first - value); });
    return {{nearest->second, fmt::format("{:g}", nearest->first)},
            {step.op + "." + name, fmt::format("{:g}", value)},
            std::abs(nearest->first - value) <= rounding * std::abs(value)};
}

}  // namespace

std::optional<double> attentionScaleIn(const ModelConfig& config, std::optional<std::int64_t> block) {
    if (const auto scale = config.number({"attention_multiplier"})) return scale;
    const std::string type = config.text({"model_type"}).value_or("");
    const auto isListedIn = [&](std::string_view types) { return schemes::isAmong(type, types); };
    const double width = config.number({"query_pre_attn_scalar"}).value_or(config.headWidth());
    const bool isUsual = std::ranges::any_of(std::array{kRotatingHalves, kEncoders, kUsuallyScaled}, isListedIn);
    if (!isUsual || width <= 0) return std::nullopt;
    const double scale = config.text({"scale_attn_weights"}) == "false" ? 1 : 1 / std::sqrt(width);
    if (config.text({"scale_attn_by_inverse_layer_idx"}) != "true") return scale;
    return block ? std::optional(scale / (static_cast<double>(*block) + 1)) : std::nullopt;
}

std::optional<std::int64_t> attentionWindowIn(const ModelConfig& config, std::optional<std::int64_t> block) {
    std::optional<std::int64_t> window = parseInteger(config.text({"sliding window"}).value_or(""));
    // ModernBERT's reaches half of this far each way.
    if (const auto span = parseInteger(config.text({"local_attention"}).value_or(""))) window = *span / 2;
    if (!window || config.text({"use_bidirectional_attention"}) == "true") return std::nullopt;
    const std::string list = config.text({"layer_types"}).value_or("");
    if (list.empty())
        return schemes::isAmong(config.text({"model_type"}).value_or(""), kAlwaysSliding) ? window : std::nullopt;
    const std::vector<std::string_view> kinds = split(list, ',');
    if (!block || *block < 0 || *block >= std::ssize(kinds)) return std::nullopt;
    return kinds[*block].find("sliding") != std::string_view::npos ? *window : 0;
}

std::optional<bool> rotatesIn(const ModelConfig& config, std::optional<std::int64_t> block) {
    // Despite its name, this list has a 1 for each layer with a rope.
    const std::vector<float> flags = config.numbers({"no_rope_layers"});
    if (block >= 0 && block < std::ssize(flags)) return flags[*block] != 0;
    return schemes::isAmong(config.text({"model_type"}).value_or(""), kRotatingHalves) ? std::optional(true)
                                                                                       : std::nullopt;
}

std::vector<CheckedSetting> checkAttentions(const Listing& reference, const ModelConfig& referenceConfig,
                                            const Listing& other) {
    const Attentions after = attentionsIn(other);
    if (after.empty()) return {};
    const Attentions before = attentionsIn(reference);
    // A quantiser makes a QAttention of an Attention.
    const bool areAlike = std::ranges::equal(
        before, after, [](const auto* a, const auto* b) { return a->op == b->op || "Q" + a->op == b->op; });
    std::map<std::string, Allowed> allowed = allowedBy(referenceConfig, after);
    std::vector<CheckedSetting> settings;
    for (std::size_t i = 0; i < after.size(); ++i) {
        for (const auto& [name, whenAbsent] : kAttributes) {
            const std::optional<double> value = after[i]->node.number(name);
            const std::optional<double> was = areAlike ? before[i]->node.number(name) : std::nullopt;
            // Without a scale, the operator works one out.
            if (name == std::string_view("scale") ? !value || (areAlike && !was) : !value && !was) continue;
            if (areAlike) allowed[name] = {{was.value_or(whenAbsent), before[i]->op + "." + name}};
            if (!allowed[name].empty())
                settings.push_back(checked(*after[i], name, value.value_or(whenAbsent), allowed[name]));
        }
    }
    return settings;
}

}  // namespace layoutscope::auditing
