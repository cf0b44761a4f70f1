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

/// All that comes before the tanh.
double foldablePartOf(const Curve& curve) {
    return curve.cap > 0 ? curve.factor / curve.cap : curve.factor;
}

}  // namespace

void foldStatedFactors(Checkpoint& source, const Checkpoint& target, const ModelConfig& config, LayoutCache& cache) {
    if (source.isGraph() || !target.isGraph()) return;
    std::vector<std::pair<TensorEntry, Formula>> layers;
    bool hasHead = false;
    for (const TensorEntry& weight : source.listing()->tensors) {
        hasHead = hasHead || namesHead(weight.name);
        const std::optional<Curve> curve = statedCurveAfter(weight, config);
        if (curve && foldablePartOf(*curve) != 1)
            layers.emplace_back(weight, Formula(fmt::format("x * ({:.9g})", foldablePartOf(*curve))));
    }
    ShownValues shown(target, cache);
    const auto isApplied = [](const TensorEntry* each) {
        return each->use && each->use->axes.find('o') != std::string::npos;
    };
    for (auto& [weight, formula] : layers) {
        const auto [partner, likeness] = shown.likeliest(formula, {{"x", weight}}, isApplied);
        if (likeness < search::kNearlyEqual || likeness <= shown.likenessBetween(weight, *partner)) continue;
        if (namesEmbedding(weight.name)) {
            if (hasHead) continue;
            weight.name = "lm_head.weight";
            source.add(weight);
        }
        source.compute(weight.name, Computation::Kind::Chained, formula, {}, {});
        if (const TensorEntry* bias = source.biasBeside(weight.name))
            source.compute(std::string(bias->name), Computation::Kind::Chained, formula, {}, {});
    }
}

std::vector<CheckedSetting> checkStatedCurves(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                              const ModelConfig& config, const Checkpoint& other) {
    const NumberPaths paths(other);
    std::vector<CheckedSetting> settings;
    for (const Pair& pair : pairs) {
        const TensorEntry& weight = *pair.reference.entry;
        const std::optional<Curve> stated = pair.other.entry->use ? statedCurveAfter(weight, config) : std::nullopt;
        if (!stated) continue;
        const std::shared_ptr<const Computation> computation = reference.computationOf(weight.name);
        const double folded = computation && computation->has(Computation::Kind::Chained) ? foldablePartOf(*stated) : 1;
        const bool isHead = givesLogits(weight.name);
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
