// PEFT keeps an adapter's tensors under "base_model.model.", and then the name of the layer that they change.

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/adapter_config.h"
#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/live_adapter.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/rotations.h"
#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/names.h"
#include "core/io/open.h"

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

struct Stepping {
    std::int64_t first = 0;
    std::int64_t count = 0;
    std::int64_t step = 1;
};

/// Some rows and columns of a stored matrix, under its name. Empty if it has too few.
std::optional<TensorEntry> submatrixOf(TensorEntry matrix, Stepping rows, Stepping columns) {
    const auto fits = [&](Stepping each, std::size_t axis) {
        return each.count > 0 && each.first + (each.count - 1) * each.step < matrix.shape[axis];
    };
    if (matrix.shape.size() != 2 || !fits(rows, 0) || !fits(columns, 1) || !matrix.load || !matrix.dtype ||
        bitsOf(*matrix.dtype) < 8)
        return std::nullopt;
    matrix.shape = {rows.count, columns.count};
    matrix.load = [=, load = matrix.load] {
        StoredArray array = load();
        const std::vector<std::int64_t> strides =
            array.strideElems.empty() ? denseStrides(array.shape) : array.strideElems;
        array.offsetBytes += bytesFor(array.dtype, rows.first * strides[0] + columns.first * strides[1]);
        array.strideElems = {rows.step * strides[0], columns.step * strides[1]};
        array.shape = {rows.count, columns.count};
        return array;
    };
    return matrix;
}

class AdapterMerge {
public:
    AdapterMerge(Checkpoint& base, const Checkpoint& target, const ModelConfig& config)
        : m_base(base), m_config(config), m_live(target) {}

    void take(const TensorEntry& entry) {
        constexpr std::string_view kWrapper = "base_model.model.";
        std::string name = entry.name.starts_with(kWrapper) ? entry.name.substr(kWrapper.size()) : entry.name;
        // All of VeRA's layers share these.
        if (name.starts_with("base_model.vera_")) return m_base.add(entry);
        for (const char* start : {".lora_", ".ia3_l", ".hada_", ".lokr_", ".oft_", ".vera_",
                                  ".token_adapter.trainable_", ".trainable_tokens_"}) {
            const std::size_t part = name.find(start);
            if (part == std::string::npos) continue;
            // Older versions keep the adapter's own name after the part's.
            std::string role = name.substr(part + 1);
            if (const std::size_t own = role.find(".default"); own != std::string::npos) role.erase(own, 8);
            m_layers[name.substr(0, part)][role] = entry;
            return;
        }
        // Beside a layer that was trained whole, this is its state before.
        if (name.find(".original_module.") != std::string::npos) return;
        for (const std::string_view wrapper :
             {".token_adapter.", ".base_layer.", ".modules_to_save.default.", ".modules_to_save."}) {
            if (const std::size_t inner = name.find(wrapper); inner != std::string::npos)
                name.erase(inner, wrapper.size() - 1);
        }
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
            const std::string type = m_config.text({"peft_type"}).value_or("LORA");
            if (found == nullptr && type == "LORA") mergeExperts(layer, parts);
            if (found == nullptr || found->shape.size() < 2) continue;
            const TensorEntry weight = *found;
            if (type == "LORA") mergeLora(layer, weight, parts);
            if (type == "ADALORA") mergeAdalora(weight, parts);
            if (type == "LOHA") mergeLoha(layer, weight, parts);
            if (type == "LOKR") mergeLokr(layer, weight, parts);
            if (type == "OFT") mergeOft(weight, parts);
            if (type == "VERA") mergeVera(weight, parts);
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
        // Transformers 5 nests the parts of a multimodal model otherwise than its files do.
        const std::string ending =
            "." + name.substr(scopeOf(layerOf(blockOf(name).empty() ? name : blockOf(name))).size());
        const auto suits = [&](const TensorEntry& each) {
            return each.name.ends_with(ending) && namesTower(each.name) == namesTower(name);
        };
        const std::vector<TensorEntry>& tensors = m_base.listing()->tensors;
        const bool isMultimodal =
            namesTower(name) || name.find("language_model") != std::string::npos || namesHead(name);
        if (isMultimodal && std::ranges::count_if(tensors, suits) == 1) return &*std::ranges::find_if(tensors, suits);
        // Mixtral's files keep an older name for its experts than its code has.
        const std::size_t unit = name.find(".mlp.");
        return unit == std::string::npos ? nullptr : targetOf(std::string(name).replace(unit, 4, ".block_sparse_moe"));
    }

