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
#include "core/analysis/audit/stated_settings.h"
#include "core/analysis/audit/structure.h"

namespace layoutscope::auditing {

std::vector<CheckedSetting> Sides::settings(const std::vector<Pair>& pairs, const std::stop_token& stop) const {
    std::vector<CheckedSetting> checked =
        checkSettings(expected && !expected->settings.empty() ? *expected : m_gguf, *reference.listing(),
                      m_referenceConfig, *other.listing(), m_otherConfig);
    std::ranges::move(checkHead(*reference.listing(), m_referenceConfig, *other.listing(), m_otherConfig),
                      std::back_inserter(checked));
    std::ranges::move(checkAttentions(*reference.listing(), m_referenceConfig, *other.listing()),
                      std::back_inserter(checked));
    std::ranges::move(checkModelType(pairs, m_referenceConfig, m_otherConfig), std::back_inserter(checked));
    if (const auto routers = checkRouters(m_referenceConfig, *other.listing())) checked.push_back(*routers);
    if (const auto factor = checkEmbeddingFactor(pairs, m_referenceConfig, *other.listing()))
        checked.push_back(*factor);
    if (m_normalisation) checked.push_back(*m_normalisation);
    std::ranges::move(checkAdapterTargets(*reference.listing(), *other.listing()), std::back_inserter(checked));
    std::ranges::move(checkNewTokens(pairs, stop), std::back_inserter(checked));
    std::ranges::move(checkEpsilons(pairs, m_referenceEpsilons, Epsilons(*other.listing(), m_otherConfig)),
                      std::back_inserter(checked));
    std::ranges::move(checkLayerNorms(pairs, *reference.listing(), m_referenceConfig, *other.listing(), m_otherConfig),
                      std::back_inserter(checked));
    std::ranges::move(checkActivations(pairs, reference, m_referenceConfig, other, m_otherConfig, m_export),
                      std::back_inserter(checked));
    std::ranges::move(checkResiduals(pairs, reference, other), std::back_inserter(checked));
    // A fault that the reference has too is none of the converter's.
    const bool hasRope =
        reference.isGraph() ? checkRotaryTables(*reference.listing()).empty() : !ropesOf(m_referenceConfig).empty();
    if (hasRope) std::ranges::move(checkRotaryTables(*other.listing()), std::back_inserter(checked));
    // Only a side that is no graph is described by its config.
    const auto isOfTower = [](const Pair& pair) { return namesTower(pair.reference.entry->name); };
    const auto isOfText = [&](const Pair& pair) {
        return !isOfTower(pair) && !blockOf(pair.reference.entry->name).empty();
    };
    if (!reference.isGraph() && (std::ranges::any_of(pairs, isOfText) || std::ranges::none_of(pairs, isOfTower)))
        std::ranges::move(checkRope(m_referenceConfig, *other.listing()), std::back_inserter(checked));
    if (!other.isGraph())
        std::ranges::move(flipped(checkRope(m_otherConfig, *reference.listing())), std::back_inserter(checked));
    // What another architecture means by a key is not known.
    std::erase_if(checked, [&](const CheckedSetting& setting) {
        return !m_options.only.empty() || m_options.ignores(setting.reference.key) ||
               m_options.ignores(setting.other.key) ||
               (m_fromGguf != m_toGguf && !m_knowsArchitecture && !setting.other.key.ends_with("rope.freq_base"));
    });
    return gathered(checked);
}

}  // namespace layoutscope::auditing
