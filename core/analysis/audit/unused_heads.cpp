#include "core/analysis/audit/unused_heads.h"

#include <algorithm>
#include <span>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/search/likeness.h"
#include "core/base/text.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

using schemes::isAmong;

/// Only training calls these.
constexpr std::string_view kTrainingHeads =
    "AuxLogits aux1 aux2 aux_classifier aux_head auxiliary_head seq_relationship sop_classifier";
/// A model's answer comes from these, so only a graph that says it ends before them may lack them.
constexpr std::string_view kTaskHeads =
    "lm_head predictions vocab_transform vocab_layer_norm vocab_projector classifier pre_classifier qa_outputs score";

/// These take every token's features, and so do without a pooler.
constexpr std::string_view kTokenLayers = "lm_head predictions qa_outputs output_projection enc_to_dec_proj";

/// Stands for the modules that a sentence-transformers model runs after its transformer.
constexpr const char* kLaterModules = "modules";

using Operators = std::span<const Wiring::Operator>;

Operators operatorsOf(const Checkpoint& graph) {
    for (const TensorEntry& entry : graph.listing()->tensors) {
        if (entry.use && entry.use->wiring) return entry.use->wiring->operators;
    }
    return {};
}

/// Whether an operator or its result has one of these names.
auto isNamed(std::string_view names) {
    return [names](const Wiring::Operator& each) {
        return std::ranges::any_of(each.names, [&](const std::string& name) { return isAmong(name, names); });
    };
}

bool readsWeight(const Wiring::Operator& each) {
    return std::ranges::count(each.constants, ConstantRole::Weight, &Wiring::Read::role) > 0;
}

/// Whether the graph names the features as its result, and applies no weight after them but a pooler's.
bool endsAtFeatures(Operators operators, bool hasPooler) {
    const auto last = std::ranges::find_if(operators.rbegin(), operators.rend(),
                                           isNamed("last_hidden_state token_embeddings sentence_embedding"));
    return last != operators.rend() && std::count_if(operators.rbegin(), last, readsWeight) <= (hasPooler ? 1 : 0) &&
           std::ranges::none_of(operators, isNamed("logits start_logits end_logits"));
}

/// Whether the graph names a pooler's result, or ends with its activation.
bool endsPooled(Operators operators) {
    const auto isTanh = [](const Wiring::Operator& each) { return isAmong(each.op, "Tanh TanH TANH"); };
    return std::ranges::any_of(operators, isNamed("pooler_output")) ||
           std::any_of(operators.rbegin(), std::find_if(operators.rbegin(), operators.rend(), readsWeight), isTanh);
}

/// Whether the graph names a sentence's embedding, or after its last weight makes one of the tokens.
bool embedsSentences(Operators operators) {
    const auto pools = [](const Wiring::Operator& each) {
        return isAmong(each.op,
                       "ReduceSum ReduceMean ReduceMax ReduceL2 LpNormalization NormalizeL2 SUM MEAN "
                       "L2_NORMALIZATION Reduction Normalize");
    };
    return std::ranges::any_of(operators, isNamed("sentence_embedding")) ||
           std::any_of(operators.rbegin(), std::find_if(operators.rbegin(), operators.rend(), readsWeight), pools);
}

/// Whether a config names a class of Transformers that answers for each token, and so has no pooler to save.
bool answersForEachToken(const ModelConfig& config) {
    return std::ranges::any_of(
        std::array{"ForTokenClass", "ForQuestionAnswering", "ForMaskedLM", "ForCausalLM", "LMHeadModel"},
        [&](const char* word) { return config.namesClass(word); });
}

/// The dense layers outside the blocks and the pooler's own model that may take its result.
Entries readersOf(const TensorEntry& pooler, const Checkpoint& side, const ModelConfig& config) {
    if (pooler.shape.empty() || config.namesClass("TokenClass")) return {};
    const std::string model = pooler.name.substr(0, pooler.name.find("pooler"));
    Entries readers;
    for (const TensorEntry& entry : side.listing()->tensors) {
        const std::string& name = entry.name;
        // RoBERTa's classifier has a dense layer of its own in place of the pooler.
        if (name.ends_with("classifier.out_proj.weight")) return {};
        const bool isOwn =
            name.starts_with(model) && name.find("classifier") == std::string::npos &&
            (!model.empty() || name.starts_with("pooler") || name.find("embedding") != std::string::npos);
        const auto takesTokens = [](std::string_view word) { return isAmong(word, kTokenLayers); };
        if (entry.shape.size() == 2 && entry.shape[1] == pooler.shape[0] && !isOwn &&
            (blockOf(name).empty() || blockOf(name) == layerOf(name)) && !namesVocabulary(name) &&
            !exportConvention().tableKindOf(name) && std::ranges::none_of(split(name, '.'), takesTokens))
            readers.push_back(&entry);
    }
    return readers;
}

/// The heads that lie outside the blocks, by the last word of their scope. DistilBERT spreads one over three scopes.
std::map<std::string, Entries> headsIn(const Checkpoint& side, const SentenceModules& modules) {
    std::map<std::string, Entries> heads;
    for (const TensorEntry& entry : side.listing()->tensors) {
        if (modules.hold(entry.name)) heads[kLaterModules].push_back(&entry);
        for (std::string_view word : split(entry.name, '.')) {
            // A folder puts a file's path before the first word.
            word.remove_prefix(word.rfind('/') + 1);
            if (parseInteger(word)) break;
            if (word != "pooler" && !isAmong(word, kTrainingHeads) && !isAmong(word, kTaskHeads)) continue;
            if (!side.usedUp.contains(entry.name) && !isBuffer(entry))
                heads[std::string(word.starts_with("vocab_") ? "vocab_transform" : word)].push_back(&entry);
            break;
        }
    }
    return heads;
}

