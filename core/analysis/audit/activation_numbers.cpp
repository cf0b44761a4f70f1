// Converters spell an activation out, and then merge its numbers with the layers around it: the half of a GELU and the
// sixth of a hard swish go into the next layer, and the slope of a hard sigmoid into the one before.

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/audit/activation_finder.h"
#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/shown_values.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// Those of PyTorch and Keras 3, and of Keras 2.
constexpr std::array kHardSigmoidSlopes{1.0 / 6, 0.2};

using Formulas = std::map<std::string, std::string>;

bool isLayerWeight(const TensorEntry& entry, const Checkpoint& side) {
    return entry.shape.size() > 1 && !side.usedUp.contains(entry.name);
}

/// A checkpoint's activations are taken to be as their names have them.
Formulas gainsOf(const Checkpoint& source, const ActivationFinder& inTarget, ShownValues& shown) {
    const auto gainOf = [](const Activation& each) { return each.gainOver(each.usual().value_or(each)); };
    const std::map<const TensorEntry*, Activation> sourceLayers = ActivationFinder(source).beforeLayers();
    std::map<std::string, std::set<const TensorEntry*>> byGain;
    std::map<const TensorEntry*, Activation> targetLayers = inTarget.beforeLayers();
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
Formulas slopesOf(const Checkpoint& source, const Checkpoint& target, const ActivationFinder& inTarget,
                  ShownValues& shown) {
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
    const ActivationFinder inSource(source);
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

/// Keras spells a PReLU as relu(x) - slope * relu(-x), and a graph may hold the slopes with that sign.
std::set<const TensorEntry*> negatedSlopesIn(const Checkpoint& side) {
    std::set<const TensorEntry*> slopes;
    const GraphConstants constants(entriesOf(*side.listing()));
    for (const Wiring* wiring : constants.graphs()) {
        const auto onlyReaderOf = [&](const Wiring::Operator* step, std::string_view op) {
            const bool suits = step != nullptr && equalsIgnoringCase(step->op, op) && step->readers.size() == 1;
            return suits ? &wiring->operators[step->readers[0]] : nullptr;
        };
        for (const Wiring::Operator& step : wiring->operators) {
            const Wiring::Operator* product = onlyReaderOf(onlyReaderOf(&step, "neg"), "relu");
            if (product != nullptr && product->node.elementwise.sign == '*' && product->constants.size() == 1 &&
                product->readers.size() == 1 && wiring->operators[product->readers[0]].node.elementwise.sign == '+')
                slopes.insert(constants.at(*wiring, product->constants[0]));
        }
    }
    return slopes;
}

Formulas signsOf(const Checkpoint& source, const Checkpoint& target, ShownValues& shown) {
    const std::set<const TensorEntry*> negated = negatedSlopesIn(target);
    if (negated.empty()) return {};
    const std::set<const TensorEntry*> own = negatedSlopesIn(source);
    Formulas formulas;
    for (const TensorEntry& entry : source.listing()->tensors) {
        const auto shows = [&](const char* formula) {
            const auto isNegated = [&](const TensorEntry* each) { return negated.contains(each); };
            return shown.likenessTo(Formula(formula), {{"x", entry}}, isNegated) >= kSurelyShown;
        };
        if (!own.contains(&entry) && (shows("-x") || (shows("x") && !isConstant({&entry}))) && !isAllZero({&entry}))
            formulas[entry.name] = "-x";
    }
    return formulas;
}

/// The bias of a layer's twin was checked against that layer's own, so a side that has no twin need not hold it.
void useUpTwins(Checkpoint& source, ShownValues& shown) {
    const ActivationFinder finder(source);
    for (const TensorEntry& entry : source.listing()->tensors) {
        const TensorEntry* bias = finder.biasOfTwin(entry);
        if (bias != nullptr && !shown.shows(*bias)) source.usedUp.insert(bias->name);
    }
}

}  // namespace

void moveNumbersOfActivations(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    if (!source.isGraph() && !target.isGraph()) return;
    ShownValues shown(target, cache);
    if (source.isGraph()) useUpTwins(source, shown);
    if (!target.isGraph()) return;
    const ActivationFinder inTarget(target);
    for (const auto& [name, formula] : signsOf(source, target, shown))
        source.compute(name, Computation::Kind::Chained, Formula(formula), {}, {});
    for (const auto& [name, formula] : gainsOf(source, inTarget, shown))
        source.compute(name, Computation::Kind::Chained, Formula(formula), {}, {});
    for (const auto& [name, formula] : slopesOf(source, target, inTarget, shown))
        source.compute(name, Computation::Kind::Ramped, Formula(formula), {}, {});
}

}  // namespace layoutscope::auditing
