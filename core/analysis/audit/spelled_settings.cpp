#include "core/analysis/audit/spelled_settings.h"

#include <fmt/core.h>

#include <cmath>

#include "core/analysis/audit/attention_settings.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/number_paths.h"

namespace layoutscope::auditing {
namespace {

CheckedSetting compared(const std::string& key, double stated, const std::string& name, double found) {
    /// Up to three numbers, each of which may have been rounded to bfloat16.
    constexpr double kRounding = 3 * 0x1p-8;
    const auto textOf = [](double number) { return number == 0 ? "none" : fmt::format("{:.4g}", number); };
    const bool ok = std::abs(found - stated) <= kRounding * std::abs(stated);
    return {{key, textOf(stated)}, {name, textOf(ok ? stated : found)}, ok};
}

/// Whether a converter has moved a number into the tensor, so that the graph no longer applies that.
bool tookInNumber(const Checkpoint& side, const TensorEntry& entry) {
    const std::shared_ptr<const Computation> computation = side.computationOf(entry.name);
    return computation &&
           (computation->has(Computation::Kind::AttentionScale) || computation->has(Computation::Kind::Chained));
}

/// What a config says of every attention.
std::optional<SpelledAttention> attentionStatedIn(const ModelConfig& config) {
    const std::optional<double> scale = attentionScaleIn(config);
    if (!scale) return std::nullopt;
    const auto width = static_cast<std::int64_t>(std::min<double>(config.headWidth(), INT32_MAX));
    return SpelledAttention{.scale = scale,
                            .cap = config.number({"attn_logit_softcapping"}).value_or(0),
                            .headWidth = width > 0 ? std::optional(width) : std::nullopt};
}

double logitFactorIn(const ModelConfig& config) {
    const std::string type = config.text({"model_type"}).value_or("");
    const double number = config.number({"logits_scaling", "logit_scale"}).value_or(1);
    if (type.starts_with("granite")) return 1 / number;
    return type.starts_with("cohere") || type == "command-r" ? number : 1;
}

}  // namespace

std::vector<CheckedSetting> checkSpelledAttentions(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                                   const ModelConfig& config, const Checkpoint& other) {
    const std::vector<SpelledAttention> attentions = NumberPaths(other).attentions();
    if (attentions.empty()) return {};
    std::multimap<const TensorEntry*, const TensorEntry*> sources;
    for (const Pair& pair : pairs) sources.emplace(pair.other.entry, pair.reference.entry);
    // Equal norms may be stored once, and so stand before attentions that differ.
    std::multimap<const TensorEntry*, SpelledAttention> before;
    for (const SpelledAttention& attention : NumberPaths(reference).attentions())
        before.emplace(attention.weights[0], attention);
    const std::optional<SpelledAttention> stated = attentionStatedIn(config);
    // Of a model with several parts, the config speaks for the one that reads text.
    const bool hasParts = config.keysEndingIn({"model_type"}).size() > 1;
    const auto isDescribed = [&](const std::string& name) {
        const bool readsText =
            name.find("language_model") != std::string::npos || name.find("text_model") != std::string::npos;
        return !blockOf(name).empty() && (readsText || (!hasParts && !namesTower(name)));
    };

    std::vector<CheckedSetting> settings;
    for (const SpelledAttention& found : attentions) {
        if (!sources.contains(found.weights[0]) || !sources.contains(found.weights[1])) continue;
        const TensorEntry& queries = *sources.find(found.weights[0])->second;
        const TensorEntry& keys = *sources.find(found.weights[1])->second;
        const bool isStated = !reference.isGraph() && stated && isDescribed(queries.name);
        if (!isStated && (before.count(&queries) != 1 || sources.count(found.weights[0]) != 1)) continue;
        const SpelledAttention& wanted = isStated ? *stated : before.find(&queries)->second;
        const bool isFolded = tookInNumber(reference, queries) || tookInNumber(reference, keys) ||
                              tookInNumber(other, *found.weights[0]) || tookInNumber(other, *found.weights[1]);
        if (wanted.scale && found.scale && !isFolded)
            settings.push_back(compared("scale on the scores", *wanted.scale, "attention.scale", *found.scale));
        if (wanted.cap != 0 || found.cap != 0) {
            CheckedSetting& cap =
                settings.emplace_back(compared("soft cap on the scores", wanted.cap, "attention.softcap", found.cap));
            // Transformers itself leaves the cap out, unless it is asked for its eager attention.
            if (isStated && found.cap == 0) cap.ok = cap.isNoted = true;
        }
        if (!wanted.headWidth || !found.headWidth) continue;
        // A fused layer may be cut into heads before it is cut into queries, keys and values.
        const auto [narrower, wider] = std::minmax(*wanted.headWidth, *found.headWidth);
        const bool ok = wider == narrower || (wider == 3 * narrower && found.weights[0] == found.weights[1]);
        settings.push_back({{"width of a head", std::to_string(*wanted.headWidth)},
                            {"attention.head_width", std::to_string(ok ? *wanted.headWidth : *found.headWidth)},
                            ok});
    }
    return settings;
}

std::vector<CheckedSetting> checkLogits(const std::vector<Pair>& pairs, const ModelConfig& config,
                                        const Checkpoint& other) {
    const std::optional<double> cap = config.number({"final_logit_softcapping"});
    const double factor = logitFactorIn(config);
    if (!cap && factor == 1) return {};
    const NumberPaths paths(other);
    std::vector<CheckedSetting> settings;
    for (const Pair& pair : pairs) {
        const std::string& name = pair.reference.entry->name;
        if ((!namesHead(name) && !namesEmbedding(name)) || pair.other.shape().size() != 2) continue;
        for (const Wiring::Use& use : usesOf(pair.other.entry->use)) {
            const Wiring& wiring = *pair.other.entry->use->wiring;
            const std::optional<Curve> curve =
                multipliesMatrices(wiring.operators[use.order]) ? paths.curveAfter(wiring, use.order) : std::nullopt;
            // What goes on from there may be the rest of the curve, or a sampler with a temperature.
            if (!curve || curve->end != nullptr) continue;
            if (cap) settings.push_back(compared("final_logit_softcapping", *cap, "logits.softcap", curve->cap));
            if (factor != 1)
                settings.push_back(compared("factor on the logits", factor, "logits.factor", curve->factor));
        }
    }
    return settings;
}

}  // namespace layoutscope::auditing
