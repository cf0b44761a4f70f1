// (x V + a) W + b may become x V W + (a W + b), as in the bottleneck of an autoencoder.

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

struct Layer {
    TensorEntry weight;
    TensorEntry bias;
};

}  // namespace

void passBiasesOn(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    const std::shared_ptr<const Wiring> wiring = target.wiring();
    if (!wiring) return;
    ShownValues shown(target, cache);
    std::vector<Layer> all;
    bool lacksBias = false;
    for (const auto& [weight, bias] : biasesOf(source)) {
        if (weight->shape.size() == 2) all.push_back({*weight, *bias});
        lacksBias = lacksBias || (weight->shape.size() == 2 && !shown.shows(*bias));
    }
    std::map<std::int64_t, Layer> layers;  // By the order of their operators.
    for (const Layer& layer : lacksBias ? all : std::vector<Layer>{}) {
        const auto [constant, likeness] = shown.likeliest(Formula("x"), {{"x", layer.weight}});
        if (likeness >= search::kNearlyEqual && usesOf(constant->use).size() == 1)
            layers.emplace(constant->use->order, layer);
    }
    for (const auto& [order, first] : layers) {
        const Wiring::Operator& step = wiring->operators[order];
        if (step.node.activation || std::ranges::count(step.constants, ConstantRole::Bias, &Wiring::Read::role) > 0)
            continue;
        for (const std::int64_t reader : step.readers) {
            if (!layers.contains(reader) || shown.shows(layers.at(reader).bias)) continue;
            const Layer& second = layers.at(reader);
            const bool hasInputsFirst =
                second.weight.use ? second.weight.use->axes == "io" : namesKerasWeight(second.weight.name);
            const Formula formula(hasInputsFirst ? "x + transpose(bias) @ weight" : "x + weight @ bias");
            const TensorEntry bias = formulaEntry(Formula("x"), {{"x", first.bias}}, {Piece{&first.bias}.count()});
            const Checkpoint::Operands operands{{"x", second.bias}, {"bias", bias}, {"weight", second.weight}};
            if (shown.likenessTo(formula, operands) < kSurelyShown) continue;
            // Any other reader still needs it.
            std::vector<std::string> spent;
            if (step.readers.size() == 1) source.usedUp.insert(spent.emplace_back(first.bias.name));
            source.compute(second.bias.name, Computation::Kind::PassedOn, formula, operands, spent);
        }
    }
}

}  // namespace layoutscope::auditing
