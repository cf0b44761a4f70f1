#include "core/analysis/audit/keras_layers.h"

#include <cmath>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/pairing.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// Empty unless the key has just one.
std::string onlyValueOf(const std::multimap<std::string, std::string>& values, const std::string& key) {
    return values.count(key) == 1 ? values.find(key)->second : "";
}

/// Its path ends in its class, and perhaps a number.
bool isOfClass(const std::string& layer, std::string_view start) {
    return leafOf(layerOf(layer)).starts_with(start);
}

bool hasKernel(const std::string& layer) {
    return std::ranges::any_of(std::array{"conv1d", "conv2d", "conv3d", "dense", "depthwise_conv", "separable_conv"},
                               [&](const char* start) { return isOfClass(layer, start); });
}

bool isActivation(const std::string& layer) {
    return isOfClass(layer, "activation") || isOfClass(layer, "re_lu") || isOfClass(layer, "leaky_re_lu");
}

}  // namespace

KerasLayers::KerasLayers(const Listing& model) {
    for (const auto& [key, value] : model.textMetadata) {
        if (!key.starts_with("layers/")) continue;
        m_metadata.emplace(key, value);
        if (leafOf(key) == "name") m_byName.emplace(value, scopeOf(key));
        if (leafOf(key) != "inputs") continue;
        for (const std::string_view input : split(value, ' ')) m_readers.emplace(input, scopeOf(key));
    }
}

std::string KerasLayers::holding(const std::string& variable) const {
    if (!namesKerasVariable(variable)) return onlyValueOf(m_byName, leafOf(layerOf(variable)));
    const std::string path = scopeOf(layerOf(variable));
    return m_metadata.contains(path + "name") ? path : "";
}

std::string KerasLayers::setting(const std::string& layer, const std::string& key) const {
    const auto found = m_metadata.find(layer + key);
    return found == m_metadata.end() ? "" : found->second;
}

std::string KerasLayers::before(const std::string& layer) const {
    const std::string inputs = setting(layer, "inputs");
    return inputs.find(' ') == std::string::npos ? inputs : "";
}

std::string KerasLayers::after(const std::string& layer) const {
    return layer.empty() ? "" : onlyValueOf(m_readers, layer);
}

bool KerasLayers::followsWeights(const std::string& layer) const {
    // Each input is a layer that the config lists earlier, so this ends.
    for (std::string each = before(layer); !each.empty(); each = before(each)) {
        if (hasKernel(each)) return true;
    }
    return setting(layer, "inputs").find(' ') != std::string::npos;
}

bool KerasLayers::hasOwnActivation(const std::string& layer) const {
    const std::string name = setting(layer, "activation");
    return hasKernel(layer) && !name.empty() && name != "linear";
}

std::optional<Activation> KerasLayers::activationOf(const std::string& layer) const {
    const std::string name = setting(layer, "activation");
    const auto numberAt = [&](const char* key) { return parseReal(setting(layer, key)); };
    // Keras 2 calls the slope alpha, and Keras's function has another than PyTorch's.
    const double slope =
        numberAt("negative_slope").value_or(numberAt("alpha").value_or(name == "leaky_relu" ? 0.2 : 0));
    if (name == "linear" || !(std::abs(slope) < 1)) return std::nullopt;
    if (!name.empty() && name != "leaky_relu") return Activation::named(name);
    if (numberAt("threshold").value_or(0) != 0) return std::nullopt;
    if (!numberAt("max_value")) return Activation::of(elementwiseNamed("leakyrelu", slope));
    return numberAt("max_value") == 6 && slope == 0 ? Activation::named("relu6") : std::nullopt;
}

std::optional<Activation> KerasLayers::activationAfter(const std::string& layer) const {
    if (!hasKernel(layer)) return std::nullopt;
    std::string last = layer;
    if (!hasOwnActivation(layer)) {
        last = after(isOfClass(after(layer), "batch_normalization") ? after(layer) : layer);
        if (!isActivation(last)) return std::nullopt;
    }
    // A graph shows two in a row as one.
    return isActivation(after(last)) ? std::nullopt : activationOf(last);
}

bool endsKerasLayer(const TensorEntry& kernel, const Checkpoint& model) {
    const std::string own = leafOf(kernel.name);
    const std::string ending = kernel.name.substr(scopeOf(kernel.name).size() + own.size());
    const TensorEntry* second = model.find(scopeOf(kernel.name) + (own == "0" ? "1" : "pointwise_kernel") + ending);
    return kernel.shape.size() >= 2 && (second == nullptr || second->name == kernel.name || second->shape.size() < 2);
}

}  // namespace layoutscope::auditing
