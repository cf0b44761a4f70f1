#include "core/analysis/audit/dense_layer.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/number_paths.h"

namespace layoutscope::auditing {
namespace {

/// The norm whose result an operator of a graph takes.
std::optional<Feeder> feederInGraph(const GraphConstants& constants, const Wiring& wiring,
                                    const Wiring::Operator& layer) {
    const ValueLinks& links = constants.linksOf(wiring);
    Feeder feeder{.label = {"graph"}};
    const Wiring::Operator* step = &layer;
    // The shift may be an operator of its own.
    for (int back = 0; back < 2 && feeder.gamma.empty(); ++back) {
        const auto data = std::ranges::find_if(step->node.inputs, [&](const GraphInput& input) {
            return constants.at(wiring, {links.originOf(input.value)}) == nullptr;
        });
        step = data != step->node.inputs.end() ? links.writerOf(links.originOf(data->value)) : nullptr;
        if (step == nullptr || step->constants.empty() || multipliesMatrices(*step)) return std::nullopt;
        for (const Wiring::Read& read : step->constants) {
            if (read.role == ConstantRole::Weight) feeder.gamma = nameOrNone(constants.at(wiring, read));
            if (read.role == ConstantRole::Bias) feeder.beta = nameOrNone(constants.at(wiring, read));
        }
    }
    return feeder.gamma.empty() ? std::nullopt : std::optional(feeder);
}

}  // namespace

std::vector<DenseLayer> layersInGraph(const Checkpoint& graph, bool mayBeScaled) {
    std::map<const TensorEntry*, SpelledAttention> attentions;
    for (const SpelledAttention& each :
         mayBeScaled ? NumberPaths(graph).attentions() : std::vector<SpelledAttention>{}) {
        if (each.scale > 0 && each.weights[0] != each.weights[1])
            attentions[each.weights[0]] = attentions[each.weights[1]] = each;
    }
    const GraphConstants constants(entriesOf(*graph.listing()));
    std::vector<DenseLayer> layers;
    for (const Chain& chain : chainsInGraph(graph)) {
        const TensorEntry* weight = graph.find(chain.weight);
        if (weight == nullptr || weight->shape.size() != 2 || usesOf(weight->use).empty()) continue;
        const bool isTied = usesOf(weight->use).size() > 1 && weight->use->axes == "ec";
        if (usesOf(weight->use).size() > 1 && !isTied) continue;
        const auto bias = std::ranges::find_if(chain.links, [&](const ChainLink& link) {
            return !link.scales() || Piece{graph.find(link.name)}.count() > 1;
        });
        const bool hasBias = bias != chain.links.end() && bias->sign == '+';
        DenseLayer layer{chain.weight, hasBias ? bias->name : "", 1 - chain.axis, {chain.weight}};
        if (hasBias && !graph.computationOf(chain.weight))
            layer.gain = productsOf({chain.links.begin(), bias}, graph).back();
        if (!std::isnormal(layer.gain)) continue;
        const Wiring& wiring = *weight->use->wiring;
        const std::optional<Feeder> feeder =
            feederInGraph(constants, wiring, wiring.operators[usesOf(weight->use).back().order]);
        if (feeder && Piece{graph.find(feeder->gamma)}.count() == weight->shape[layer.inputAxis])
            std::tie(layer.unit, layer.feeders) = std::pair(feeder->gamma, std::vector{*feeder});
        if (const auto own = attentions.find(weight); own != attentions.end() && !graph.computationOf(chain.weight)) {
            layer.attention = own->second.weights[0]->name;
            layer.headWidth = std::pow(own->second.scale.value_or(1), -2);
        }
        layer.isTied = isTied;
        layers.push_back(std::move(layer));
    }
    return layers;
}

}  // namespace layoutscope::auditing
