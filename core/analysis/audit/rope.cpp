#include "core/analysis/audit/rope.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/analysis/audit/resemblance.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

Rope mainRopeOf(const ModelConfig& config) {
    const ModelConfig::Keys bases{"rope_parameters.rope_theta", "rope_theta", "rotary_emb_base", "global_rope_theta"};
    return {config, {"rope_parameters.", "rope_scaling."}, config.firstKey(bases).value_or("")};
}

}  // namespace

std::string Rope::type() const {
    const std::string type =
        m_config->text(keysFor("rope_type")).value_or(m_config->text(keysFor("type")).value_or(""));
    // Dynamic scaling starts past the context that was trained on. Hunyuan's has an alpha, and always applies.
    if (type == "dynamic" && m_config->number(keysFor("alpha"))) return "alpha";
    if (type == "default" || type == "dynamic" || type == "mrope") return "";
    return type == "su" ? "longrope" : type;
}

std::optional<double> Rope::partialWidth() const {
    if (const std::optional<double> stated = m_config->number({"qk_rope_head_dim"})) return stated;
    const double share = setting("partial_rotary_factor", m_config->number({"rotary_pct"}).value_or(1));
    const double width = m_config->headWidth();
    return share < 1 && width > 0 ? std::optional(std::floor(share * width)) : std::nullopt;
}

bool Rope::servesFirstLayer() const {
    const bool isLocal = m_baseKey.find("sliding") != std::string::npos || m_baseKey.find("local") != std::string::npos;
    // Where no list says so, Gemma 3 starts with a local layer, and ModernBERT with a global one.
    const std::optional<std::string> kinds = m_config->text({"layer_types"});
    return isLocal == (kinds ? kinds->starts_with("[\"sliding") : !m_config->firstKey({"local_rope_theta"}));
}

std::vector<float> Rope::factors(double width) const {
    const std::string kind = type();
    if (kind == "longrope") return list("short_factor");
    const auto blended = [&](double kept) { return 1 / (kept + (1 - kept) / slowing()); };
    const std::map<std::string, std::function<double(double)>> rules{
        {"", [](double) { return 1; }},
        {"linear", [&](double) { return slowing(); }},
        {"alpha", [&](double place) { return std::pow(setting("alpha", 1), place / (width - 2)); }},
        {"llama3", [&](double place) { return blended(keptByLlama3(place, width)); }},
        {"yarn", [&](double place) { return blended(keptByYarn(place, width)); }}};
    std::vector<float> factors;
    for (int place = 0; rules.contains(kind) && place < std::min<double>(width, kWidestHead); place += 2)
        factors.push_back(static_cast<float>(rules.at(kind)(place)));
    return factors;
}

Frequencies Rope::frequencies(double width, const std::vector<float>& factors) const {
    Frequencies all(factors.size());
    for (std::size_t i = 0; i < all.size(); ++i)
        all[i] = std::pow(base(), -2 * static_cast<double>(i) / width) / factors[i];
    return all;
}

std::optional<double> Rope::gain() const {
    if (type() != "yarn") return type() == "longrope" ? std::nullopt : std::optional(1.0);
    const auto gainAt = [&](double scale) { return 1 + scale / 10 * std::log(std::max(slowing(), 1.0)); };
    const double own = setting("mscale", 0);
    const double ofScores = setting("mscale_all_dim", 0);
    return setting("attention_factor", own != 0 && ofScores != 0 ? gainAt(own) / gainAt(ofScores) : gainAt(1));
}

ModelConfig::Keys Rope::keysFor(const std::string& key) const {
    ModelConfig::Keys keys = m_scopes;
    for (std::string& each : keys) each += key;
    return keys;
}

double Rope::setting(const std::string& key, double usual) const {
    return m_config->number(keysFor(key)).value_or(m_config->number({key}).value_or(usual));
}

double Rope::firstContext() const {
    return setting("original_max_position_embeddings", type() == "yarn" ? setting("max_position_embeddings", 0) : 8192);
}

double Rope::slowing() const {
    return setting("factor", type() == "yarn" ? setting("max_position_embeddings", 0) / firstContext() : 8);
}

