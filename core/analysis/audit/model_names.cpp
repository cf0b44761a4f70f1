#include "core/analysis/audit/model_names.h"

#include <algorithm>

#include "core/analysis/audit/pairing.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// `endings` has spaces between them. Each is whole scopes.
bool endsInOneOf(const std::string& name, std::string_view endings) {
    return std::ranges::any_of(split(endings, ' '), [&](std::string_view ending) {
        const std::size_t begin = name.size() - ending.size();
        return name.ends_with(ending) && (begin == 0 || name[begin - 1] == '.' || name[begin - 1] == '/');
    });
}

}  // namespace

bool namesEmbedding(const std::string& name) {
    return endsInOneOf(name,
                       "embed_tokens.weight wte.weight word_embeddings.weight tok_embeddings.weight token_embd.weight "
                       "shared.weight embed_in.weight embeddings.weight embedding.weight");
}

bool namesPositionsOrTypes(const std::string& name) {
    return endsInOneOf(name,
                       "position_embeddings.weight position_embedding.weight embed_positions.weight wpe.weight "
                       "pos_emb.weight pos_embed.weight token_type_embeddings.weight");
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

bool namesParameter(const std::string& name) {
    return endsInOneOf(leafOf(name), "weight bias kernel gamma beta");
}

bool isBuffer(const TensorEntry& entry) {
    // GPT-2 calls its causal mask "bias".
    if (entry.shape.size() == 4 && endsInOneOf(entry.name, "attn.bias attention.bias")) return true;
    return endsInOneOf(entry.name,
                       "num_batches_tracked inv_freq original_inv_freq cos_cached sin_cached position_ids "
                       "token_type_ids masked_bias causal_mask attn_mask relative_position_index _extra_state");
}

bool isGraphSetting(const TensorEntry& entry) {
    return entry.use && entry.unsupported.empty() &&
           (entry.use->role == ConstantRole::Setting ||
            (entry.use->role == ConstantRole::Operand && elementCount(entry.shape) == 1));
}

std::vector<std::string> partsOfFused(const std::string& name) {
    const std::string scope = scopeOf(name);
    const std::string layer = scope.substr(0, scope.size() - 1);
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
