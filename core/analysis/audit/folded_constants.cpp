// What a model computes from its weights alone, an exporter may compute once and store.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/audit/chains.h"
#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/keras_layers.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"
#include "core/base/text.h"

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

/// Whether a graph multiplies by a constant as it is. ONNX Runtime's fused norms do.
bool isAppliedAsItIs(const TensorEntry& constant) {
    return isReadOnlyBy(constant.use, [](const Wiring::Operator& step) {
        return step.node.elementwise.scales() || step.op.find("Norm") != std::string::npos;
    });
}

/// A graph holds such a norm with the 1, or else adds that as it runs. A GGUF file holds it with the 1.
void addOnes(Checkpoint& source, const std::string& modelType, ShownValues& shown) {
    const bool hasOnes = source.listing()->format == "gguf";
    const Formula change(hasOnes ? "x - 1" : "x + 1");
    const std::vector<std::string> norms =
        namesIn(source, [&](const TensorEntry& entry) { return namesNormAddingOne(entry.name, modelType); });
    // By the operator that reads it in either form: 1 if that needs the 1, -1 if it adds it, and 0 if there is none.
    std::vector<int> needs;
    for (const std::string& name : norms) {
        const Checkpoint::Operands operands{{"x", *source.find(name)}};
        const auto [constant, likeness] =
            std::ranges::max({shown.likeliest(Formula("x"), operands), shown.likeliest(change, operands)}, {},
                             &ShownValues::Match::likeness);
        const bool isShown = likeness >= search::kNearlyEqual && constant->use;
        needs.push_back(!isShown ? 0 : isAppliedAsItIs(*constant) ? 1 : -1);
    }
    const int usual = std::clamp(std::reduce(needs.begin(), needs.end()), -1, 1);
    for (std::size_t i = 0; i < norms.size(); ++i) {
        if ((needs[i] != 0 ? needs[i] : usual) == (hasOnes ? -1 : 1))
            source.compute(norms[i], Computation::Kind::Declared, change, {}, {});
    }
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

/// Transformers 5 stores each expert's gate and up projections apart, and holds them as one stack, each gate first.
void joinExperts(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    std::vector<std::pair<std::string, std::string>> experts;
    for (const auto& [gate, up] : {std::pair<std::string, std::string>(".gate_proj.", ".up_proj."), {".w1.", ".w3."}}) {
        for (const TensorEntry& entry : source.listing()->tensors) {
            const std::size_t at = entry.name.find(gate, std::min(entry.name.find("experts."), entry.name.size()));
            const Shape shape = Piece{&entry}.shape();
            if (at == std::string::npos || shape.size() != 2 || elementCount(shape) == 0) continue;
            const TensorEntry* twin = source.find(std::string(entry.name).replace(at, gate.size(), up));
            if (twin != nullptr && Piece{twin}.shape() == shape && parseInteger(leafOf(entry.name.substr(0, at))))
                experts.emplace_back(entry.name, twin->name);
        }
    }
    const auto joined = [&](const std::pair<std::string, std::string>& expert) {
        Shape shape = Piece{source.find(expert.first)}.shape();
        shape[0] *= 2;
        return combinedRows({*source.find(expert.first), *source.find(expert.second)}, {{{}}, {{.source = 1}}}, shape);
    };
    const auto leadsStack = [&](const std::pair<std::string, std::string>& expert) {
        if (!layerOf(layerOf(expert.first)).ends_with(".0")) return false;
        const TensorEntry both = joined(expert);
        return std::ranges::any_of(target.listing()->tensors, [&](const TensorEntry& stack) {
            const Piece first{&stack, Piece::Part{0, 0, 1}};
            return Piece{&stack}.shape().size() == 3 && first.count() == Piece{&both}.count() &&
                   holdsValuesOf(first, {&both}, cache);
        });
    };
    if (std::ranges::none_of(experts, leadsStack)) return;
    for (const auto& expert : experts) {
        // A fault may lie in either half, so the result bears both names.
        TensorEntry both = joined(expert);
        both.name = fmt::format("{}+{}.weight", layerOf(expert.first), leafOf(layerOf(expert.second)));
        source.add(both);
        source.usedUp.insert({expert.first, expert.second});
        source.compute(both.name, Computation::Kind::Joined, Formula("joined"), {{"joined", both}},
                       {expert.first, expert.second});
    }
}

/// Whether a graph holds a number, or its reciprocal.
bool isApplied(double number, const Checkpoint& graph) {
    return std::ranges::any_of(graph.listing()->tensors, [&](const TensorEntry& entry) {
        const std::optional<double> value = isGraphSetting(entry) ? numberIn(&entry) : std::nullopt;
        return value && (areSameFactor(*value, number) || areSameFactor(1 / *value, number));
    });
}

/// A `Rescaling` may follow a layer, and Keras's Inception-ResNet has a like layer of its own. What a graph does not
/// apply, the layer before has taken in.
void foldLaterScales(Checkpoint& source, const Checkpoint& target) {
    const KerasLayers layers(*source.listing());
    for (const std::string& name :
         namesIn(source, [&](const TensorEntry& entry) { return endsKerasLayer(entry, source); })) {
        const std::string layer = layers.holding(name);
        const std::string next = layers.after(layer);
        const std::string kind = leafOf(layerOf(next));
        const double scale = parseReal(layers.setting(next, "scale")).value_or(1);
        const double offset = parseReal(layers.setting(next, "offset")).value_or(0);
        if ((!kind.starts_with("custom_scale_layer") && !kind.starts_with("rescaling")) ||
            layers.hasOwnActivation(layer) || scale == 1 || isApplied(scale, target))
            continue;
        const std::string scaled = fmt::format("x * {:.9g}", scale);
        if (const TensorEntry* bias = source.biasBeside(name)) {
            const bool shifts = offset != 0 && !isApplied(offset, target);
            source.compute(std::string(bias->name), Computation::Kind::Chained,
                           Formula(shifts ? fmt::format("{} + ({:.9g})", scaled, offset) : scaled), {}, {});
        }
        source.compute(name, Computation::Kind::Chained, Formula(scaled), {}, {});
    }
}

/// A Keras model may scale and shift its pixels first. What a graph does not apply, its first layer has taken in.
void foldRescaling(Checkpoint& source, const Checkpoint& target) {
    const ModelConfig layers(source.listing()->textMetadata);
    const KerasLayers keras(*source.listing());
    for (const std::string& key : layers.keysEndingIn({"layers/rescaling/scale"})) {
        if (keras.followsWeights(scopeOf(key))) continue;
        const std::string model = scopeOf(layerOf(key));
        const TensorEntry* first = source.find(model + "conv2d/vars/0");
        if (first == nullptr) first = source.find(model + "dense/vars/0");
        for (const TensorEntry& entry : source.listing()->tensors) {
            if (leafOf(entry.name) == "kernel" && leafOf(layerOf(entry.name)) == layers.text({model + "first"}))
                first = &entry;
        }
        const double scale = layers.number({key}).value_or(1);
        const double offset = layers.number({scopeOf(key) + "offset"}).value_or(0);
        if (first == nullptr || first->shape.size() < 2 || scale == 1 || isApplied(scale, target)) continue;
        const std::string kernel = first->name;
        if (const TensorEntry* bias = source.biasBeside(kernel);
            bias != nullptr && offset != 0 && !isApplied(offset, target)) {
            const Shape matrix{elementCount(first->shape) / std::max<std::int64_t>(first->shape.back(), 1),
                               first->shape.back()};
            source.compute(std::string(bias->name), Computation::Kind::Normalised,
                           Formula("x + transpose(offset) @ weight"),
                           {{"offset", entryOf(std::vector(matrix[0], static_cast<float>(offset)))},
                            {"weight", formulaEntry(Formula("x"), {{"x", *first}}, matrix)}},
                           {});
        }
        source.compute(kernel, Computation::Kind::Normalised, Formula(fmt::format("x * {:.9g}", scale)), {}, {});
    }
}

/// Keras gives a depthwise kernel an axis for its multiplier, which a graph merges with that of the channels.
void mergeMultipliers(Checkpoint& source) {
    const auto hasMultiplier = [](const TensorEntry& entry) {
        return entry.shape.size() == 4 && entry.shape[3] > 1 &&
               (leafOf(entry.name) == "depthwise_kernel" ||
                (entry.name.ends_with("/vars/0") && (entry.name.find("depthwise_conv2d") != std::string::npos ||
                                                     entry.name.find("separable_conv2d") != std::string::npos)));
    };
    for (const std::string& name : namesIn(source, hasMultiplier)) {
        const Shape shape = source.find(name)->shape;
        source.compute(name, Computation::Kind::Declared, Formula("x"), {}, {},
                       Shape{shape[0], shape[1], 1, shape[2] * shape[3]});
    }
}

}  // namespace

void foldConstants(Checkpoint& source, const Checkpoint& target, const ModelConfig& config, LayoutCache& cache) {
    if (source.isGraph()) return;
    ShownValues shown(target, cache);
    applyWeightNorms(source, target, shown);
    joinExperts(source, target, cache);
    if (!target.isGraph()) return;
    foldRescaling(source, target);
    foldLaterScales(source, target);
    mergeMultipliers(source);
    const std::string type = config.text({"model_type"}).value_or("");
    addOnes(source, type, shown);
    if (type.ends_with("t5")) scaleLastNorm(source, shown);
}

}  // namespace layoutscope::auditing
