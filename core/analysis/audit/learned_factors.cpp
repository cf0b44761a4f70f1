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

/// One way in which a learned number may act.
struct Factor {
    std::string number;
    std::string formula;
};

/// Those that the graph does not multiply or divide by. Any that it does may not be in a layer as well.
std::vector<Factor> factorsLostIn(const Checkpoint& graph, const Checkpoint& source) {
    std::vector<double> applied{1};
    for (const TensorEntry& entry : graph.listing()->tensors) {
        const bool scales = isReadOnlyBy(entry.use, [](const auto& step) { return step.node.elementwise.scales(); });
        if (const std::optional<double> number = scales ? numberIn(&entry) : std::nullopt)
            applied.insert(applied.end(), {*number, 1 / *number});
    }
    std::vector<Factor> lost;
    for (const TensorEntry& entry : source.listing()->tensors) {
        const std::optional<double> number = entry.dtype && isFloat(*entry.dtype) ? numberIn(&entry) : std::nullopt;
        if (!number || leafOf(entry.name) == "bias" || source.usedUp.contains(entry.name) ||
            source.computationOf(entry.name))
            continue;
        const bool isLogarithm =
            std::ranges::any_of(wordsOf(entry.name), [](const auto& word) { return word.starts_with("log"); });
        const double factor = isLogarithm ? std::exp(*number) : *number;
        if (!std::isnormal(factor) ||
            std::ranges::any_of(applied, [&](double each) { return areSameFactor(each, factor); }))
            continue;
        for (const char sign : {'*', '/'})
            lost.push_back({entry.name, fmt::format("x {} {}", sign, isLogarithm ? "exp(factor)" : "factor")});
        if (lost.size() > 2 * kMostNumbers) return {};
    }
    return lost;
}

/// Those of the number's block, or all if that has none.
Entries weightsInReachOf(const std::string& number, const Checkpoint& source) {
    Entries all = entriesOf(*source.listing());
    std::erase_if(all,
                  [](const TensorEntry* entry) { return entry->shape.size() < 2 || !entry->name.ends_with("weight"); });
    Entries near = all;
    std::erase_if(near, [&](const TensorEntry* entry) { return !entry->name.starts_with(blockOf(number) + "."); });
    return near.empty() ? all : near;
}

/// By the source's weights, the factor that best explains each of their copies in the graph.
std::map<std::string, std::vector<Factor>> factorsShownIn(ShownValues& shown, const std::vector<Factor>& factors,
                                                          const Checkpoint& source) {
    struct Fit {
        double likeness = kSurelyShown;
        std::string weight;
        Factor factor;
    };
    std::map<const TensorEntry*, Fit> fits;
    for (const Factor& factor : factors) {
        const Formula formula(factor.formula);
        for (const TensorEntry* weight : weightsInReachOf(factor.number, source)) {
            const auto [copy, likeness] =
                shown.likeliest(formula, {{"x", *weight}, {"factor", *source.find(factor.number)}});
            if (likeness > fits[copy].likeness && likeness > (2 + shown.likenessBetween(*weight, *copy)) / 2)
                fits[copy] = {likeness, weight->name, factor};
        }
    }
    std::map<std::string, std::vector<Factor>> byWeight;
    for (const auto& [copy, fit] : fits) {
        if (!fit.weight.empty()) byWeight[fit.weight].push_back(fit.factor);
    }
    return byWeight;
}

}  // namespace

void foldLearnedFactors(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    if (source.isGraph() || !target.isGraph()) return;
    const std::vector<Factor> lost = factorsLostIn(target, source);
    if (lost.empty()) return;
    ShownValues shown(target, cache);
    for (const auto& [weight, factors] : factorsShownIn(shown, lost, source)) {
        std::vector<TensorEntry> tensors{*source.find(weight)};
        if (const TensorEntry* bias = source.biasBeside(weight)) tensors.push_back(*bias);
        const bool isKept = shown.likenessTo(Formula("x"), {{"x", tensors[0]}}) >= kUnchanged;
        for (const Factor& factor : factors) {
            source.usedUp.insert(factor.number);
            for (TensorEntry tensor : tensors) {
                if (isKept || &factor != &factors.front())
                    tensor.name =
                        fmt::format("{} (with {}).{}", layerOf(tensor.name), factor.number, leafOf(tensor.name));
                source.add(tensor);
                source.compute(tensor.name, Computation::Kind::Chained, Formula(factor.formula),
                               {{"factor", *source.find(factor.number)}}, {factor.number});
            }
        }
    }
}

}  // namespace layoutscope::auditing
