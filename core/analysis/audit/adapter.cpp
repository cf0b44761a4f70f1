// PEFT keeps an adapter's tensors under "base_model.model.", and then the name of the layer that they change.

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/combined_rows.h"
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
        for (const char* start : {".lora_", ".ia3_l", ".hada_", ".token_adapter.trainable_", ".trainable_tokens_"}) {
            const std::size_t part = name.find(start);
            if (part == std::string::npos) continue;
            // Older versions keep the adapter's own name after the part's.
            std::string role = name.substr(part + 1);
            if (const std::size_t own = role.find(".default"); own != std::string::npos) role.erase(own, 8);
            m_layers[name.substr(0, part)][role] = entry;
            return;
        }
        if (const std::size_t inner = name.find(".token_adapter."); inner != std::string::npos) name.erase(inner, 14);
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
            const TensorEntry* found = targetOf(layer + ".weight");
            if (found == nullptr || found->shape.size() < 2) continue;
            const TensorEntry weight = *found;
            const std::string type = m_config.text({"peft_type"}).value_or("LORA");
            if (type == "LORA") mergeLora(layer, weight, parts);
            if (type == "LOHA") mergeLoha(layer, weight, parts);
            if (type == "IA3") mergeIa3(layer, weight, parts);
            mergeTokens(layer, weight, parts);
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
        double alpha = m_config.number({"lora_alpha", "alpha"}).value_or(8);
        for (const auto& [pattern, value] : m_config.group("alpha_pattern")) {
            if (schemes::matchesStart(fmt::format(R"((.*\.)?({})$)", pattern), layer))
                alpha = parseReal(value).value_or(alpha);
        }
        return alpha / (m_config.text({"use_rslora"}) == "true" ? std::sqrt(rank) : static_cast<double>(rank));
    }

    /// GPT-2's layers have their inputs first.
    [[nodiscard]] bool hasInputsFirst(const TensorEntry& weight, std::size_t axis, std::int64_t extent) const {
        return weight.shape[0] == weight.shape[1] ? m_config.text({"fan_in_fan_out"}) == "true"
                                                  : weight.shape[axis] != extent;
    }

    /// LoHa's change is the product, element by element, of two of LoRA's.
    void mergeLoha(const std::string& layer, const TensorEntry& weight, const Parts& parts) {
        Checkpoint::Operands operands;
        for (const std::string symbol : {"w1_a", "w1_b", "w2_a", "w2_b"}) {
            const auto part = parts.find("hada_" + symbol);
            if (part == parts.end() || part->second.shape.size() != 2 || parts.contains("hada_t1")) return;
            operands[symbol] = part->second;
        }
        merge(weight.name,
              fmt::format("x + {} * (w1_a @ w1_b) * (w2_a @ w2_b)", strengthOf(layer, operands["w1_b"].shape[0])),
              operands);
    }

    /// IA3 scales a layer's outputs by a column of factors, or its inputs by a row.
    void mergeIa3(const std::string& layer, const TensorEntry& weight, const Parts& parts) {
        if (!parts.contains("ia3_l") || parts.at("ia3_l").shape.size() < 2) return;
        const TensorEntry& factors = parts.at("ia3_l");
        const std::size_t axis = factors.shape[0] == 1 ? 1 : 0;
        merge(
            weight.name,
            fmt::format("x * along({}, factors)", hasInputsFirst(weight, axis, factors.shape[axis]) ? 1 - axis : axis),
            {{"factors", factors}});
        if (const TensorEntry* bias = axis == 0 ? targetOf(layer + ".bias") : nullptr)
            merge(std::string(bias->name), "x * factors", {{"factors", factors}});
    }

    /// Trained tokens replace their rows of the table. The config lists them, for all tables or by a name's end.
    void mergeTokens(const std::string& layer, const TensorEntry& table, const Parts& parts) {
        const auto trained =
            std::ranges::find_if(parts, [](const auto& part) { return part.first.ends_with("tokens_delta"); });
        ModelConfig::Keys keys{"token_indices", "trainable_token_indices"};
        for (const auto& [ending, list] : m_config.group(keys[1])) {
            if (layer.ends_with(ending)) keys.push_back(keys[1] + "." + ending);
        }
        const std::vector<float> tokens = m_config.numbers(keys);
        const auto isRow = [&](float token) { return token >= 0 && token < static_cast<float>(table.shape[0]); };
        if (trained == parts.end() || tokens.empty() || table.shape.size() != 2 || table.shape[1] == 0 ||
            trained->second.shape != Shape{std::ssize(tokens), table.shape[1]} || !std::ranges::all_of(tokens, isRow))
            return;
        RowSums rows;
        for (std::int64_t row = 0; row < table.shape[0]; ++row) rows.push_back({{row}});
        for (std::int64_t i = 0; i < std::ssize(tokens); ++i)
            rows[static_cast<std::size_t>(tokens[i])] = {{.row = i, .source = 1}};
        m_base.usedUp.insert(trained->second.name);
        m_base.compute(table.name, Computation::Kind::Merged, Formula("rows"),
                       {{"rows", combinedRows({*m_base.find(table.name), trained->second}, rows, table.shape)}},
                       {trained->second.name});
    }

    void mergeLora(const std::string& layer, const TensorEntry& weight, const Parts& parts) {
        const bool embeds = parts.contains("lora_embedding_A");
        const auto a = parts.find(embeds ? "lora_embedding_A" : "lora_A.weight");
        const auto b = parts.find(embeds ? "lora_embedding_B" : "lora_B.weight");
        if (a == parts.end() || b == parts.end() || a->second.shape.empty() || b->second.shape.empty() ||
            a->second.shape[0] == 0)
            return;
        const bool inputsFirst = embeds || hasInputsFirst(weight, 0, b->second.shape[0]);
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
        merge(weight.name, formula, operands);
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
