#include "core/analysis/audit/activation_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/audit/activation_finder.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/keras_layers.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/siblings.h"

namespace layoutscope::auditing {
namespace {

std::string keyAfter(const std::string& layer) {
    return layer + ".activation";
}

std::vector<CheckedSetting> betweenGraphs(const std::vector<Pair>& pairs, const ActivationFinder& before,
                                          const ActivationFinder& after) {
    const auto runsOnce = [](const ActivationFinder& graph, const TensorEntry& weight) {
        return usesOf(weight.use).size() == 1 || graph.biasOfTwin(weight) != nullptr;
    };
    std::vector<CheckedSetting> failures;
    bool comparedAny = false;
    for (const Pair& pair : pairs) {
        const std::optional<ConstantUse>& use = pair.other.entry->use;
        if (pair.reference.part || pair.other.part || !use || !runsOnce(after, *pair.other.entry) ||
            !runsOnce(before, *pair.reference.entry))
            continue;
        const std::optional<Activation> was = before.after(*pair.reference.entry);
        const std::optional<Activation> is = was ? after.after(*pair.other.entry) : std::nullopt;
        if (!was || !is) continue;
        comparedAny = comparedAny || !was->isLinear();
        if (!was->isLike(*is) && !isGuess(pair))
            failures.push_back({{"activation", was->text()},
                                {keyAfter(use->node.empty() ? layerOf(pair.other.entry->name)
                                                            : use->node.substr(0, use->node.find(';'))),
                                 is->text()}});
    }
    if (failures.empty() && comparedAny) return {{{"activations", "kept"}, {"activations", "kept"}, true}};
    return failures;
}

/// By their keys, the outermost first. Empty if any is not known, since each layer might then have that one.
std::vector<std::pair<std::string, Activation>> statedIn(const ModelConfig& config) {
    std::vector<std::pair<std::string, Activation>> stated;
    for (const std::string& key : config.keysEndingIn(
             {"_act", "activation", "activation_function", "act_fn", "activation_fn", "feed_forward_proj"})) {
        const std::string name = config.text({key}).value_or("");
        if (name == "true" || name == "false") continue;
        const std::optional<Activation> activation =
            Activation::named(name.substr(name.starts_with("gated-") ? name.find('-') + 1 : 0));
        if (!activation) return {};
        stated.emplace_back(key, *activation);
    }
    return stated;
}

/// Those that the graph shows, by the checkpoint's names for their weights.
std::map<std::string, Activation> namedBy(const std::vector<Pair>& pairs, const ActivationFinder& finder) {
    std::map<std::string, Activation> layers;
    for (const Pair& pair : pairs) {
        const Piece& inGraph = pair.other.entry->use ? pair.other : pair.reference;
        const Piece& named = pair.other.entry->use ? pair.reference : pair.other;
        // One in the wrong branch fails for that.
        const auto [least, most] = std::minmax({branchInGraphOf(inGraph), branchNamedBy(named.entry->name)});
        const bool mayBeAnothers =
            (inGraph.part && !namesActivatedLayer(named.entry->name)) || (least != Branch::Unknown && least != most);
        const std::optional<Activation> activation = mayBeAnothers ? std::nullopt : finder.after(*inGraph.entry);
        const bool isUpOfFused = activation && named.part && !inGraph.part && activation->isLinear();
        if (activation && !isUpOfFused && !isGuess(pair)) layers.emplace(named.entry->name, *activation);
    }
    return layers;
}

/// The config is on the reference's side of the result.
std::vector<CheckedSetting> besideConfig(const ModelConfig& config, const std::map<std::string, Activation>& layers) {
    const std::vector<std::pair<std::string, Activation>> stated = statedIn(config);
    if (stated.empty()) return {};
    const auto keyOf = [&](const Activation& activation) {
        const auto found =
            std::ranges::find_if(stated, [&](const auto& each) { return each.second.isLike(activation); });
        return found == stated.end() ? "" : found->first;
    };
    std::map<Words, std::string> keysOfKins;
    bool aUnitHasOne = false;
    // A quantiser may have left no ReLU but those that the ranges of the codes imply. One may do so by chance.
    std::map<Words, int> implying;
    for (const auto& [name, activation] : layers) implying[kinOf(name)] += keyOf(activation).empty() ? -1 : 1;
    for (const auto& [name, activation] : layers) {
        const bool isImplied = activation.hiddenClamp == Activation::HiddenClamp::Any && implying[kinOf(name)] >= 0;
        if (keyOf(activation).empty() || (activation.isLinear() && !isImplied)) continue;
        // The last of a plain list of layers has none.
        if (layerOf(name) != blockOf(name)) keysOfKins.emplace(kinOf(name), keyOf(activation));
        aUnitHasOne = aUnitHasOne || (namesActivatedLayer(name) && !activation.isLinear());
    }
    // The other keys are about a part of the model, such as a projector.
    const std::string mainKey = config
                                    .firstKey({"hidden_activation", "hidden_act", "activation_function", "dense_act_fn",
                                               "feed_forward_proj", "activation"})
                                    .value_or("");
    const auto sideOf = [&](const std::string& key) {
        return CheckedSetting::Side{key, config.text({key}).value_or("")};
    };
    std::vector<CheckedSetting> failures;
    for (const auto& [name, activation] : layers) {
        const auto kin = keysOfKins.find(kinOf(name));
        const std::string key = kin != keysOfKins.end()                     ? kin->second
                                : !aUnitHasOne && namesActivatedLayer(name) ? mainKey
                                                                            : "";
        const bool isOnUp =
            activation.half == 1 && (leafOf(layerOf(name)) == "gate_up_proj" || name.find('+') != std::string::npos);
        if (!key.empty() && (keyOf(activation).empty() || isOnUp))
            failures.push_back({sideOf(key), {keyAfter(layerOf(name)), activation.text()}});
    }
    if (!failures.empty() || keysOfKins.empty()) return failures;
    const CheckedSetting::Side kept = sideOf(keysOfKins.begin()->second);
    return {{kept, {"activation in the graph", kept.value}, true}};
}

/// By the convention, or else by a Keras model's config. Empty if neither gives the layer one of its own.
std::optional<Activation> fixedAfter(const TensorEntry& weight, const Checkpoint& model, const std::string& type,
                                     const Convention& convention, const KerasLayers& keras) {
    for (const FixedActivation& each : convention.activations) {
        if ((each.modelTypes.empty() || std::ranges::count(each.modelTypes, type) > 0) &&
            matchesAny(each.layers, layerOf(weight.name)))
            return Activation::named(each.function);
    }
    return endsKerasLayer(weight, model) ? keras.activationAfter(keras.holding(weight.name)) : std::nullopt;
}

/// A layer with an activation of its own is held to that, and any other to the config.
std::vector<CheckedSetting> besideCheckpoint(const Checkpoint& model, const ModelConfig& config,
                                             const Convention& convention, const std::vector<Pair>& pairs,
                                             const ActivationFinder& finder) {
    if (!finder.hasGraph()) return {};
    const std::string type = config.text({"model_type"}).value_or("");
    const KerasLayers keras(*model.listing());
    std::vector<CheckedSetting> failures;
    std::map<std::string, Activation> others;
    std::map<std::string, Activation> ofPictures;
    const ModelConfig tower(config.group("vision_config"));
    for (const auto& [name, activation] : namedBy(pairs, finder)) {
        const std::optional<Activation> wanted = fixedAfter(*model.find(name), model, type, convention, keras);
        const bool isOfTower = name.find("vision_") != std::string::npos && tower.firstKey({"hidden_act"});
        if (!wanted) (isOfTower ? ofPictures : others).emplace(name, activation);
        if (wanted && !wanted->isLike(activation))
            failures.push_back(
                {{"activation there", wanted->text()},
                 {keyAfter(layerOf(namesKerasVariable(name) ? layerOf(name) : name)), activation.text()}});
    }
    std::ranges::move(besideConfig(config, others), std::back_inserter(failures));
    std::ranges::move(besideConfig(tower, ofPictures), std::back_inserter(failures));
    return failures;
}

}  // namespace

std::vector<CheckedSetting> checkActivations(std::vector<Pair> pairs, const Checkpoint& reference,
                                             const ModelConfig& referenceConfig, const Checkpoint& other,
                                             const ModelConfig& otherConfig, const Convention& convention) {
    const ActivationFinder before(reference);
    const ActivationFinder after(other);
    // Their activations were checked when a hard sigmoid's numbers were moved.
    std::set<const TensorEntry*> ramped;
    for (const Checkpoint* side : {&reference, &other}) {
        for (const auto& [weight, bias] : side->isGraph() ? biasesOf(*side) : Links{}) {
            const std::shared_ptr<const Computation> computation = side->computationOf(bias->name);
            if (computation && computation->has(Computation::Kind::Ramped)) ramped.insert(weight);
        }
    }
    std::erase_if(pairs, [&](const Pair& pair) {
        return ramped.contains(pair.reference.entry) || ramped.contains(pair.other.entry);
    });
    if (!before.hasGraph()) return besideCheckpoint(reference, referenceConfig, convention, pairs, after);
    if (!after.hasGraph()) return flipped(besideCheckpoint(other, otherConfig, convention, pairs, before));
    return betweenGraphs(pairs, before, after);
}

}  // namespace layoutscope::auditing
