#include "core/analysis/audit/stated_curves.h"

#include <fmt/core.h>

#include <cmath>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/number_paths.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

bool givesLogits(const std::string& weight) {
    return namesHead(weight) || namesEmbedding(weight);
}

/// Empty if the config states neither a factor nor a cap. A table of tokens stands for the head that is tied to it.
std::optional<Curve> statedCurveAfter(const TensorEntry& weight, const ModelConfig& config) {
    const std::string type = config.text({"model_type"}).value_or("");
    Curve curve;
    if (weight.shape.size() == 2 && givesLogits(weight.name)) {
        const double number = config.number({"logits_scaling", "logit_scale"}).value_or(1);
        if (type.starts_with("granite")) curve.factor = 1 / number;
        if (type.starts_with("cohere") || type == "command-r") curve.factor = number;
        curve.cap = config.number({"final_logit_softcapping"}).value_or(0);
    } else if (weight.shape.size() == 2 && type == "granite" && namesClosingLayer(weight.name)) {
        curve.factor = config.number({"residual_multiplier"}).value_or(1);
    }
    return std::isnormal(curve.factor) && (curve.factor != 1 || curve.cap != 0) ? std::optional(curve) : std::nullopt;
}

/// What a side says of each weight, by its config or its operators.
class StatedCurves {
public:
    StatedCurves(const Checkpoint& side, const ModelConfig& config) : m_side(side), m_config(config), m_paths(side) {}

    /// A graph says so only of the layer that gives its result.
    [[nodiscard]] std::optional<Curve> after(const TensorEntry& weight) const {
        if (!weight.use) return statedCurveAfter(weight, m_config);
        if (!isTied(weight) && m_side.computationOf(weight.name)) return std::nullopt;
        for (const Wiring::Use& use : weight.shape.size() == 2 ? usesOf(weight.use) : std::span<const Wiring::Use>{}) {
            const Wiring& wiring = *weight.use->wiring;
            std::optional<Curve> curve =
                multipliesMatrices(wiring.operators[use.order]) ? m_paths.curveAfter(wiring, use.order) : std::nullopt;
            if (curve && curve->end == nullptr && std::isnormal(curve->factor) &&
                (curve->factor != 1 || curve->cap > 1))
                return curve;
        }
        return std::nullopt;
    }

    [[nodiscard]] static bool isTied(const TensorEntry& weight) {
        return usesOf(weight.use).size() > 1 && std::ranges::any_of(usesOf(weight.use), [&](const Wiring::Use& use) {
                   return !multipliesMatrices(weight.use->wiring->operators[use.order]) &&
                          !asksForShape(weight.use->wiring->operators[use.order]);
               });
    }

private:
    const Checkpoint& m_side;
    const ModelConfig& m_config;
    NumberPaths m_paths;
};

/// All that comes before the tanh.
double foldablePartOf(const Curve& curve) {
    return curve.cap > 0 ? curve.factor / curve.cap : curve.factor;
}

}  // namespace

void foldStatedFactors(Checkpoint& source, const Checkpoint& target, const ModelConfig& config, LayoutCache& cache) {
    if (!target.isGraph()) return;
    const StatedCurves curves(source, config);
    std::vector<std::tuple<TensorEntry, Formula, std::vector<std::string>>> layers;
    bool hasHead = false;
    for (const TensorEntry& weight : source.listing()->tensors) {
        hasHead = hasHead || (!weight.use && namesHead(weight.name));
        // A graph's other layers are merged with their chains.
        const std::optional<Curve> curve =
            !weight.use || StatedCurves::isTied(weight) ? curves.after(weight) : std::nullopt;
        if (!curve || foldablePartOf(*curve) == 1) continue;
        std::vector<std::string> numbers;
        for (const TensorEntry* number : curve->cap == 0 ? curve->numbers : Entries{}) {
            if (usesOf(number->use).size() == 1) numbers.push_back(number->name);
        }
        layers.emplace_back(weight, Formula(fmt::format("x * ({:.9g})", foldablePartOf(*curve))), numbers);
    }
    ShownValues shown(target, cache);
    const auto isApplied = [](const TensorEntry* each) {
        return each->use && each->use->axes.find('o') != std::string::npos;
    };
    for (auto& [weight, formula, numbers] : layers) {
        const auto [partner, likeness] = shown.likeliest(formula, {{"x", weight}}, isApplied);
        if (likeness < search::kNearlyEqual || likeness <= shown.likenessBetween(weight, *partner)) continue;
        if (namesEmbedding(weight.name) || weight.use) {
            if (hasHead) continue;
            weight.name = addHeadTiedTo(source, weight);
        }
        source.usedUp.insert(numbers.begin(), numbers.end());
        source.compute(weight.name, Computation::Kind::Chained, formula, {}, numbers);
        if (const TensorEntry* bias = source.biasBeside(weight.name))
            source.compute(std::string(bias->name), Computation::Kind::Chained, formula, {}, {});
    }
}

std::vector<CheckedSetting> checkStatedCurves(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                              const ModelConfig& config, const Checkpoint& other) {
    const NumberPaths paths(other);
    const StatedCurves curves(reference, config);
    std::vector<CheckedSetting> settings;
    for (const Pair& pair : pairs) {
        const TensorEntry& weight = *pair.reference.entry;
        const std::optional<Curve> stated = pair.other.entry->use ? curves.after(weight) : std::nullopt;
        if (!stated || (weight.use && other.computationOf(pair.other.entry->name))) continue;
        const std::shared_ptr<const Computation> computation = reference.computationOf(weight.name);
        const double folded = computation && computation->has(Computation::Kind::Chained) ? foldablePartOf(*stated) : 1;
        const bool isHead = weight.use || givesLogits(weight.name);
        for (const Wiring::Use& use : usesOf(pair.other.entry->use)) {
            const Wiring& wiring = *pair.other.entry->use->wiring;
            const std::optional<Curve> found =
                multipliesMatrices(wiring.operators[use.order]) ? paths.curveAfter(wiring, use.order) : std::nullopt;
            // What follows the logits may be the rest of the curve, or a sampler with a temperature.
            if (!found || (found->end == nullptr) != isHead) continue;
            if (stated->cap != 0 || found->cap != 0) {
                settings.push_back(
                    comparedNumbers("final_logit_softcapping", stated->cap, "logits.softcap", found->cap));
                if (!settings.back().ok) continue;
            }
            settings.push_back(comparedNumbers(isHead ? "factor on the logits" : "residual_multiplier", stated->factor,
                                               isHead ? "logits.factor" : "residual.factor", found->factor * folded));
        }
    }
    return settings;
}

}  // namespace layoutscope::auditing
