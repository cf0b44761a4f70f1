#include "core/analysis/audit/stated_quantisation.h"

#include <algorithm>
#include <ranges>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/siblings.h"
#include "core/base/fail.h"
#include "core/base/glob.h"
#include "core/base/json.h"
#include "core/base/text.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

/// Whether a model's folder holds codes and says so nowhere. Its class then loads them as if they were the weights.
bool hidesItsQuantisation(const Listing& weights, const ModelConfig& config) {
    const std::optional<std::filesystem::path> folder = modelFolderOf(weights);
    const auto saysSo = [](const std::string& name) {
        return matchesGlob("*quant*", name) || name.starts_with("compression");
    };
    if (!folder || weights.format == "folder" || !hasQuantisedWeights(weights) ||
        std::ranges::any_of(config.values() | std::views::keys, saysSo))
        return false;
    std::error_code unreadable;
    return std::ranges::none_of(std::filesystem::directory_iterator(*folder / ".", unreadable),
                                [&](const auto& file) { return saysSo(file.path().filename().string()); });
}

/// The layers that a config leaves in float. Loaders differ in how they read it.
class SkipList {
public:
    explicit SkipList(const ModelConfig& config)
        : m_method(config.text({"quantization_config.quant_method"}).value_or("")),
          m_isOfRelease4(config.text({"transformers_version"}).value_or("").starts_with("4.")) {
        for (const char* key : {"llm_int8_skip_modules", "modules_to_not_convert", "ignore", "ignored_layers"}) {
            const std::string full = std::string("quantization_config.") + key;
            const std::string list = config.text({full}).value_or("");
            if (!list.starts_with('[')) continue;
            m_key = full;
            for (const nlohmann::json& item : parseJson(list)) {
                if (item.is_string()) m_items.push_back(item);
            }
        }
        const auto isEveryLayer = [&](const std::string& key) { return config.text({key}) == R"(["Linear"])"; };
        m_isComplete = schemes::isAmong(m_method, "bitsandbytes awq fp8") ||
                       (isCompressedTensors() && std::ranges::any_of(config.keysEndingIn({".targets"}), isEveryLayer));
    }

    [[nodiscard]] const std::string& key() const { return m_key; }
    [[nodiscard]] bool isCompressedTensors() const { return m_method == "compressed-tensors"; }

    /// Whether the loader that the config was written for leaves the layer in float.
    [[nodiscard]] bool skips(const std::string& layer) const {
        return std::ranges::any_of(m_items, [&](const std::string& item) {
            if (item == layer || item.starts_with("re:")) return item == layer || matches(item.substr(3), layer);
            const bool matchesEndings = !isCompressedTensors() && !(m_isOfRelease4 && m_method == "bitsandbytes");
            return (layer.starts_with(item + ".") && !isCompressedTensors()) ||
                   (matchesEndings && layer.ends_with("." + item));
        });
    }

    /// Whether every loader takes it for quantised. A class's name, or the name that a layer has in another release,
    /// may stand for it.
    [[nodiscard]] bool surelyLacks(const std::string& layer) const {
        const std::string ownPart = layer.substr(scopeOf(blockOf(layer + ".")).size());
        return m_isComplete && std::ranges::none_of(m_items, [&](const std::string& item) {
                   return item.empty() || isUpper(item[0]) || layer.find(item) != std::string::npos ||
                          item.ends_with("." + ownPart) ||
                          ownPart.starts_with(item.substr(scopeOf(blockOf(item + ".")).size()) + ".") ||
                          (item.find_first_of("*(|[:") != std::string::npos && mayMatch(item, layer));
               });
    }

private:
    [[nodiscard]] static bool matches(const std::string& pattern, const std::string& layer, bool ifUnknown = false) {
        try {
            return schemes::matchesStart(pattern, layer);
        } catch (const Error&) {
            return ifUnknown;
        }
    }
    [[nodiscard]] static bool mayMatch(const std::string& item, const std::string& layer) {
        return matchesGlob(item, layer) || matches(item.substr(item.starts_with("re:") ? 3 : 0), layer, true);
    }

    std::string m_method;
    bool m_isOfRelease4;
    bool m_isComplete = false;  ///< The loader quantises every dense layer that it does not list.
    std::string m_key = "quantization_config";
    std::vector<std::string> m_items;
};

CheckedSetting contradiction(CheckedSetting::Side held, CheckedSetting::Side stated) {
    return {.reference = std::move(held), .other = std::move(stated), .isWithinOther = true};
}

/// How the config contradicts the tensors, with the key that does. Empty if it does not.
std::optional<CheckedSetting> contradictionIn(const Listing& weights, const ModelConfig& config) {
    if (hidesItsQuantisation(weights, config))
        return contradiction({"model", "quantised"}, {"quantization_config", "missing"});
    if (config.group("quantization_config").empty() || weights.format == "folder") return std::nullopt;
    const SkipList list(config);
    std::set<Words> quantisedKins;
    for (const TensorEntry& entry : weights.tensors) {
        if (entry.quantised) quantisedKins.insert(kinOf(entry.name));
    }
    if (list.isCompressedTensors() && !quantisedKins.empty()) quantisedKins.insert(kinOf("lm_head.weight"));
    for (const TensorEntry& entry : weights.tensors) {
        const std::string layer = layerOf(entry.name);
        if (entry.quantised && list.skips(layer))
            return contradiction({entry.name, "quantised"}, {list.key(), "set to skip " + layer});
        // A file does not say which matrices are dense layers, but a quantised sibling does.
        if (!entry.quantised && entry.shape.size() == 2 && quantisedKins.contains(kinOf(entry.name)) &&
            list.surelyLacks(layer))
            return contradiction({entry.name, "in float"}, {list.key(), "not set to skip " + layer});
    }
    return std::nullopt;
}

}  // namespace

std::optional<CheckedSetting> checkStatedQuantisation(const Listing& reference, const ModelConfig& referenceConfig,
                                                      const Listing& other, const ModelConfig& otherConfig) {
    return contradictionIn(reference, referenceConfig) ? std::nullopt : contradictionIn(other, otherConfig);
}

}  // namespace layoutscope::auditing
