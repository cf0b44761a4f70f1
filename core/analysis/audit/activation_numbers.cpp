// Converters spell an activation out, and then merge its numbers with the layers around it: the half of a GELU and the
// sixth of a hard swish go into the next layer, and the slope of a hard sigmoid into the one before.

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/audit/activation_finder.h"
#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/shown_values.h"

namespace layoutscope::auditing {
namespace {

/// Those of PyTorch and Keras 3, and of Keras 2.
constexpr std::array kHardSigmoidSlopes{1.0 / 6, 0.2};

using Formulas = std::map<std::string, std::string>;

bool isLayerWeight(const TensorEntry& entry, const Checkpoint& side) {
    return entry.shape.size() > 1 && !side.usedUp.contains(entry.name);
}

/// A checkpoint's activations are taken to be as their names have them.
Formulas gainsOf(const Checkpoint& source, const Checkpoint& target, ShownValues& shown) {
    const auto gainOf = [](const Activation& each) { return each.gainOver(each.usual().value_or(each)); };
    const std::map<const TensorEntry*, Activation> sourceLayers = ActivationFinder(*source.listing()).beforeLayers();
    std::map<std::string, std::set<const TensorEntry*>> byGain;
    std::map<const TensorEntry*, Activation> targetLayers = ActivationFinder(*target.listing()).beforeLayers();
    for (const auto& [weight, activation] : targetLayers)
        byGain[fmt::format("{:.3g}", gainOf(activation))].insert(weight);
    Formulas formulas;
    for (const TensorEntry& entry : source.listing()->tensors) {
        const auto computation = source.computationOf(entry.name);
        if (!isLayerWeight(entry, source) ||
            (source.isGraph() &&
             (!sourceLayers.contains(&entry) || (computation && computation->has(Computation::Kind::Chained)))))
            continue;
        for (const auto& [text, weights] : byGain) {
            const Activation& theirs = targetLayers.at(*weights.begin());
            const double factor = (source.isGraph() ? gainOf(sourceLayers.at(&entry)) : 1) / gainOf(theirs);
            if (areSameFactor(factor, 1)) continue;
            const std::string formula = fmt::format("x * {:.7g}", factor);
            const auto isOfThem = [&all = weights](const TensorEntry* each) { return all.contains(each); };
            if (shown.likenessTo(Formula(formula), {{"x", entry}}, isOfThem) >= kSurelyShown && !shown.shows(entry))
                formulas[entry.name] = formula;
        }
    }
    return formulas;
}

/// What is left of a hard sigmoid is a clamp from 0. Its slope may go into the layer, or come after the clamp.
Formulas slopesOf(const Checkpoint& source, const Checkpoint& target, ShownValues& shown) {
    const ActivationFinder inTarget(*target.listing());
    const std::array clamps{Activation::of(elementwiseNamed("clip", 0, 1)), Activation::of(elementwiseNamed("relu6"))};
    std::array<std::set<const TensorEntry*>, 2> clamped;
    for (const auto& [weight, bias] : biasesOf(target)) {
        const std::optional<Activation> activation = inTarget.after(*weight);
        if (!activation || activation->isLinear()) continue;
        if (activation->isLike(clamps[0])) clamped[0].insert(weight);
        if (activation->isLike(clamps[1])) clamped[1].insert(bias);
    }
    if (clamped[0].empty() && clamped[1].empty()) return {};
    const auto shows = [&](const std::string& formula, const TensorEntry& entry,
                           const std::set<const TensorEntry*>& among) {
        const auto isWanted = [&](const TensorEntry* each) { return among.contains(each); };
        return shown.likenessTo(Formula(formula), {{"x", entry}}, isWanted) >= kSurelyShown;
    };
    const ActivationFinder inSource(*source.listing());
    Formulas formulas;
    for (const auto& [weight, bias] : biasesOf(source)) {
        const std::optional<Activation> own = inSource.after(*weight);
        for (const double slope : kHardSigmoidSlopes) {
            const bool suits =
                own ? own->isLike(Activation::of(elementwiseNamed("hardsigmoid", slope, 0.5))) : !source.isGraph();
            const std::string formula = fmt::format("x * {:.7g}", slope);
            if (!suits || !isLayerWeight(*weight, source)) continue;
            if (shows(formula, *weight, clamped[0])) {
                formulas[weight->name] = formula;
                formulas[bias->name] = formula + " + 0.5";
            } else if (slope == kHardSigmoidSlopes[0] && shows("x + 3", *bias, clamped[1])) {
                formulas[bias->name] = "x + 3";
            }
        }
    }
    return formulas;
}

}  // namespace

void moveNumbersOfActivations(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    if (!target.isGraph()) return;
    ShownValues shown(target, cache);
    for (const auto& [name, formula] : gainsOf(source, target, shown))
        source.compute(name, Computation::Kind::Chained, Formula(formula), {}, {});
    for (const auto& [name, formula] : slopesOf(source, target, shown))
        source.compute(name, Computation::Kind::Ramped, Formula(formula), {}, {});
}

}  // namespace layoutscope::auditing
