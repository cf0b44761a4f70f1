#include "core/io/formats/keras_config.h"

#include <map>

#include "core/base/fail.h"
#include "core/base/json.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

/// Empty if it has none.
std::string nameOfLayer(const nlohmann::json& layer) {
    const nlohmann::json::json_pointer path("/config/name");
    return layer.contains(path) && layer.at(path).is_string() ? layer.at(path).get<std::string>() : "";
}

/// "depthwise_conv2d" for DepthwiseConv2D.
std::string groupOf(const std::string& className) {
    std::string group;
    for (std::size_t i = 0; i < className.size(); ++i) {
        if (i > 0 && isUpper(className[i]) && (isLower(className[i - 1]) || isLower(className[i + 1]))) group += '_';
        group += toLower(className[i]);
    }
    return group;
}

/// The names of the layers whose results a layer takes. Keras 3 has them in a "keras_history", and Keras 2 first in a
/// list.
void addInputsIn(const nlohmann::json& nodes, std::vector<std::string>& names) {
    if (nodes.is_array() && nodes.size() >= 3 && nodes[0].is_string() && nodes[1].is_number()) {
        names.push_back(nodes[0]);
    } else if (nodes.is_structured()) {
        for (const nlohmann::json& each : nodes) addInputsIn(each, names);
    }
}

/// A .keras file numbers the layers of each class in their order here, whatever their names.
void noteNumbers(const nlohmann::json& model, const std::string& path, Listing& listing) {
    const auto config = model.find("config");
    if (config == model.end()) return;
    for (const char* key : {"epsilon", "scale", "offset"}) {
        if (config->contains(key) && !config->at(key).is_boolean())
            listing.textMetadata[path + key] = config->at(key).dump();
    }
    for (const char* key :
         {"activation", "alpha", "center", "dilation_rate", "max_value", "negative_slope", "threshold"}) {
        const auto value = config->find(key);
        if (value != config->end() && !value->is_null())
            listing.textMetadata[path + key] = value->is_string() ? value->get<std::string>() : value->dump();
    }
    if (config->contains("epsilon"))
        listing.textMetadata[nameOfLayer(model) + "/epsilon"] = config->at("epsilon").dump();
    if (!config->contains("layers")) return;
    std::map<std::string, int> counts;
    std::map<std::string, std::string> paths;
    std::string previous;
    for (const nlohmann::json& layer : config->at("layers")) {
        const auto name = layer.find("class_name");
        if (name == layer.end() || !name->is_string()) continue;
        const std::string group = groupOf(name->get<std::string>());
        if (group == "conv2d" || group == "dense")
            listing.textMetadata.emplace(path + "layers/first", nameOfLayer(layer));
        const int number = counts[group]++;
        const std::string own =
            fmt::format("{}layers/{}{}/", path, group, number > 0 ? fmt::format("_{}", number) : "");
        listing.textMetadata[own + "name"] = nameOfLayer(layer);
        // The layers of a sequence list no inputs.
        std::vector<std::string> inputs;
        addInputsIn(layer.value("inbound_nodes", nlohmann::json()), inputs);
        for (std::string& input : inputs) input = paths[input];
        listing.textMetadata[own + "inputs"] = layer.contains("inbound_nodes") ? join(inputs, " ") : previous;
        previous = paths[nameOfLayer(layer)] = own;
        noteNumbers(layer, own, listing);
    }
}

}  // namespace

void noteKerasConfig(const std::function<std::string()>& read, Listing& listing) {
    try {
        if (const std::string json = read(); !json.empty()) noteNumbers(parseJsonObject(json), "", listing);
    } catch (const Error& error) {
        // Python writes Infinity into JSON, and the weights are sound without the config.
        listing.notes.push_back(fmt::format("its config is not read: {}", error.what()));
    }
}

}  // namespace layoutscope
