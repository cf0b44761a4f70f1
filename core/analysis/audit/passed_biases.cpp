// (x V + a) W + b may become x V W + (a W + b), as in the bottleneck of an autoencoder.

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

/// A dense layer of the source whose bias the target lacks.
struct Layer {
    TensorEntry weight;
    TensorEntry bias;
};

}  // namespace

void passBiasesOn(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    const std::shared_ptr<const Wiring> wiring = target.wiring();
    if (source.isGraph() || !wiring) return;
    ShownValues shown(target, cache);
    std::map<std::int64_t, Layer> layers;  // By the order of their operators.
    for (const TensorEntry& weight : source.listing()->tensors) {
        const TensorEntry* bias = weight.shape.size() == 2 ? source.biasBeside(weight.name) : nullptr;
        if (bias == nullptr || shown.shows(*bias)) continue;
        const auto [constant, likeness] = shown.likeliest(Formula("x"), {{"x", weight}});
        if (likeness >= search::kNearlyEqual && usesOf(constant->use).size() == 1)
            layers.emplace(constant->use->order, Layer{weight, *bias});
    }
    for (const auto& [order, first] : layers) {
        const Wiring::Operator& step = wiring->operators[order];
        if (step.node.activation || step.readers.size() != 1 || !layers.contains(step.readers[0])) continue;
        const Layer& second = layers.at(step.readers[0]);
        const Formula formula(namesKerasWeight(second.weight.name) ? "x + transpose(bias) @ weight"
                                                                   : "x + weight @ bias");
        const Checkpoint::Operands operands{{"x", second.bias}, {"bias", first.bias}, {"weight", second.weight}};
        if (shown.likenessTo(formula, operands) < kSurelyShown) continue;
        source.usedUp.insert(first.bias.name);
        source.compute(second.bias.name, Computation::Kind::PassedOn, formula, operands, {first.bias.name});
    }
}

}  // namespace layoutscope::auditing
