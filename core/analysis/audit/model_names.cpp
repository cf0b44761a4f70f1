#include "core/analysis/audit/model_names.h"

#include <algorithm>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/siblings.h"
#include "core/base/text.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

/// `endings` has spaces between them. Each is whole scopes.
bool endsInOneOf(const std::string& stored, std::string_view endings) {
    const std::string name = nameBeforeCompression(stored);
    return std::ranges::any_of(split(endings, ' '), [&](std::string_view ending) {
        const std::size_t begin = name.size() - ending.size();
        return name.ends_with(ending) && (begin == 0 || name[begin - 1] == '.' || name[begin - 1] == '/');
    });
}

}  // namespace

std::string nameBeforeCompression(const std::string& name) {
    constexpr std::string_view kSuffix = "_compressed";
    return name.ends_with(kSuffix) ? name.substr(0, name.size() - kSuffix.size()) : name;
}

bool namesParameterOfBlock(const std::string& name) {
    return !blockOf(name).empty() && name.find('/') == std::string::npos;
}

bool isOperand(const TensorEntry& entry) {
    return entry.use && entry.use->role == ConstantRole::Operand;
}

bool namesEmbedding(const std::string& name) {
    return endsInOneOf(name,
                       "embed_tokens.weight wte.weight word_embeddings.weight tok_embeddings.weight token_embd.weight "
                       "shared.weight embed_in.weight embeddings.weight embedding.weight");
}

bool namesHead(const std::string& name) {
    return name == "output.weight" ||
           endsInOneOf(name,
                       "lm_head.weight embed_out.weight proj_out.weight predictions.decoder.weight "
                       "lm_head.decoder.weight vocab_projector.weight");
}

bool namesVocabulary(const std::string& name) {
    return namesEmbedding(name) || namesHead(name) || name == "output.bias" ||
           endsInOneOf(name,
                       "lm_head.bias predictions.bias predictions.decoder.bias vocab_projector.bias final_logits_bias");
}

bool keepsInputsFirst(const Listing& listing) {
    return std::ranges::any_of(listing.tensors, [](const TensorEntry& entry) {
        return entry.name.ends_with("c_attn.weight") && entry.shape.size() == 2 && entry.shape[0] < entry.shape[1];
    });
}

Branch branchNamedBy(const std::string& name) {
    constexpr auto kNames = std::to_array<std::pair<Branch, std::string_view>>({
        {Branch::Query, "q q_proj attn_q q_lin wq to_q query query_dense/vars _query_dense/vars"},
        {Branch::Key, "k k_proj attn_k k_lin wk to_k key key_dense/vars _key_dense/vars"},
        {Branch::Value, "v v_proj attn_v v_lin wv to_v value value_dense/vars _value_dense/vars"},
        {Branch::Gate, "gate_proj ffn_gate wi_0 feed_forward.w1"},
        {Branch::Up, "up_proj ffn_up wi_1 feed_forward.w3"},
    });
    const std::string layer = layerOf(name);
    for (const auto& [branch, endings] : kNames) {
        if (endsInOneOf(layer, endings)) return branch;
    }
    return Branch::Unknown;
}

std::string blockOf(const std::string& name) {
    std::string block;
    for (std::size_t begin = 0, end = 0; (end = name.find('.', begin)) != std::string::npos; begin = end + 1) {
        if (!parseInteger(name.substr(begin, end - begin))) continue;
        block = name.substr(0, end);
        // A sequence around the whole model, as sentence-transformers has, may have blocks inside it.
        if (begin > 0) break;
    }
    return block;
}

Branch branchInGraphOf(const Piece& piece) {
    const std::optional<ConstantUse>& use = piece.entry->use;
    if (usesOf(use).empty() || piece.part) return Branch::Unknown;
    const Branch first = use->wiring->operators[use->order].branch;
    return isReadOnlyBy(use, [&](const Wiring::Operator& step) { return step.branch == first; }) ? first
                                                                                                 : Branch::Unknown;
}

