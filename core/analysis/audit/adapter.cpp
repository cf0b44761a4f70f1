// PEFT keeps a LoRA adapter's tensors under "base_model.model.", and then the name of the layer that they change.

#include <cmath>

#include "core/analysis/audit/computations.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/open.h"
#include "core/io/schemes/config.h"

namespace layoutscope::auditing {
namespace {

namespace fs = std::filesystem;

/// Empty if there are none.
fs::path adapterWeightsIn(const fs::path& folder) {
    for (const char* name : {"adapter_model.safetensors", "adapter_model.bin"}) {
        if (std::error_code unreadable; fs::is_regular_file(folder / name, unreadable)) return folder / name;
    }
    return {};
}

class AdapterMerge {
public:
    AdapterMerge(Checkpoint& base, const ModelConfig& config) : m_base(base), m_config(config) {}

    void take(const TensorEntry& entry) {
        constexpr std::string_view kWrapper = "base_model.model.";
        std::string name = entry.name.starts_with(kWrapper) ? entry.name.substr(kWrapper.size()) : entry.name;
        if (const std::size_t part = name.find(".lora_"); part != std::string::npos) {
            // Older versions keep the adapter's own name after the part's.
            std::string role = name.substr(part + 1);
            if (const std::size_t own = role.find(".default"); own != std::string::npos) role.erase(own, 8);
            m_layers[name.substr(0, part)][role] = entry;
            return;
        }
        if (const std::size_t inner = name.find(".base_layer."); inner != std::string::npos) name.erase(inner, 11);
        // Layers that were trained whole replace the model's.
        const TensorEntry* target = targetOf(name);
        if (target == nullptr) {
            TensorEntry added = entry;
            added.name = name;
            return m_base.add(added);
        }
        merge(std::string(target->name), "trained", {{"trained", entry}}, Piece{&entry}.shape());
    }

    void finish() {
        for (const auto& [layer, parts] : m_layers) {
            for (const auto& [role, entry] : parts) m_base.add(entry);
            if (m_config.text({"peft_type"}).value_or("LORA") == "LORA") mergeLayer(layer, parts);
        }
    }

private:
    using Parts = std::map<std::string, TensorEntry>;

    /// The adapter may have been trained on the model with a head, or without the one that its file has.
    [[nodiscard]] const TensorEntry* targetOf(const std::string& name) const {
        for (const std::string& each :
             {name, name.substr(name.find('.') + 1), "model." + name, "transformer." + name}) {
            if (const TensorEntry* entry = m_base.find(each)) return entry;
        }
        return nullptr;
    }

    void merge(const std::string& name, const std::string& formula, const Checkpoint::Operands& operands,
               const std::optional<Shape>& shape = {}) {
        std::vector<std::string> inputs;
        for (const auto& [symbol, entry] : operands) {
            if (entry.name == name) continue;
            m_base.add(entry);
            m_base.usedUp.insert(inputs.emplace_back(entry.name));
        }
        m_base.compute(name, Computation::Kind::Merged, Formula(formula), operands, inputs, shape);
    }

    [[nodiscard]] double strengthOf(const std::string& layer, std::int64_t rank) const {
        double alpha = m_config.number({"lora_alpha"}).value_or(8);
        for (const auto& [pattern, value] : m_config.group("alpha_pattern")) {
            if (schemes::matchesStart(fmt::format(R"((.*\.)?({})$)", pattern), layer))
                alpha = parseReal(value).value_or(alpha);
        }
        return alpha / (m_config.text({"use_rslora"}) == "true" ? std::sqrt(rank) : static_cast<double>(rank));
    }

    void mergeLayer(const std::string& layer, const Parts& parts) {
        const bool embeds = parts.contains("lora_embedding_A");
        const auto a = parts.find(embeds ? "lora_embedding_A" : "lora_A.weight");
        const auto b = parts.find(embeds ? "lora_embedding_B" : "lora_B.weight");
        const TensorEntry* target = targetOf(layer + ".weight");
        if (target == nullptr || a == parts.end() || b == parts.end() || a->second.shape.empty() ||
            b->second.shape.empty() || target->shape.size() < 2 || a->second.shape[0] == 0)
            return;
        const std::string name = target->name;
        const bool square = target->shape[0] == target->shape[1];
        const bool inputsFirst =
            embeds || (square ? m_config.text({"fan_in_fan_out"}) == "true" : target->shape[0] != b->second.shape[0]);
        const double strength = strengthOf(layer, a->second.shape[0]);
        std::string formula =
            fmt::format("x + {} * ({})", strength, inputsFirst ? "transpose(a) @ transpose(b)" : "b @ a");
        Checkpoint::Operands operands{{"a", a->second}, {"b", b->second}};
        // DoRA then gives each output a length of its own.
        for (const char* role : {"lora_magnitude_vector", "lora_magnitude_vector.weight"}) {
            if (!parts.contains(role)) continue;
            operands["length"] = parts.at(role);
            formula = inputsFirst ? fmt::format("({0}) * along(1, length / norm(transpose({0})))", formula)
                                  : fmt::format("({0}) * (length / norm({0}))", formula);
        }
        merge(name, formula, operands);
        const TensorEntry* bias = targetOf(layer + ".bias");
        if (bias != nullptr && parts.contains("lora_B.bias"))
            merge(std::string(bias->name), fmt::format("x + {} * b", strength), {{"b", parts.at("lora_B.bias")}});
    }

    Checkpoint& m_base;
    const ModelConfig& m_config;
    std::map<std::string, Parts> m_layers;
};

}  // namespace

bool holdsAdapter(const fs::path& folder) {
    return !adapterWeightsIn(folder).empty();
}

void mergeAdapter(Checkpoint& base, const fs::path& folder, const std::function<bool(const std::string&)>& isLeftOut) {
    if (!holdsAdapter(folder)) fail("{} is no folder with an adapter_model.safetensors or .bin", folder.string());
    const ModelConfig config(folder / "adapter_config.json");
    const Listing adapter = openListing(adapterWeightsIn(folder));
    base.addFile(config.file());
    base.addFile(adapter.path);
    AdapterMerge merge(base, config);
    for (const TensorEntry& entry : adapter.tensors) {
        if (!isLeftOut(entry.name)) merge.take(entry);
    }
    merge.finish();
}

}  // namespace layoutscope::auditing
