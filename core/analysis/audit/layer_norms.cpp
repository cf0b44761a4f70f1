#include "core/analysis/audit/layer_norms.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// From the root to the scale: a reciprocal, a product with the input, and one with the scale.
constexpr int kMostStepsToScale = 4;

/// The models of Transformers 5 whose code does not read the epsilon in their config.
constexpr auto kIgnoringTheirEpsilon = std::to_array({"biogpt", "cvt", "glpn", "perceiver", "segformer"});

/// Those of the norms that do not read it, in any model of Transformers 5.
constexpr std::array kFixedEpsilons{1e-5, 1e-6, 1e-12};

struct LayerNorm {
    double epsilon = 0;
    bool isNarrow = false;               ///< The graph holds it in 16 bits.
    const TensorEntry* scale = nullptr;  ///< Null if it has none of its own.

    [[nodiscard]] bool has(const LayerNorm& other) const {
        /// ncnn's converters print no more digits.
        constexpr double kPrinted = 1e-5;
        /// bfloat16 rounds by this share, and converters raise what float16 would lose to two of its least steps.
        constexpr double kNarrowShare = 0x1p-8;
        constexpr double kNarrowFloor = 0x1p-23;
        const double distance = std::abs(epsilon - other.epsilon);
        return distance <=
               (isNarrow || other.isNarrow ? std::max(kNarrowShare * epsilon, kNarrowFloor) : kPrinted * epsilon);
    }
    [[nodiscard]] std::string text() const { return fmt::format("{:.{}g}", epsilon, isNarrow ? 2 : 6); }
};

class LayerNormFinder {
public:
    explicit LayerNormFinder(const Listing& listing) : m_constants(entriesOf(listing)) {}

    [[nodiscard]] std::vector<LayerNorm> all() const {
        std::vector<LayerNorm> norms;
        for (const Wiring* wiring : m_constants.graphs()) {
            for (std::int64_t order = 0; order < std::ssize(wiring->operators); ++order) {
                const Wiring::Operator& step = wiring->operators[order];
                // A frozen BatchNorm also takes a root, of constants.
                if (step.node.epsilon || step.turn != order) continue;
                std::optional<LayerNorm> norm = spelledOutAt(*wiring, step);
                const auto stated = step.node.settings.find("epsilon");
                if (stated != step.node.settings.end() && !stated->second.empty()) norm = {stated->second[0]};
                if (!norm) continue;
                norm->scale = scaleAfter(*wiring, step);
                norms.push_back(*norm);
            }
        }
        return norms;
    }

private:
    /// Empty unless the operator adds one number, and a root is then taken.
    [[nodiscard]] std::optional<LayerNorm> spelledOutAt(const Wiring& wiring, const Wiring::Operator& step) const {
        if (!equalsIgnoringCase(step.op, "add") || step.readers.size() != 1) return std::nullopt;
        const Wiring::Operator& next = wiring.operators[step.readers[0]];
        const std::optional<Values> power = toLower(next.op).starts_with("pow") ? numberOf(wiring, next) : std::nullopt;
        const bool takesRoot = toLower(next.op).ends_with("sqrt") || (power && std::abs(power->at(0)) == 0.5);
        const std::optional<Values> number = takesRoot ? numberOf(wiring, step) : std::nullopt;
        if (!number) return std::nullopt;
        return LayerNorm{number->at(0), bitsOf(number->dtype()) < bitsOf(DType::Float32)};
    }

    /// Empty unless its only constant is one float.
    [[nodiscard]] std::optional<Values> numberOf(const Wiring& wiring, const Wiring::Operator& step) const {
        const TensorEntry* entry = m_constants.numberOf(wiring, step);
        return entry != nullptr && entry->dtype && isFloat(*entry->dtype) ? tryToOpen({entry}) : std::nullopt;
    }

    [[nodiscard]] const TensorEntry* scaleAfter(const Wiring& wiring, const Wiring::Operator& start) const {
        const Wiring::Operator* step = &start;
        for (int steps = 0; steps <= kMostStepsToScale; ++steps) {
            for (const Wiring::Read& read : step->constants) {
                const TensorEntry* entry = read.role == ConstantRole::Weight ? m_constants.at(wiring, read) : nullptr;
                if (entry != nullptr && entry->use->axes.empty())
                    return usesOf(entry->use).size() == 1 ? entry : nullptr;
            }
            if (step->readers.size() != 1) break;
            step = &wiring.operators[step->readers[0]];
        }
        return nullptr;
    }

    GraphConstants m_constants;
};