// Both slow the long waves by a factor, keep the short ones, and blend those between. Llama 3 blends by how often a
// wave turns in the first context.
double Rope::keptByLlama3(double place, double width) const {
    const double low = setting("low_freq_factor", 1);
    const double turns = firstContext() / (2 * std::numbers::pi * std::pow(base(), place / width));
    return turns <= low ? 0 : std::min(1.0, (turns - low) / (setting("high_freq_factor", 4) - low));
}

// YaRN blends by a wave's place between the two that turn so often.
double Rope::keptByYarn(double place, double width) const {
    const auto placeTurning = [&](double turns) {
        return width / 2 * std::log(firstContext() / (2 * std::numbers::pi * turns)) / std::log(base());
    };
    double first = placeTurning(setting("beta_fast", 32));
    double last = placeTurning(setting("beta_slow", 1));
    if (m_config->text(keysFor("truncate")) != "false")
        std::tie(first, last) = std::pair(std::floor(first), std::ceil(last));
    first = std::max(first, 0.0);
    last = std::min(last, width - 1);
    return 1 - std::clamp((place / 2 - first) / (last == first ? 1e-3 : last - first), 0.0, 1.0);
}

std::vector<Rope> ropesOf(const ModelConfig& config) {
    if (config.firstKey({"patch_size"}) && !config.firstKey({"vocab_size"})) return {};
    const std::optional<std::string> layers = config.text({"layer_types"});
    const auto isUsed = [&](const std::string& kind) { return !layers || layers->find(kind) != std::string::npos; };
    std::vector<Rope> ropes;
    for (const std::string kind : {"full_attention", "sliding_attention"}) {
        const std::string scope = "rope_parameters." + kind + ".";
        if (config.number({scope + "rope_theta"}) && isUsed(kind))
            ropes.emplace_back(config, std::vector{scope}, scope + "rope_theta");
    }
    if (!ropes.empty()) return ropes;
    const std::optional<std::string> local = config.firstKey({"rope_local_base_freq", "local_rope_theta"});
    if (local && isUsed("sliding_attention")) ropes.emplace_back(config, std::vector<std::string>{}, *local);
    if (!mainRopeOf(config).baseKey().empty() && (!local || isUsed("full_attention")))
        ropes.push_back(mainRopeOf(config));
    return ropes;
}

void addRotaryFactors(Checkpoint& source, const ModelConfig& config) {
    const auto add = [&](const std::string& name, const std::vector<float>& factors) {
        if (factors.empty() || source.find(name) != nullptr) return;
        TensorEntry entry = entryOf(factors);
        entry.name = name;
        source.add(entry);
        source.compute(name, Computation::Kind::FromConfig, Formula("x * 1"), {}, {});
    };
    const Rope rope = mainRopeOf(config);
    if (rope.type() == "llama3") add("rope_freqs.weight", rope.factors(config.headWidth()));
    // Gemma 4 turns only the first part of each head. The file stops the rest with a huge divisor.
    const std::string scope = "rope_parameters.full_attention.";
    if (config.text({scope + "rope_type"}) == "proportional") {
        const double half = std::clamp<double>(config.number({"global_head_dim"}).value_or(0) / 2, 0, kWidestHead);
        const double share = std::clamp(config.number({scope + "partial_rotary_factor"}).value_or(1), 0.0, 1.0);
        std::vector<float> factors(static_cast<std::size_t>(half * share), 1);
        factors.resize(static_cast<std::size_t>(half), 1e30F);
        add("rope_freqs.weight", factors);
    }
    for (const std::string length : {"long", "short"})
        add(fmt::format("rope_factors_{}.weight", length), rope.list(length + "_factor"));
}

void takeRotaryFactors(Checkpoint& gguf, ModelConfig& config) {
    for (const auto& [name, key] : {std::pair("rope_freqs.weight", "rope_scaling.short_factor"),
                                    {"rope_factors_short.weight", "rope_scaling.short_factor"},
                                    {"rope_factors_long.weight", "rope_scaling.long_factor"}}) {
        const std::optional<Values> values = gguf.find(name) != nullptr ? tryToOpen({gguf.find(name)}) : std::nullopt;
        if (!values || values->count() > kWidestHead) continue;
        std::vector<float> factors(values->count());
        values->read({0, values->count()}, factors.data());
        config.add("rope_scaling.rope_type", "longrope");
        config.add(key, fmt::format("[{}]", fmt::join(factors, ",")));
        gguf.usedUp.insert(name);
    }
}

}  // namespace layoutscope::auditing
