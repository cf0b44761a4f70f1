// All the checks on what two sides hold besides their weights.

#include <algorithm>

#include "core/analysis/audit/activation_check.h"
#include "core/analysis/audit/adapter_config.h"
#include "core/analysis/audit/attention_settings.h"
#include "core/analysis/audit/embedding_factor.h"
#include "core/analysis/audit/graph_rope.h"
#include "core/analysis/audit/layer_norms.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/residuals.h"
#include "core/analysis/audit/rope.h"
#include "core/analysis/audit/routers.h"
#include "core/analysis/audit/sides.h"
#include "core/analysis/audit/spatial_settings.h"
#include "core/analysis/audit/spelled_settings.h"
#include "core/analysis/audit/stated_curves.h"
#include "core/analysis/audit/stated_settings.h"
#include "core/analysis/audit/structure.h"

namespace layoutscope::auditing {
namespace {

void append(std::vector<CheckedSetting>& settings, std::vector<CheckedSetting> more) {
    std::ranges::move(more, std::back_inserter(settings));
}

/// What the other's graph holds in its operators, against the reference's graph or config.
std::vector<CheckedSetting> checkOperators(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                           const ModelConfig& config, const Checkpoint& other) {
    std::vector<CheckedSetting> checked = checkAttentions(*reference.listing(), config, *other.listing());
    append(checked, checkSpelledAttentions(pairs, reference, config, other));
    append(checked, checkStatedCurves(pairs, reference, config, other));
    append(checked, checkParallelUnits(pairs, config, other));
    append(checked, checkSpatialSettings(pairs, reference, other));
    if (const auto ropes = checkRopesBetween(*reference.listing(), *other.listing())) checked.push_back(*ropes);
    if (const auto routers = checkRouters(config, *other.listing())) checked.push_back(*routers);
    if (const auto factor = checkEmbeddingFactor(pairs, config, *other.listing())) checked.push_back(*factor);
    return checked;
}

}  // namespace

std::vector<CheckedSetting> Sides::settings(const std::vector<Pair>& pairs, const std::stop_token& stop) const {
    std::vector<CheckedSetting> checked =
        checkSettings(expected && !expected->settings.empty() ? *expected : m_gguf, *reference.listing(),
                      m_referenceConfig, *other.listing(), m_otherConfig);
    append(checked, checkHead(*reference.listing(), m_referenceConfig, *other.listing(), m_otherConfig));
    append(checked, checkModelType(pairs, m_referenceConfig, m_otherConfig));
    if (hasGraphFirst()) {
        std::vector<Pair> backwards = pairs;
        for (Pair& pair : backwards) std::swap(pair.reference, pair.other);
        append(checked, flipped(checkOperators(backwards, other, m_otherConfig, reference)));
    } else {
        append(checked, checkOperators(pairs, reference, m_referenceConfig, other));
    }
    if (m_normalisation) checked.push_back(*m_normalisation);
    append(checked, checkAdapterTargets(*reference.listing(), *other.listing()));
    append(checked, checkNewTokens(pairs, stop));
    append(checked, checkEpsilons(pairs, m_referenceEpsilons, Epsilons(*other.listing(), m_otherConfig)));
    append(checked, checkLayerNorms(pairs, *reference.listing(), m_referenceConfig, *other.listing(), m_otherConfig));
    append(checked, checkActivations(pairs, reference, m_referenceConfig, other, m_otherConfig, m_export));
    append(checked, checkResiduals(pairs, reference, other));
    append(checked, checkSuccession(pairs, reference, other));
    append(checked, checkPlacesOfNorms(pairs, reference, other));
    // A fault that the reference has too is none of the converter's.
    const bool hasRope =
        reference.isGraph() ? checkRotaryTables(*reference.listing()).empty() : !ropesOf(m_referenceConfig).empty();
    if (hasRope) append(checked, checkRotaryTables(*other.listing()));
    // Only a side that is no graph is described by its config.
    const auto isOfTower = [](const Pair& pair) { return namesTower(pair.reference.entry->name); };
    const auto isOfText = [&](const Pair& pair) {
        return !isOfTower(pair) && !blockOf(pair.reference.entry->name).empty();
    };
    if (!reference.isGraph() && (std::ranges::any_of(pairs, isOfText) || std::ranges::none_of(pairs, isOfTower)))
        append(checked, checkRope(m_referenceConfig, *other.listing()));
    if (!other.isGraph()) append(checked, flipped(checkRope(m_otherConfig, *reference.listing())));
    // What another architecture means by a key is not known.
    std::erase_if(checked, [&](const CheckedSetting& setting) {
        return !m_options.only.empty() || m_options.ignores(setting.reference.key) ||
               m_options.ignores(setting.other.key) ||
               (m_fromGguf != m_toGguf && !m_knowsArchitecture && !setting.other.key.ends_with("rope.freq_base"));
    });
    return gathered(checked);
}

}  // namespace layoutscope::auditing
