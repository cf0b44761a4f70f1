#include "core/analysis/audit/keras_layers.h"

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

std::string KerasLayers::activationOf(const std::string& layer) const {
    if (!isOfClass(layer, "re_lu")) return setting(layer, "activation");
    const auto numberAt = [&](const char* key) { return parseReal(setting(layer, key)); };
    const bool isPlain = numberAt("negative_slope").value_or(0) == 0 && numberAt("threshold").value_or(0) == 0;
    return isPlain && !numberAt("max_value") ? "relu" : isPlain && numberAt("max_value") == 6 ? "relu6" : "other";
}

std::string KerasLayers::activationAfter(const std::string& layer) const {
    if (std::ranges::none_of(std::array{"conv1d", "conv2d", "conv3d", "dense", "depthwise_conv", "separable_conv"},
                             [&](const char* start) { return isOfClass(layer, start); }))
        return "";
    const auto isActivation = [](const std::string& each) {
        return isOfClass(each, "activation") || isOfClass(each, "re_lu");
    };
    std::string last = layer;
    if (activationOf(layer) == "linear") {
        last = after(isOfClass(after(layer), "batch_normalization") ? after(layer) : layer);
        if (!isActivation(last)) return "";
    }
    // A graph shows two in a row as one.
    return isActivation(after(last)) && activationOf(after(last)) != "linear" ? "" : activationOf(last);
}

}  // namespace layoutscope::auditing