/// A head's table of tokens may be the embedding, so it counts only if the head has no other weight.
bool showsAnyWeight(ShownValues& shown, Entries head) {
    std::erase_if(head, [](const TensorEntry* entry) { return entry->shape.size() < 2; });
    const auto isTable = [](const TensorEntry* entry) { return namesVocabulary(entry->name); };
    if (!std::ranges::all_of(head, isTable)) std::erase_if(head, isTable);
    return head.empty() || std::ranges::any_of(head, [&](const TensorEntry* entry) {
               return shown.likenessTo(Formula("x"), {{"x", *entry}}) >= search::kNearlyEqual;
           });
}

/// Whether each of a head's tensors has an equal among the others.
bool isCopy(const Entries& head, const Entries& others, LayoutCache& cache) {
    return std::ranges::all_of(head, [&](const TensorEntry* entry) {
        return std::ranges::any_of(others, [&](const TensorEntry* other) {
            return entry->shape == other->shape && holdsValuesOf({other}, {entry}, cache);
        });
    });
}

}  // namespace

std::vector<Entries> unusedHeadsIn(const Pairing& pairing, const Checkpoint& reference, const Checkpoint& other,
                                   const SentenceModules& modules, const ModelConfig& config,
                                   const ModelConfig& otherConfig, LayoutCache& cache) {
    const bool isPerToken = answersForEachToken(otherConfig);
    if (reference.isGraph() || (!other.isGraph() && !modules.pools() && !isPerToken)) return {};
    const std::map<std::string, Entries> heads = headsIn(reference, modules);
    ShownValues shown(other, cache);
    const auto isFree = [&](const TensorEntry* entry) { return std::ranges::count(pairing.freeReferences, entry) > 0; };
    const auto isPaired = [&](const TensorEntry* entry) {
        return std::ranges::any_of(pairing.pairs, [&](const Pair& pair) { return pair.reference.entry == entry; });
    };
    const auto arrived = [&](const Entries& layers) {
        return std::ranges::any_of(layers, isPaired) || showsAnyWeight(shown, layers);
    };
    const Operators operators = operatorsOf(other);
    const bool endsEarly = endsAtFeatures(operators, heads.contains("pooler") && arrived(heads.at("pooler")));
    const auto isNeeded = [&](const std::string& word, const Entries& head) {
        if (!other.isGraph()) return word != "pooler" && !(isPerToken && isAmong(word, kTrainingHeads));
        if (word == kLaterModules) return embedsSentences(operators);
        if (word != "pooler") return !endsEarly && !isAmong(word, kTrainingHeads);
        // Such a module may end in a tanh of its own.
        if (heads.contains(kLaterModules)) return std::ranges::any_of(operators, isNamed("pooler_output"));
        const Entries readers = readersOf(*head[0], reference, config);
        return endsPooled(operators) || (!readers.empty() && arrived(readers));
    };
    Entries kept;
    std::vector<Entries> spare;
    for (const auto& [word, head] : heads) {
        if (isNeeded(word, head)) {
            kept.insert(kept.end(), head.begin(), head.end());
        } else {
            spare.push_back(head);
        }
    }
    std::vector<Entries> unused;
    for (const Entries& head : spare) {
        // LaBSE's last module is a copy of its pooler, so one constant shows both.
        if (std::ranges::any_of(head, isPaired) || (showsAnyWeight(shown, head) && !isCopy(head, kept, cache))) {
            kept.insert(kept.end(), head.begin(), head.end());
        } else {
            std::ranges::copy_if(head, std::back_inserter(unused.emplace_back()), isFree);
        }
    }
    return unused;
}

bool mayHoldDamaged(const Entries& leftovers, const Entries& head) {
    return std::ranges::any_of(leftovers, [&](const TensorEntry* left) {
        const bool isParameter = left->use
                                     ? left->use->role == ConstantRole::Weight || left->use->role == ConstantRole::Bias
                                     : left->shape.size() >= 2;
        return isParameter &&
               std::ranges::count(head, Piece{left}.count(), [](const auto* each) { return Piece{each}.count(); }) > 0;
    });
}

std::vector<NamePattern> idleLayersIn(const ModelConfig& config) {
    if (config.text({"model_type"}) == "wav2vec2-conformer") return {NamePattern("*/pos_conv_embed.*")};
    constexpr double kMostLayers = 256;
    const std::optional<double> taken = config.number({"vision_feature_layer"});
    const double layers = config.number({"vision_config.num_hidden_layers"}).value_or(0);
    const bool isInRange = taken && layers <= kMostLayers && std::abs(*taken) <= layers;
    if (!isInRange) return {};
    std::vector idle{NamePattern("*vision_tower*.post_layernorm.*"), NamePattern("*vision_tower*.head.*")};
    // The first of the results is the embedding's.
    for (auto layer = static_cast<int>(*taken < 0 ? layers + 1 + *taken : *taken); layer < layers; ++layer)
        idle.emplace_back("*vision_tower*.layers." + std::to_string(layer) + ".*");
    return idle;
}

}  // namespace layoutscope::auditing