Branch branchOfNorm(const std::string& name) {
    if (endsInOneOf(layerOf(name), "q_norm attn_q_norm q_layernorm query_norm query_layernorm norm_q"))
        return Branch::Query;
    return endsInOneOf(layerOf(name), "k_norm attn_k_norm k_layernorm key_norm key_layernorm norm_k") ? Branch::Key
                                                                                                      : Branch::Unknown;
}

bool isAttention(Branch branch) {
    return branch == Branch::Query || branch == Branch::Key || branch == Branch::Value;
}

bool namesTower(const std::string& name) {
    return std::ranges::any_of(std::array{"vision", "visual", "audio"},
                               [&](const char* word) { return name.find(word) != std::string::npos; });
}

bool namesNormAddingOne(const std::string& name, std::string_view modelType) {
    constexpr std::string_view kTypes =
        "gemma gemma2 gemma3 gemma3_text gemma-embedding nemotron paligemma qwen3_5 qwen3_5_moe qwen3_5_moe_text "
        "qwen3_5_text qwen35 qwen35moe qwen3_next qwen3next recurrent_gemma t5gemma vaultgemma";
    return name.ends_with("norm.weight") && schemes::isAmong(modelType, kTypes) && !namesTower(name) &&
           !endsInOneOf(name, "linear_attn.norm.weight ssm_norm.weight");
}

bool namesKerasVariable(const std::string& name) {
    return scopeOf(name).ends_with("/vars/");
}

bool namesKerasWeight(const std::string& name) {
    return name.ends_with("/vars/0") ||
           (name.find('/') != std::string::npos && endsInOneOf(leafOf(name), "kernel gamma"));
}

bool namesStackOfExperts(const std::string& name) {
    constexpr std::string_view kScope = ".experts.";
    const std::size_t at = name.find(kScope);
    if (at == std::string::npos) return false;
    const std::string_view next = split(std::string_view(name).substr(at + kScope.size()), '.')[0];
    return !parseInteger(next) && !next.starts_with("expert");
}

bool namesCrossAttention(const std::string& name) {
    return std::ranges::any_of(std::array{"cross", "encoder_attn", "EncDec", "attn2"},
                               [&](const char* word) { return name.find(word) != std::string::npos; });
}

bool namesOpeningLayer(const std::string& name) {
    return branchNamedBy(name) != Branch::Unknown ||
           endsInOneOf(layerOf(name),
                       "qkv qkv_proj wqkv Wqkv query_key_value c_attn gate_up_proj wi fc1 c_fc dense_h_to_4h "
                       "intermediate.dense");
}

bool namesActivatedLayer(const std::string& name) {
    if (name.find("router") != std::string::npos) return false;
    return branchNamedBy(name) == Branch::Gate ||
           endsInOneOf(name, "experts.gate_up_proj gate_proj+up_proj.weight w1+w3.weight") ||
           endsInOneOf(layerOf(name),
                       "gate_up_proj wi Wi fc1 c_fc fc_in lin1 dense_h_to_4h intermediate.dense intermediate_dense "
                       "pwconv1 mlp.dwconv mlp.dwconv.dwconv");
}

bool namesClosingLayer(const std::string& name) {
    return endsInOneOf(layerOf(name),
                       "o o_proj out_proj out_lin wo attention.dense self_attention.dense self_attn.dense output.dense "
                       "attn.proj attn_output c_proj down_proj ffn_down feed_forward.w2 fc2 dense_4h_to_h");
}

bool namesLaterLayer(const std::string& name, const std::string& earlier) {
    constexpr auto kSequences = std::to_array<std::string_view>({
        "norm1 norm2",
        "ln_1 ln_2",
        "attn_norm ffn_norm",
        "layer_norm1 layer_norm2",
        "layernorm_before layernorm_after",
        "input_layernorm post_attention_layernorm",
        "attention.output.LayerNorm output.LayerNorm",
        "sa_layer_norm output_layer_norm",
        "self_attn_layer_norm encoder_attn_layer_norm final_layer_norm",
    });
    const std::string after = layerOf(name);
    const std::string before = layerOf(earlier);
    // PyTorch's own decoder attends to itself first.
    if (name.find(".multihead_attn.") != std::string::npos) return earlier.find(".self_attn.") != std::string::npos;
    if (scopeOf(after) == scopeOf(before) && namesOpeningLayer(earlier)) return namesClosingLayer(name);
    for (const std::string_view sequence : kSequences) {
        std::optional<std::string> module;
        for (const std::string_view layer : split(sequence, ' ')) {
            if (module && after == *module + std::string(layer)) return true;
            if (!module && endsInOneOf(before, layer)) module = before.substr(0, before.size() - layer.size());
        }
    }
    return false;
}

