// A model may multiply a layer's result by a learned number, or divide it by a temperature. No checkpoint says which
// layer that is. A converter puts the number into the layer, and makes a copy of a shared layer for each number.

#include <fmt/core.h>

#include <cmath>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/shown_values.h"

namespace layoutscope::auditing {
namespace {

/// Each is tried on every layer.
constexpr std::size_t kMostNumbers = 32;

/// A layer that took in a number.
struct Taker {
    std::string weight;
    std::string number;
    const Formula* formula = nullptr;
    double likeness = 0;
};

/// Those that the graph does not multiply or divide by. Any that it does may not be in a layer as well.
std::vector<std::string> numbersLostIn(const Checkpoint& graph, const Checkpoint& source) {
    std::vector<double> applied{1};
    for (const TensorEntry& entry : graph.listing()->tensors) {
        const bool scales = isReadOnlyBy(entry.use, [](const auto& step) { return step.node.elementwise.scales(); });
        if (const std::optional<double> number = scales ? numberIn(&entry) : std::nullopt)
            applied.insert(applied.end(), {*number, 1 / *number});
    }
    std::vector<std::string> lost;
    for (const TensorEntry& entry : source.listing()->tensors) {
        const double number = entry.dtype && isFloat(*entry.dtype) ? numberIn(&entry).value_or(0) : 0;
        const auto isIt = [&](double each) { return areSameFactor(each, number); };
        if (std::isnormal(number) && leafOf(entry.name) != "bias" && !source.usedUp.contains(entry.name) &&
            !source.computationOf(entry.name) && std::ranges::none_of(applied, isIt))
            lost.push_back(entry.name);
        if (lost.size() > kMostNumbers) return {};
    }
    return lost;
}

}  // namespace

void foldLearnedFactors(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    if (source.isGraph() || !target.isGraph()) return;
    const std::vector<std::string> numbers = numbersLostIn(target, source);
    if (numbers.empty()) return;
    ShownValues shown(target, cache);
    const std::array formulas{Formula("x * factor"), Formula("x / factor")};
    std::map<std::string, std::vector<Taker>> takers;  // By their weights.
    for (const std::string& number : numbers) {
        Taker best{.likeness = kSurelyShown};
        for (const TensorEntry& weight : source.listing()->tensors) {
            if (weight.shape.size() < 2 || leafOf(weight.name) != "weight") continue;
            for (const Formula& formula : formulas) {
                const auto [partner, likeness] =
                    shown.likeliest(formula, {{"x", weight}, {"factor", *source.find(number)}});
                if (likeness > best.likeness && likeness > (2 + shown.likenessBetween(weight, *partner)) / 2)
                    best = {weight.name, number, &formula, likeness};
            }
        }
        if (best.formula != nullptr) takers[best.weight].push_back(best);
    }
    for (const auto& [weight, copies] : takers) {
        std::vector<TensorEntry> tensors{*source.find(weight)};
        if (const TensorEntry* bias = source.biasBeside(weight)) tensors.push_back(*bias);
        const bool isKept = shown.likenessTo(Formula("x"), {{"x", tensors[0]}}) >= kUnchanged;
        for (const Taker& taker : copies) {
            source.usedUp.insert(taker.number);
            for (TensorEntry tensor : tensors) {
                if (isKept || &taker != &copies.front())
                    tensor.name =
                        fmt::format("{} (with {}).{}", layerOf(tensor.name), taker.number, leafOf(tensor.name));
                source.add(tensor);
                source.compute(tensor.name, Computation::Kind::Chained, *taker.formula,
                               {{"factor", *source.find(taker.number)}}, {taker.number});
            }
        }
    }
}

}  // namespace layoutscope::auditing