std::vector<CheckedSetting> betweenGraphs(const std::vector<Pair>& pairs, const std::vector<LayerNorm>& before,
                                          const std::vector<LayerNorm>& after) {
    std::map<const TensorEntry*, LayerNorm> byScale;
    for (const auto* norms : {&before, &after}) {
        for (const LayerNorm& norm : *norms) byScale.emplace(norm.scale, norm);
    }
    std::vector<CheckedSetting> checked;
    for (const Pair& pair : pairs) {
        if (!byScale.contains(pair.reference.entry) || !byScale.contains(pair.other.entry) || isGuess(pair)) continue;
        const LayerNorm& was = byScale.at(pair.reference.entry);
        const LayerNorm& is = byScale.at(pair.other.entry);
        checked.push_back(
            {{"epsilon", was.text()}, {layerOf(pair.reference.entry->name) + ".epsilon", is.text()}, was.has(is)});
    }
    return checked;
}

/// The norms of a graph, by the names that a checkpoint has for their scales.
using NamedNorms = std::map<std::string, LayerNorm>;

NamedNorms namedBy(const std::vector<Pair>& pairs, const std::vector<LayerNorm>& norms) {
    std::map<const TensorEntry*, LayerNorm> byScale;
    for (const LayerNorm& norm : norms) byScale.emplace(norm.scale, norm);
    NamedNorms named;
    for (const Pair& pair : pairs) {
        const bool graphIsOther = byScale.contains(pair.other.entry);
        const std::string layer = layerOf((graphIsOther ? pair.reference : pair.other).entry->name);
        const bool saysNorm =
            toLower(leafOf(layer)).find("norm") != std::string::npos || leafOf(layer).starts_with("ln");
        if (saysNorm && (graphIsOther || byScale.contains(pair.reference.entry)) && !isGuess(pair))
            named.emplace(layer, byScale.at((graphIsOther ? pair.other : pair.reference).entry));
    }
    return named;
}

/// The config is on the reference's side of the result.
std::vector<CheckedSetting> besideConfig(const ModelConfig& config, const std::vector<Pair>& pairs,
                                         const std::vector<LayerNorm>& norms) {
    std::vector<std::string> keys = config.keysEndingIn({"eps", "epsilon"});
    std::erase_if(
        keys, [&](const std::string& key) { return key.find("batch") != std::string::npos || !config.number({key}); });
    const auto isNormsKey = [](const std::string& key) { return key.find("norm_eps") != std::string::npos; };
    const auto main = std::ranges::find_if(keys, isNormsKey);
    if (main == keys.end() || norms.empty()) return {};
    const auto statedAt = [&](const std::string& key) { return LayerNorm{config.number({key}).value_or(0)}; };
    const auto isStated = [&](const LayerNorm& norm) {
        return std::ranges::any_of(keys, [&](const std::string& key) { return norm.has(statedAt(key)); });
    };
    const CheckedSetting::Side stated{*main, statedAt(*main).text()};
    const bool ignoresIt = std::ranges::count(kIgnoringTheirEpsilon, config.text({"model_type"}).value_or("")) > 0;
    if (!ignoresIt && std::ranges::none_of(norms, isStated))
        return {{stated, {"epsilon in the graph's norms", norms[norms.size() / 2].text()}}};

    const NamedNorms named = namedBy(pairs, norms);
    std::set<Words> kinsThatReadIt;
    for (const auto& [layer, norm] : named) {
        if (isStated(norm)) kinsThatReadIt.insert(kinOf(layer));
    }
    std::vector<CheckedSetting> checked;
    for (const auto& [layer, norm] : named) {
        const auto isIt = [&each = norm](double epsilon) { return each.has({epsilon}); };
        const bool mayBeFixed = !kinsThatReadIt.contains(kinOf(layer)) && std::ranges::any_of(kFixedEpsilons, isIt);
        if (!isStated(norm) && !mayBeFixed) checked.push_back({stated, {layer + ".epsilon", norm.text()}});
    }
    if (checked.empty() && !ignoresIt)
        checked.push_back({stated, {"epsilon in the graph's norms", stated.value}, true});
    return checked;
}

}  // namespace

std::vector<CheckedSetting> checkLayerNorms(const std::vector<Pair>& pairs, const Listing& reference,
                                            const ModelConfig& referenceConfig, const Listing& other,
                                            const ModelConfig& otherConfig) {
    const std::vector<LayerNorm> before = LayerNormFinder(reference).all();
    const std::vector<LayerNorm> after = LayerNormFinder(other).all();
    if (before.empty()) return besideConfig(referenceConfig, pairs, after);
    return after.empty() ? flipped(besideConfig(otherConfig, pairs, before)) : betweenGraphs(pairs, before, after);
}

}  // namespace layoutscope::auditing