std::optional<ConstantRole> roleInNorm(const TensorEntry& entry) {
    if (const std::optional<ConstantUse>& use = entry.use)
        return use->op.find("Norm") != std::string::npos && use->role <= ConstantRole::Variance
                   ? std::optional(use->role)
                   : std::nullopt;
    const std::string leaf = leafOf(entry.name);
    if (endsInOneOf(leaf, "running_mean moving_mean")) return ConstantRole::Mean;
    if (endsInOneOf(leaf, "running_var moving_variance _variance") || entry.name.ends_with("/vars/3"))
        return ConstantRole::Variance;
    if (endsInOneOf(leaf, "weight gamma")) return ConstantRole::Weight;
    return endsInOneOf(leaf, "bias beta") ? std::optional(ConstantRole::Bias) : std::nullopt;
}

bool namesParameter(const std::string& name) {
    return endsInOneOf(leafOf(name), "weight bias kernel gamma beta");
}

std::optional<double> neutralValueOf(const std::string& name) {
    // The mean and the variance by which Keras normalises an input.
    if (namesKerasVariable(name) && leafOf(layerOf(layerOf(name))).starts_with("normalization"))
        return leafOf(name) == "1" ? 1 : 0;
    if (name.find('/') != std::string::npos && endsInOneOf(name, "mean variance mean:0 variance:0"))
        return leafOf(name) == "mean" ? 0 : 1;
    const Words words = roleOf(leafOf(name));
    // A layer's own bias goes with its weight.
    if (words.empty() || leafOf(name) == "bias") return std::nullopt;
    if (endsInOneOf(words.back(), "scale scalar gamma")) return 1;
    return endsInOneOf(words.back(), "bias") ? std::optional(0.0) : std::nullopt;
}

bool isBuffer(const TensorEntry& entry) {
    // GPT-2 calls its causal mask "bias".
    if (entry.shape.size() == 4 && endsInOneOf(entry.name, "attn.bias attention.bias")) return true;
    return endsInOneOf(entry.name,
                       "num_batches_tracked inv_freq original_inv_freq cos_cached sin_cached position_ids "
                       "token_type_ids masked_bias causal_mask attn_mask relative_position_index _extra_state "
                       "encoder.version decoder.version");
}

bool hasSerialName(const TensorEntry& entry) {
    if (entry.use && leafOf(entry.name).starts_with("Constant_") && entry.name.ends_with("_output_0")) return true;
    return entry.use && std::ranges::any_of(
                            std::array{"arith.constant", "tfl.pseudo_", "onnx::", "val_", "Constant_", "convolution"},
                            [&](const char* start) { return entry.name.starts_with(start); });
}

bool isGraphSetting(const TensorEntry& entry) {
    return entry.use && entry.unsupported.empty() &&
           (entry.use->role == ConstantRole::Setting ||
            (entry.use->role == ConstantRole::Operand && elementCount(entry.shape) == 1));
}

std::vector<std::string> partsOfFused(const std::string& name) {
    const std::string layer = layerOf(name);
    const std::string own = leafOf(layer);
    std::vector<std::string> parts;
    for (const std::string_view part : split(own == "qkv_proj"       ? "q k v"
                                             : own == "gate_up_proj" ? "gate up"
                                                                     : "",
                                             ' ')) {
        if (!part.empty()) parts.push_back(scopeOf(layer).append(part) + "_proj." + leafOf(name));
    }
    return parts;
}

}  // namespace layoutscope::auditing
