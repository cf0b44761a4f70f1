#include "core/analysis/audit/unused_heads.h"

#include <algorithm>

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

/// Whether an operator or its result has one of these names.
bool namesResult(const Checkpoint& graph, std::string_view names) {
    const auto& tensors = graph.listing()->tensors;
    const auto wired =
        std::ranges::find_if(tensors, [](const TensorEntry& each) { return each.use && each.use->wiring; });
    return wired != tensors.end() &&
           std::ranges::any_of(wired->use->wiring->operators, [&](const Wiring::Operator& each) {
               return std::ranges::any_of(each.names, [&](const std::string& name) { return isAmong(name, names); });
           });
}

/// The heads that lie outside the blocks, by the last word of their scope.
std::map<std::string, Entries> headsIn(const Checkpoint& side) {
    std::map<std::string, Entries> heads;
    for (const TensorEntry& entry : side.listing()->tensors) {
        for (const std::string_view word : split(entry.name, '.')) {
            if (parseInteger(word)) break;
            if (word != "pooler" && !isAmong(word, kTrainingHeads) && !isAmong(word, kTaskHeads)) continue;
            if (!side.usedUp.contains(entry.name) && !isBuffer(entry)) heads[std::string(word)].push_back(&entry);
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

}  // namespace

Entries unusedHeadsIn(const Pairing& pairing, const Checkpoint& reference, const Checkpoint& other,
                      const ModelConfig& config, LayoutCache& cache) {
    if (reference.isGraph() || !other.isGraph()) return {};
    const std::map<std::string, Entries> heads = headsIn(reference);
    ShownValues shown(other, cache);
    const auto isFree = [&](const TensorEntry* entry) { return std::ranges::count(pairing.freeReferences, entry) > 0; };
    const auto isPaired = [&](const TensorEntry* entry) {
        return std::ranges::any_of(pairing.pairs, [&](const Pair& pair) { return pair.reference.entry == entry; });
    };
    const auto arrived = [&](const std::string& word) {
        return heads.contains(word) &&
               (std::ranges::any_of(heads.at(word), isPaired) || showsAnyWeight(shown, heads.at(word)));
    };
    const bool endsEarly =
        namesResult(other, "last_hidden_state token_embeddings sentence_embedding") && !namesResult(other, "logits");
    // RoBERTa's classifier has a dense layer of its own in place of the pooler, and one for tokens needs none.
    const bool classifiesPooled =
        reference.find("classifier.weight") != nullptr &&
        config.text({"architectures"}).value_or("").find("TokenClassification") == std::string::npos;
    const bool needsPooler = namesResult(other, "pooler_output") || (classifiesPooled && arrived("classifier")) ||
                             arrived("seq_relationship") || arrived("sop_classifier");
    Entries unused;
    for (const auto& [word, head] : heads) {
        const bool mayLack = word == "pooler" ? !needsPooler : endsEarly || isAmong(word, kTrainingHeads);
        if (mayLack && !arrived(word)) std::ranges::copy_if(head, std::back_inserter(unused), isFree);
    }
    return unused;
}

bool mayHoldDamaged(const Entries& leftovers, const Entries& heads) {
    return std::ranges::any_of(leftovers, [&](const TensorEntry* left) {
        return left->use && (left->use->role == ConstantRole::Weight || left->use->role == ConstantRole::Bias) &&
               std::ranges::count(heads, Piece{left}.count(), [](const auto* each) { return Piece{each}.count(); }) > 0;
    });
}

}  // namespace layoutscope::auditing
