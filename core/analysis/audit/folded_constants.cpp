// What a model computes from its weights alone, an exporter may compute once and store.

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/shown_values.h"
#include "core/base/text.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

/// The entries may move while tensors are computed.
std::vector<std::string> namesIn(const Checkpoint& side, const std::function<bool(const TensorEntry&)>& isWanted) {
    std::vector<std::string> names;
    for (const TensorEntry& entry : side.listing()->tensors) {
        if (isWanted(entry)) names.push_back(entry.name);
    }
    return names;
}

/// Gemma's norms multiply by 1 more than they hold. A graph has either added that to all of them, or adds it as it
/// runs.
void addOnes(Checkpoint& source, ShownValues& shown) {
    const Formula formula("x + 1");
    const std::vector<std::string> norms =
        namesIn(source, [](const TensorEntry& entry) { return entry.name.ends_with("norm.weight"); });
    const auto showsOne = [&](const std::string& name) {
        return !shown.shows(*source.find(name)) &&
               shown.likenessTo(formula, {{"x", *source.find(name)}}) >= kSurelyShown;
    };
    if (2 * std::ranges::count_if(norms, showsOne) <= std::ssize(norms)) return;
    for (const std::string& name : norms) source.compute(name, Computation::Kind::Declared, formula, {}, {});
}

/// T5 scales its last norm's result for a tied head, and a graph may have put the factor into the norm.
void scaleLastNorm(Checkpoint& source, ShownValues& shown) {
    const std::string name = "decoder.final_layer_norm.weight";
    const TensorEntry* norm = source.find(name);
    if (norm == nullptr || shown.shows(*norm)) return;
    const Formula formula("x / sqrt(" + std::to_string(elementCount(norm->shape)) + ")");
    if (shown.likenessTo(formula, {{"x", *norm}}) >= kSurelyShown)
        source.compute(name, Computation::Kind::Declared, formula, {}, {});
}

/// CLIP and its kin keep the logarithm of their temperature, and a graph may hold the temperature.
void raiseLogitScale(Checkpoint& source, const Checkpoint& target) {
    constexpr double kRounding = 0.01;
    const std::string name = "logit_scale";
    const std::optional<Values> logarithm =
        source.find(name) != nullptr ? tryToOpen({source.find(name)}) : std::nullopt;
    if (!logarithm || logarithm->count() != 1) return;
    const double wanted = std::exp(logarithm->at(0));
    const auto raised = std::ranges::find_if(target.listing()->tensors, [&](const TensorEntry& entry) {
        const std::optional<Values> number = elementCount(entry.shape) == 1 ? tryToOpen({&entry}) : std::nullopt;
        return number && isFloat(number->dtype()) && std::abs(number->at(0) / wanted - 1) < kRounding;
    });
    if (raised == target.listing()->tensors.end()) return;
    source.compute(name, Computation::Kind::Declared, Formula("exp(x)"), {}, {});
    source.partners[name] = raised->name;
}

/// The root of the sum of the squares at each index of an axis.
std::vector<float> lengthsAlong(const Values& values, std::size_t axis) {
    const std::int64_t run = denseStrides(values.shape())[axis];
    std::vector<double> squares(values.shape()[axis]);
    std::vector<float> piece(run * std::ssize(squares));
    for (std::int64_t first = 0; first < values.count(); first += std::ssize(piece)) {
        values.read({first, first + std::ssize(piece)}, piece.data());
        for (std::int64_t i = 0; i < std::ssize(piece); ++i) squares[i / run] += double{piece[i]} * piece[i];
    }
    std::vector<float> lengths(squares.size());
    std::ranges::transform(squares, lengths.begin(), [](double sum) { return static_cast<float>(std::sqrt(sum)); });
    return lengths;
}

/// PyTorch's weight_norm keeps a weight as a direction, and a length for each index of one axis.
void applyWeightNorms(Checkpoint& source, const Checkpoint& target, ShownValues& shown) {
    for (const auto& [ending, lengthEnding] :
         {std::pair<std::string, std::string>("weight_v", "weight_g"), {"original1", "original0"}}) {
        for (const std::string& name :
             namesIn(source, [&end = ending](const TensorEntry& entry) { return entry.name.ends_with(end); })) {
            const TensorEntry* found = source.find(name.substr(0, name.size() - ending.size()) + lengthEnding);
            if (found == nullptr || target.find(found->name) != nullptr || shown.shows(*found)) continue;
            const TensorEntry length = *found;
            const std::optional<Values> direction = tryToOpen({source.find(name)});
            const std::size_t axis = std::ranges::max_element(length.shape) - length.shape.begin();
            if (!direction || length.shape.empty() || direction->shape().size() != length.shape.size() ||
                direction->shape()[axis] != elementCount(length.shape))
                continue;
            source.usedUp.insert(length.name);
            source.compute(name, Computation::Kind::Declared,
                           Formula("x * along(" + std::to_string(axis) + ", length / own_length)"),
                           {{"length", length}, {"own_length", entryOf(lengthsAlong(*direction, axis), length.shape)}},
                           {length.name});
        }
    }
}