    void merge(const std::string& name, const std::string& formula, const Checkpoint::Operands& operands,
               const std::optional<Shape>& shape = {}) {
        std::vector<std::string> inputs;
        for (const auto& [symbol, entry] : operands) {
            if (entry.name == name || entry.name.empty()) continue;
            m_base.add(entry);
            m_base.usedUp.insert(inputs.emplace_back(entry.name));
        }
        m_base.compute(name, Computation::Kind::Merged, Formula(formula), operands, inputs, shape);
    }

    /// GPT-2's layers have their inputs first.
    [[nodiscard]] bool hasInputsFirst(const TensorEntry& weight, std::size_t axis, std::int64_t extent) const {
        return weight.shape[0] == weight.shape[1] ? m_config.text({"fan_in_fan_out"}) == "true"
                                                  : weight.shape[axis] != extent;
    }

    /// The formula for the first or second factor of LoHa or LoKr, whose operands it adds. A factor is stored whole, as
    /// two matrices, or in Tucker's form with a core between those. Empty if a part is missing.
    static std::string factorOf(const Parts& parts, const std::string& family, int number,
                                Checkpoint::Operands& operands) {
        const auto takes = [&](const std::string& symbol) {
            const auto part = parts.find(family + symbol);
            return part != parts.end() && part->second.shape.size() >= 2 && elementCount(part->second.shape) > 0 &&
                   operands.emplace(symbol, part->second).second;
        };
        std::string whole = fmt::format("w{}", number);
        const std::string core = fmt::format("t{}", number);
        if (takes(whole)) return whole;
        if (!takes(whole + "_a") || !takes(whole + "_b")) return "";
        if (!takes(core)) return fmt::format("({0}_a @ {0}_b)", whole);
        constexpr std::int64_t kMostTaps = 1024;
        const Shape& shape = operands.at(core).shape;
        const std::int64_t taps = elementCount(shape) / shape[0] / shape[1];
        if (taps > kMostTaps) return "";
        std::vector<float> identity(taps * taps);
        for (std::int64_t tap = 0; tap < taps; ++tap) identity[tap * (taps + 1)] = 1;
        operands["identity"] = entryOf(identity, {taps, taps});
        return fmt::format("(transpose({0}_a) @ ({1} @ kron({0}_b, identity)))", whole, core);
    }

    /// LoHa's change is the product of its factors, element by element.
    void mergeLoha(const std::string& layer, const TensorEntry& weight, const Parts& parts) {
        Checkpoint::Operands operands;
        const std::string first = factorOf(parts, "hada_", 1, operands);
        const std::string second = factorOf(parts, "hada_", 2, operands);
        if (first.empty() || second.empty() || !operands.contains("w1_b")) return;
        const auto rank = static_cast<double>(operands["w1_b"].shape[0]);
        merge(weight.name, fmt::format("x + {} * {} * {}", strengthOf(m_config, layer, rank), first, second), operands);
    }

    /// LoKr's is their Kronecker product. Whole factors do not show the rank.
    void mergeLokr(const std::string& layer, const TensorEntry& weight, const Parts& parts) {
        Checkpoint::Operands operands;
        const std::string first = factorOf(parts, "lokr_", 1, operands);
        const std::string second = factorOf(parts, "lokr_", 2, operands);
        const double rank = settingOf(m_config, layer, "rank_pattern", m_config.number({"r"}).value_or(8));
        if (first.empty() || second.empty() || rank < 1) return;
        merge(weight.name, fmt::format("x + {} * kron({}, {})", strengthOf(m_config, layer, rank), first, second),
              operands);
    }

    /// OFT rotates a layer's inputs, or an embedding's outputs, a block at a time.
    void mergeOft(const TensorEntry& weight, const Parts& parts) {
        const bool embeds = parts.contains("oft_embedding_R.weight");
        const auto stored = parts.find(embeds ? "oft_embedding_R.weight" : "oft_R.weight");
        if (const auto rotations =
                stored != parts.end() ? rotationsOf(stored->second, m_config, !embeds) : std::nullopt)
            merge(weight.name, "blocks(x, rotations)", {{"rotations", *rotations}});
    }

