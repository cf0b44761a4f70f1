#include "core/analysis/audit/spelled_settings.h"

#include <algorithm>

#include "core/analysis/audit/attention_settings.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/number_paths.h"

namespace layoutscope::auditing {
namespace {

/// Whether a converter has moved a number into the tensor, so that the graph no longer applies that.
bool tookInNumber(const Checkpoint& side, const TensorEntry& entry) {
    const std::shared_ptr<const Computation> computation = side.computationOf(entry.name);
    return computation &&
           (computation->has(Computation::Kind::AttentionScale) || computation->has(Computation::Kind::Chained));
}

/// What a config says of the attention that these queries belong to.
std::optional<SpelledAttention> attentionStatedIn(const ModelConfig& whole, const std::string& queries) {
    const std::string block = blockOf(queries);
    if (block.empty()) return std::nullopt;
    const ModelConfig config = whole.partHolding(queries);
    const std::optional<double> scale = attentionScaleIn(config, parseInteger(leafOf(block)));
    if (!scale) return std::nullopt;
    const auto width = static_cast<std::int64_t>(std::min<double>(config.headWidth(), INT32_MAX));
    return SpelledAttention{.scale = scale,
                            .cap = config.number({"attn_logit_softcapping"}).value_or(0),
                            .headWidth = width > 0 ? std::optional(width) : std::nullopt};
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

    std::vector<CheckedSetting> settings;
    for (const SpelledAttention& found : attentions) {
        if (!sources.contains(found.weights[0]) || !sources.contains(found.weights[1])) continue;
        const TensorEntry& queries = *sources.find(found.weights[0])->second;
        const TensorEntry& keys = *sources.find(found.weights[1])->second;
        const std::optional<SpelledAttention> stated =
            reference.isGraph() ? std::nullopt : attentionStatedIn(config, queries.name);
        const bool isStated = stated.has_value();
        if (found.hasUnturnedKeys && !(before.contains(&queries) && before.find(&queries)->second.hasUnturnedKeys))
            settings.push_back({.reference = {"product with the queries", "right only after a transposition"},
                                .other = {"attention.keys", "only reshaped"},
                                .isWithinOther = true});
        if (!isStated && (before.count(&queries) != 1 || sources.count(found.weights[0]) != 1)) continue;
        const SpelledAttention& wanted = isStated ? *stated : before.find(&queries)->second;
        const bool isFolded = tookInNumber(reference, queries) || tookInNumber(reference, keys) ||
                              tookInNumber(other, *found.weights[0]) || tookInNumber(other, *found.weights[1]);
        if (wanted.scale && found.scale && !isFolded)
            settings.push_back(comparedNumbers("scale on the scores", *wanted.scale, "attention.scale", *found.scale));
        if (wanted.cap != 0 || found.cap != 0) {
            CheckedSetting& cap = settings.emplace_back(
                comparedNumbers("soft cap on the scores", wanted.cap, "attention.softcap", found.cap));
            // Transformers 4 itself leaves the cap out, unless it is asked for its eager attention.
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

std::set<const TensorEntry*> numbersOfAttentionsIn(const Checkpoint& graph) {
    std::set<const TensorEntry*> numbers;
    for (const SpelledAttention& attention : NumberPaths(graph).attentions()) {
        if (attention.scale) numbers.insert(attention.numbers.begin(), attention.numbers.end());
    }
    return numbers;
}

}  // namespace layoutscope::auditing