/// ConvNeXt and its kin multiply each unit's result by a vector, which a graph may fold into the unit's last layer.
void foldLayerScales(Checkpoint& source, ShownValues& shown) {
    // The layers and their scales, as named within a block.
    constexpr auto kUnits = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"attn.proj attention.output.dense", "ls1.gamma gamma_1 lambda_1 layer_scale1.lambda1 layer_scale_1"},
        {"mlp.fc2 output.dense output.conv2 pwconv2",
         "gamma ls2.gamma gamma_2 lambda_2 layer_scale2.lambda1 layer_scale_2 layer_scale_parameter"},
    });
    const Formula formula("x * scale");
    const auto fold = [&](const std::string& layer, const std::string& scaleName) {
        const TensorEntry scale = *source.find(scaleName);
        const TensorEntry* weight = source.find(layer + ".weight");
        if (weight == nullptr || weight->shape.size() < 2 || scale.shape != Shape{weight->shape[0]} ||
            shown.shows(scale) ||
            shown.likenessTo(formula, {{"x", *weight}, {"scale", scale}}) <
                shown.likenessTo(Formula("x"), {{"x", *weight}}))
            return;
        source.usedUp.insert(scale.name);
        for (const std::string& name : {layer + ".weight", layer + ".bias"}) {
            if (source.find(name) != nullptr)
                source.compute(name, Computation::Kind::Declared, formula, {{"scale", scale}}, {scale.name});
        }
    };
    for (const std::string& name : namesIn(source, [](const TensorEntry& entry) { return entry.shape.size() == 1; })) {
        for (const auto& [layers, scales] : kUnits) {
            for (const std::string_view scale : split(scales, ' ')) {
                if (!name.ends_with(scale)) continue;
                for (const std::string_view layer : split(layers, ' '))
                    fold(name.substr(0, name.size() - scale.size()).append(layer), name);
            }
        }
    }
}

/// OpenVINO turns (x W + b) * s into x W * s + b * s.
void moveFactorsPastBiases(Checkpoint& source, const Checkpoint& target, ShownValues& shown) {
    std::map<std::pair<const Wiring*, std::int64_t>, const TensorEntry*> constants;
    for (const TensorEntry& entry : target.listing()->tensors) {
        if (entry.use && entry.use->wiring) constants[{entry.use->wiring.get(), entry.use->constant}] = &entry;
    }
    // The one constant of the one operator that takes this constant's result.
    const auto following = [&](const TensorEntry* entry) -> const TensorEntry* {
        if (entry == nullptr) return nullptr;
        const Wiring& wiring = *entry->use->wiring;
        const std::vector<std::int64_t>& readers = wiring.operators[entry->use->order].readers;
        if (readers.size() != 1 || wiring.operators[readers[0]].constants.size() != 1) return nullptr;
        const auto found = constants.find({&wiring, wiring.operators[readers[0]].constants[0].constant});
        return found == constants.end() ? nullptr : found->second;
    };
    std::optional<std::vector<std::string>> lost;
    const Formula formula("x * factor");
    for (const auto& [key, weight] : constants) {
        if (weight->use->axes.find('o') == std::string::npos) continue;
        // A factor that several operators share does not record them all.
        const Wiring& wiring = *weight->use->wiring;
        const TensorEntry* factor = following(weight);
        if (factor == nullptr || factor->use->op != "Multiply") continue;
        TensorEntry here = *factor;
        here.use->order = wiring.operators[weight->use->order].readers[0];
        const TensorEntry* bias = following(&here);
        if (bias == nullptr || bias->use->role != ConstantRole::Bias) continue;
        if (!lost)
            lost = namesIn(source, [&](const TensorEntry& entry) {
                return leafOf(entry.name) == "bias" && !source.usedUp.contains(entry.name) && !shown.shows(entry);
            });
        const auto own = std::ranges::find_if(*lost, [&](const std::string& name) {
            return shown.likenessTo(formula, {{"x", *source.find(name)}, {"factor", *factor}},
                                    [&](const TensorEntry* each) { return each == bias; }) >= kSurelyShown;
        });
        if (own == lost->end()) continue;
        source.compute(*own, Computation::Kind::Rescaled, formula, {{"factor", *factor}}, {});
        lost->erase(own);
    }
}

}  // namespace

void foldConstants(Checkpoint& source, const Checkpoint& target, const ModelConfig& config, LayoutCache& cache) {
    if (source.isGraph()) return;
    ShownValues shown(target, cache);
    applyWeightNorms(source, target, shown);
    if (!target.isGraph()) return;
    if (config.text({"model_type"}).value_or("").starts_with("gemma")) addOnes(source, shown);
    if (config.text({"model_type"}).value_or("").ends_with("t5")) scaleLastNorm(source, shown);
    raiseLogitScale(source, target);
    foldLayerScales(source, shown);
    moveFactorsPastBiases(source, target, shown);
}

}  // namespace layoutscope::auditing