    /// VeRA trains only the lengths of the rows of two random matrices, of which a layer takes as much as it needs.
    void mergeVera(const TensorEntry& weight, const Parts& parts) {
        const TensorEntry* down = m_base.find("base_model.vera_A");
        const TensorEntry* up = m_base.find("base_model.vera_B");
        if (down == nullptr || up == nullptr || !parts.contains("vera_lambda_b") || !parts.contains("vera_lambda_d"))
            return;
        const std::int64_t outputs = elementCount(parts.at("vera_lambda_b").shape);
        const std::int64_t rank = elementCount(parts.at("vera_lambda_d").shape);
        const bool inputsFirst = hasInputsFirst(weight, 0, outputs);
        const std::optional<TensorEntry> a = submatrixOf(*down, {0, rank}, {0, weight.shape[inputsFirst ? 0 : 1]});
        const std::optional<TensorEntry> b = submatrixOf(*up, {0, outputs}, {0, rank});
        if (!a || !b) return;
        merge(weight.name,
              inputsFirst ? "x + transpose(a * lambda_d) @ transpose(b * lambda_b)"
                          : "x + (b * lambda_b) @ (a * lambda_d)",
              {{"a", *a}, {"b", *b}, {"lambda_b", parts.at("vera_lambda_b")}, {"lambda_d", parts.at("vera_lambda_d")}});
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

    /// AdaLoRA weighs each rank, and drops some as it trains, perhaps all. It still divides by the first number of
    /// them.
    void mergeAdalora(const TensorEntry& weight, const Parts& parts) {
        Checkpoint::Operands operands;
        for (const auto& [symbol, role] : {std::pair("a", "lora_A"), {"b", "lora_B"}, {"e", "lora_E"}}) {
            if (!parts.contains(role) || parts.at(role).shape.size() != 2) return;
            operands[symbol] = parts.at(role);
        }
        if (operands["e"].shape[0] == 0) {
            for (const auto& [symbol, entry] : operands) m_base.usedUp.insert(entry.name);
            return;
        }
        const double strength =
            m_config.number({"lora_alpha"}).value_or(8) / (m_config.number({"init_r"}).value_or(12) + 1e-5);
        const bool inputsFirst = hasInputsFirst(weight, 0, operands["b"].shape[0]);
        merge(weight.name,
              fmt::format("x + {} * ({})", strength, inputsFirst ? "transpose(a * e) @ transpose(b)" : "b @ (a * e)"),
              operands);
    }

    /// The model's code stacks its experts, with each gate above its `up_proj`, and a file holds them one by one. A has
    /// the rows of one expert after another, and B their columns by turns.
    void mergeExperts(std::string layer, const Parts& parts) {
        if (layer.ends_with(".base_layer")) layer = layerOf(layer);
        const auto weightOf = [&](std::int64_t expert, std::size_t projection) -> const TensorEntry* {
            constexpr std::array<std::array<const char*, 2>, 3> kNames{
                {{"gate_proj", "w1"}, {"up_proj", "w3"}, {"down_proj", "w2"}}};
            for (const char* name : kNames.at(projection)) {
                const TensorEntry* found = targetOf(fmt::format("{}.{}.{}.weight", layer, expert, name));
                if (found != nullptr && found->shape.size() == 2) return found;
            }
            return nullptr;
        };
        std::int64_t experts = 0;
        while (weightOf(experts, 0) != nullptr && weightOf(experts, 1) != nullptr && weightOf(experts, 2) != nullptr)
            ++experts;
        if (experts == 0 || !parts.contains("lora_A.weight") || !parts.contains("lora_B.weight")) return;
        const TensorEntry& a = parts.at("lora_A.weight");
        const TensorEntry& b = parts.at("lora_B.weight");
        if (a.shape.size() != 2 || b.shape.size() != 2) return;
        const bool isDown = weightOf(0, 2)->shape == Shape{b.shape[0], a.shape[1]};
        const std::int64_t outputs = isDown ? b.shape[0] : b.shape[0] / 2;
        const std::int64_t rank = a.shape[0] / experts;
        const double strength =
            strengthOf(m_config, layer + (isDown ? ".down_proj" : ".gate_up_proj"), static_cast<double>(rank));
        for (std::int64_t expert = 0; expert < experts; ++expert) {
            for (std::size_t projection = isDown ? 2 : 0; projection < (isDown ? 3 : 2); ++projection) {
                const auto ownA = submatrixOf(a, {expert * rank, rank}, {0, a.shape[1]});
                const auto ownB = submatrixOf(b, {projection == 1 ? outputs : 0, outputs}, {expert, rank, experts});
                const TensorEntry* weight = weightOf(expert, projection);
                if (!ownA || !ownB || weight->shape != Shape{outputs, a.shape[1]}) return;
                merge(std::string(weight->name), fmt::format("x + {} * (b @ a)", strength),
                      {{"a", *ownA}, {"b", *ownB}});
            }
        }
    }

    void mergeLora(const std::string& layer, const TensorEntry& weight, const Parts& parts) {
        const bool embeds = parts.contains("lora_embedding_A");
        const auto a = parts.find(embeds ? "lora_embedding_A" : "lora_A.weight");
        const auto b = parts.find(embeds ? "lora_embedding_B" : "lora_B.weight");
        if (a == parts.end() || b == parts.end() || a->second.shape.empty() || b->second.shape.empty() ||
            a->second.shape[0] == 0)
            return;
        const bool inputsFirst = embeds || hasInputsFirst(weight, 0, b->second.shape[0]);
        const double strength = strengthOf(m_config, layer, static_cast<double>(a->second.shape[0]));
        if (parts.size() == 2 && m_live.keepApart(m_base, a->second, b->second, strength)) return;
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
    LiveAdapter m_live;
    std::map<std::string, Parts> m_layers;
};

/// A LoRA on a language model's embedding leaves a tied head as it was, so the merged model needs a head of its own.
void keepTiedHead(Checkpoint& base, const Listing& adapter, const ModelConfig& config) {
    const std::vector<TensorEntry>& tensors = base.listing()->tensors;
    const auto isOfEmbedding = [](const TensorEntry& entry) {
        return entry.name.ends_with("embed_tokens.lora_embedding_A");
    };
    const auto table = std::ranges::find_if(tensors, namesEmbedding, &TensorEntry::name);
    if (table == tensors.end() || std::ranges::none_of(adapter.tensors, isOfEmbedding) ||
        std::ranges::any_of(tensors, namesHead, &TensorEntry::name) || config.text({"ensure_weight_tying"}) == "true" ||
        !ModelConfig::of(*base.listing()).text({"architectures"}).value_or("").ends_with("ForCausalLM\"]"))
        return;
    TensorEntry head = *table;
    head.name = "lm_head.weight";
    base.add(head);
}

}  // namespace

bool holdsAdapter(const fs::path& folder) {
    return !adapterWeightsIn(folder).empty();
}

void mergeAdapter(Checkpoint& base, const Checkpoint& target, const fs::path& folder,
                  const std::function<bool(const std::string&)>& isLeftOut) {
    if (!holdsAdapter(folder)) fail("{} is no folder with an adapter_model.safetensors or .bin", folder.string());
    const ModelConfig config(folder / "adapter_config.json");
    // PEFT takes such an adapter's first state out of the base whenever it loads the two.
    const std::string start = config.text({"init_lora_weights"}).value_or("");
    if (start.starts_with("pissa") || start == "olora" || start == "corda" || start == "loftq")
        fail(
            "{}: init_lora_weights is {}, so PEFT changes the base model as it loads this adapter. Save the adapter "
            "with path_initial_model_for_weight_conversion, or give the changed base and set that key to true",
            config.file().string(), excerpt(start));
    const Listing adapter = openListing(adapterWeightsIn(folder));
    base.addFile(config.file());
    base.addFile(adapter.path);
    keepTiedHead(base, adapter, config);
    AdapterMerge merge(base, target, config);
    for (const TensorEntry& entry : adapter.tensors) {
        if (!isLeftOut(entry.name)) merge.take(entry);
    }
    merge.finish();
}

}  // namespace layoutscope::auditing
