#include "core/analysis/audit/adapter_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/audit/siblings.h"
#include "core/base/text.h"
#include "core/io/reader.h"
#include "core/io/schemes/config.h"

namespace layoutscope::auditing {
namespace {

namespace fs = std::filesystem;

/// Empty unless the checkpoint is an adapter's own weights, with their config beside them or, in GGUF, their alpha.
std::optional<ModelConfig> configOfAdapter(const Listing& listing) {
    if (const auto alpha = listing.textMetadata.find("adapter.lora.alpha"); alpha != listing.textMetadata.end())
        return ModelConfig(std::map<std::string, std::string>{{"lora_alpha", alpha->second}});
    const fs::path folder = listing.format == "folder" ? listing.path : listing.path.parent_path();
    std::error_code unreadable;
    const bool isAdapter = listing.format == "folder" || listing.path.stem() == "adapter_model";
    return isAdapter && fs::is_regular_file(folder / "adapter_config.json", unreadable)
               ? std::optional(ModelConfig(folder / "adapter_config.json"))
               : std::nullopt;
}

/// PEFT takes a list of endings, or one pattern for the whole name.
bool namesModule(const std::string& modules, const std::string& layer) {
    if (!modules.starts_with('[')) return modules == "all-linear" || schemes::matchesStart("(" + modules + ")$", layer);
    return std::ranges::any_of(split(modules, '"'), [&](std::string_view ending) {
        return layer == ending || layer.ends_with(fmt::format(".{}", ending));
    });
}

/// The key under which a config leaves a layer's tensor unused; empty if it does not.
std::string keyPassingOver(const ModelConfig& config, const std::string& layer, std::string_view part) {
    const std::optional<std::string> targets = config.text({"target_modules"});
    const std::optional<std::string> excluded = config.text({"exclude_modules"});
    if (targets && !config.firstKey({"target_parameters"}) && !namesModule(*targets, layer)) return "target_modules";
    if (excluded && namesModule(*excluded, layer)) return "exclude_modules";
    std::vector<float> blocks = config.numbers({"layers_to_transform"});
    if (const std::optional<double> one = config.number({"layers_to_transform"})) blocks = {static_cast<float>(*one)};
    const Numbers numbers = numbersOf(layer);
    if (!blocks.empty() && (numbers.empty() || std::ranges::count(blocks, static_cast<float>(numbers[0])) == 0))
        return "layers_to_transform";
    return part.starts_with(".lora_magnitude") && config.text({"use_dora"}) != "true" ? "use_dora" : "";
}

/// Where the Hugging Face libraries keep what they have downloaded of a model's main branch. Empty if they have none.
fs::path cachedFolderOf(const std::string& model) {
    for (const auto& [variable, below] : {std::pair("HF_HUB_CACHE", ""),
                                          {"HF_HOME", "hub"},
                                          {"XDG_CACHE_HOME", "huggingface/hub"},
                                          {"HOME", ".cache/huggingface/hub"}}) {
        const char* root = std::getenv(variable);
        if (root == nullptr) continue;
        const fs::path folder = fs::path(root) / below / fmt::format("models--{}", fmt::join(split(model, '/'), "--"));
        std::error_code unreadable;
        return fs::is_regular_file(folder / "refs/main", unreadable)
                   ? folder / "snapshots" / SourceFile::open(folder / "refs/main").bytes
                   : fs::path();
    }
    return {};
}

}  // namespace

std::shared_ptr<const Listing> withHeadsOfBaseModel(const std::shared_ptr<const Listing>& listing,
                                                    const Listing& partner) {
    const std::optional<ModelConfig> adapter = isGgufAdapter(*listing) ? configOfAdapter(partner) : std::nullopt;
    if (!adapter || adapter->file().empty()) return listing;
    const std::string base = adapter->text({"base_model_name_or_path"}).value_or("");
    for (const fs::path& folder : {fs::absolute(adapter->file()).parent_path(), fs::path(base), cachedFolderOf(base)}) {
        std::error_code unreadable;
        if (folder.empty() || !fs::is_regular_file(folder / "config.json", unreadable)) continue;
        const ModelConfig config(folder / "config.json");
        auto completed = std::make_shared<Listing>(*listing);
        completed->files.push_back(config.file());
        const std::string architecture = architectureOf(*listing);
        const Convention convention = ggufConvention().forArchitecture(architecture);
        for (const auto& [key, setting] : convention.settings) {
            const std::optional<std::int64_t> count = parseInteger(config.text(setting.configKeys).value_or(""));
            if (count && key.starts_with("attention.head_count"))
                completed->metadata.emplace(fmt::format("{}.{}", architecture, key), *count);
        }
        return completed;
    }
    return listing;
}

double settingOf(const ModelConfig& config, const std::string& layer, const std::string& group, double usual) {
    for (const auto& [pattern, value] : config.group(group)) {
        if (schemes::matchesStart(fmt::format(R"((.*\.)?({})$)", pattern), layer))
            usual = parseReal(value).value_or(usual);
    }
    return usual;
}

double strengthOf(const ModelConfig& config, const std::string& layer, double rank) {
    const double alpha = settingOf(config, layer, "alpha_pattern", config.number({"lora_alpha", "alpha"}).value_or(8));
    return alpha / (config.text({"use_rslora"}) == "true" ? std::sqrt(rank) : rank);
}

void keepAdapterStrength(Checkpoint& source, const Checkpoint& target, LayoutCache& cache) {
    const std::optional<ModelConfig> before = configOfAdapter(*source.listing());
    const std::optional<ModelConfig> after = before ? configOfAdapter(*target.listing()) : std::nullopt;
    if (!after) return;
    ShownValues shown(target, cache);
    for (const TensorEntry& down : std::vector(source.listing()->tensors)) {
        const std::string part = down.name.find(".lora_A.") != std::string::npos ? ".lora_A" : ".lora_embedding_A";
        const std::size_t at = down.name.find(part);
        if (at == std::string::npos || down.shape.empty() || down.shape[0] == 0) continue;
        const std::string layer = down.name.substr(0, at);
        const auto rank = static_cast<double>(down.shape[0]);
        const double ratio = strengthOf(*before, layer, rank) / strengthOf(*after, layer, rank);
        const std::string up = std::string(down.name).replace(at + part.size() - 1, 1, "B");
        if (ratio == 1 || source.find(up) == nullptr) continue;
        const Formula formula("x * ratio");
        // One matrix takes it all, or each its root, as in PEFT's add_weighted_adapter().
        const double ofDown = std::ranges::max({1.0, ratio, std::sqrt(ratio)}, {}, [&](double factor) {
            const double likeness =
                shown.likenessTo(formula, {{"x", down}, {"ratio", entryOf({static_cast<float>(factor)})}});
            return std::max(likeness, kSurelyShown);
        });
        for (const auto& [name, factor] :
             {std::pair(down.name, ofDown), {up, ratio / ofDown}, {scopeOf(up) + "bias", ratio / ofDown}}) {
            if (factor != 1 && std::isfinite(factor) && source.find(name) != nullptr)
                source.compute(name, Computation::Kind::Strength, Formula(fmt::format("x * {:.7g}", factor)), {}, {});
        }
    }
}

std::vector<CheckedSetting> checkAdapterTargets(const Listing& reference, const Listing& other) {
    constexpr std::string_view kWrapper = "base_model.model.";
    const std::optional<ModelConfig> before = configOfAdapter(reference);
    const std::optional<ModelConfig> after = before ? configOfAdapter(other) : std::nullopt;
    if (!after) return {};
    std::set<std::string> keys;
    for (const TensorEntry& entry : other.tensors) {
        const std::size_t wrapper = entry.name.find(kWrapper);
        const std::string name = entry.name.substr(wrapper == std::string::npos ? 0 : wrapper + kWrapper.size());
        const std::size_t part = name.find(".lora_");
        if (part != std::string::npos && keyPassingOver(*before, name.substr(0, part), name.substr(part)).empty())
            keys.insert(keyPassingOver(*after, name.substr(0, part), name.substr(part)));
    }
    keys.erase("");
    std::vector<CheckedSetting> checked;
    checked.reserve(keys.size());
    for (const std::string& key : keys)
        checked.push_back({{key, before->text({key}).value_or("null")}, {key, after->text({key}).value_or("null")}});
    return checked;
}

}  // namespace layoutscope::auditing
