#include "core/analysis/audit/structure.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/aliases.h"
#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/element_stream.h"
#include "core/analysis/search/likeness.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

bool haveEqualSamples(const Piece& a, const Piece& b) {
    const std::optional<Values> first = a.shape() == b.shape() ? tryToOpen(a) : std::nullopt;
    const std::optional<Values> second = first ? tryToOpen(b) : std::nullopt;
    return second && sampleOf(*first, search::kQuickSample).values == sampleOf(*second, search::kQuickSample).values;
}

/// The pairs of embeddings and heads.
std::vector<Pair> tablesIn(const Pairing& pairing) {
    std::vector<Pair> tables;
    std::ranges::copy_if(pairing.pairs, std::back_inserter(tables), [](const Pair& pair) {
        return pair.how != PairedBy::Rank && pair.reference.entry->shape.size() == 2 &&
               namesVocabulary(pair.reference.entry->name);
    });
    return tables;
}

/// Holds a head that only the other has to the reference's embedding.
void pairNewHeads(Pairing& pairing, const std::vector<Pair>& tables) {
    const auto isHead = [](const Pair& pair) { return namesHead(pair.reference.entry->name); };
    const bool hadHead = std::ranges::any_of(tables, isHead) && !std::ranges::all_of(tables, isHead);
    for (const TensorEntry* entry : pairing.freeOthers) {
        const bool multiplies = entry->use && entry->use->role == ConstantRole::Weight;
        if (hadHead || !(multiplies || namesVocabulary(entry->name))) continue;
        Piece head{entry};
        const auto twin = std::ranges::find_if(tables, [&](const Pair& pair) {
            return pair.other.count() == head.count() || Piece{pair.other.entry}.count() == head.count();
        });
        if (twin == tables.end()) continue;
        // It has the table's spare rows too, as its columns if it is transposed.
        if (twin->other.count() != head.count()) {
            const Shape table = Piece{twin->other.entry}.shape();
            if (!twin->other.part || table.size() != 2 || !std::ranges::is_permutation(head.shape(), table)) continue;
            const std::size_t axis = head.shape() == table ? twin->other.part->axis : 1 - twin->other.part->axis;
            head.part = {axis, twin->other.part->begin, twin->other.part->count};
        }
        pairing.pairs.push_back({twin->reference, head, PairedBy::Tie});
    }
    pairing.dropPaired();
}

bool isParameter(const TensorEntry& entry) {
    return entry.dtype && (isFloat(*entry.dtype) || entry.quantised) && !isBuffer(entry) &&
           namesParameter(entry.name) && !matchesAny(exportConvention().idle, entry.name);
}

}  // namespace

void setAsideUnused(Pairing& pairing, const Listing& other) {
    // llama.cpp leaves out the layer with which DeepSeek predicts further tokens.
    std::set<std::string> spareLayers;
    constexpr std::string_view kOfSpareLayer = "eh_proj.weight";
    for (const TensorEntry* entry : architectureOf(other).empty() ? Entries{} : pairing.freeReferences) {
        if (entry->name.ends_with(kOfSpareLayer))
            spareLayers.insert(entry->name.substr(0, entry->name.size() - kOfSpareLayer.size()));
    }
    pairing.setAside([&](const TensorEntry& entry) {
        // T5's first checkpoints hold a bias for an attention that has none.
        return isBuffer(entry) || entry.name.ends_with("EncDecAttention.relative_attention_bias.weight") ||
               std::ranges::any_of(spareLayers,
                                   [&](const std::string& layer) { return entry.name.starts_with(layer); });
    });
}

void pairTies(Pairing& pairing, const Checkpoint& reference, const Checkpoint& other, const ModelConfig& otherConfig) {
    const bool mustHaveHead = otherConfig.text({"tie_word_embeddings"}) == "false";
    const std::vector<Pair> tables = tablesIn(pairing);
    for (const TensorEntry* entry : pairing.freeReferences) {
        if (!namesVocabulary(entry->name) || (mustHaveHead && namesHead(entry->name))) continue;
        const auto twin = std::ranges::find_if(
            tables, [&](const Pair& pair) { return haveEqualSamples({pair.reference.entry}, {entry}); });
        if (twin != tables.end()) pairing.pairs.push_back({{entry, twin->reference.part}, twin->other, PairedBy::Tie});
    }
    pairNewHeads(pairing, tables);
    if (reference.isGraph() && !other.isGraph() && !mustHaveHead) {
        pairing.flip();
        pairNewHeads(pairing, tablesIn(pairing));
        pairing.flip();
    }
    const auto isSeparateHead = [&](const TensorEntry* entry) { return mustHaveHead && namesVocabulary(entry->name); };
    if (std::ranges::any_of(pairing.freeReferences, isSeparateHead)) return;
    pairAliases(pairing, reference, other.isGraph());
    pairing.flip();
    pairAliases(pairing, other, reference.isGraph());
    pairing.flip();
}

void allowNewTokens(std::vector<Pair>& pairs, const Listing& other, const ModelConfig& otherConfig) {
    std::optional<double> stated = otherConfig.number({"vocab_size"});
    if (const auto size = other.metadata.find(architectureOf(other) + ".vocab_size"); size != other.metadata.end())
        stated = size->second;
    for (Pair& pair : pairs) {
        Shape before = pair.reference.shape();
        const Shape after = pair.other.shape();
        if (pair.reference.part || pair.other.part || before.empty() || after.empty() || before[0] >= after[0] ||
            !namesVocabulary(pair.reference.entry->name))
            continue;
        const std::int64_t rows = std::exchange(before[0], after[0]);
        // Rows beyond the vocabulary that the file states are padding, which must be zero.
        if (before == after && (!stated || *stated > static_cast<double>(rows))) pair.other.part = {0, 0, rows};
    }
}

std::vector<CheckedSetting> checkHead(const Listing& reference, const ModelConfig& referenceConfig,
                                      const Listing& other, const ModelConfig& otherConfig) {
    const auto tableIn = [](const Listing& listing, bool (*isNamedSo)(const std::string&)) -> const TensorEntry* {
        const auto isIt = [&](const TensorEntry& entry) {
            return Piece{&entry}.shape().size() == 2 && isNamedSo(entry.name);
        };
        return std::ranges::count_if(listing.tensors, isIt) == 1 ? &*std::ranges::find_if(listing.tensors, isIt)
                                                                 : nullptr;
    };
    const TensorEntry* head = tableIn(other, namesHead);
    const TensorEntry* embedding = tableIn(other, namesEmbedding);
    const std::string key = "tie_word_embeddings";
    const bool needsHead = otherConfig.namesClass("LM");
    if (head == nullptr && embedding != nullptr && needsHead && otherConfig.text({key}) == "false" &&
        referenceConfig.text({key}) == "true")
        return {{{key, "true"}, {key, "false, with no head"}}};
    const auto rowsOf = [](const TensorEntry* entry) { return entry != nullptr ? Piece{entry}.shape()[0] : 0; };
    const std::int64_t rows = rowsOf(tableIn(reference, namesEmbedding));
    if (head != nullptr && embedding != nullptr && otherConfig.text({key}) == "true" &&
        referenceConfig.text({key}) == "false" && head->dtype == embedding->dtype &&
        !haveEqualSamples({head}, {embedding}))
        return {{{key, "false"}, {key, "true, which replaces its head in Transformers 4"}}};
    const auto statedIn = [](const ModelConfig& config) {
        return parseInteger(config.text({"vocab_size"}).value_or("")).value_or(0);
    };
    if (embedding != nullptr && rows > 0 && statedIn(referenceConfig) == rows &&
        statedIn(otherConfig) > std::max(rows, rowsOf(embedding)))
        return {{{"vocabulary that arrived", std::to_string(rowsOf(embedding))},
                 {"vocab_size", std::to_string(statedIn(otherConfig))}}};
    if (head == nullptr || embedding == nullptr || rows == 0 || rowsOf(tableIn(reference, namesHead)) != rows ||
        rowsOf(head) >= rowsOf(embedding))
        return {};
    return {{.reference = {"embedding's vocabulary", std::to_string(rowsOf(embedding))},
             .other = {"the head's vocabulary", std::to_string(rowsOf(head))},
             .isWithinOther = true}};
}

std::vector<CheckedSetting> checkNewTokens(const std::vector<Pair>& pairs, const std::stop_token& stop) {
    std::vector<CheckedSetting> checked;
    for (const auto& [before, after, how] : pairs) {
        if (!after.part || before.part || how == PairedBy::Rank || !namesVocabulary(before.entry->name)) continue;
        const std::optional<Values> table = tryToOpen({after.entry});
        const std::int64_t added = Piece{after.entry}.shape()[after.part->axis] - after.part->count;
        const Piece last{after.entry, Piece::Part{after.part->axis, added, after.part->count}};
        if (LayoutCache cache; table && after.part->begin == 0 && added > 0 && !holdsValuesOf(after, before, cache) &&
                               holdsValuesOf(last, before, cache))
            checked.push_back({{"place for new tokens", "at the end"},
                               {after.entry->name, fmt::format("grown by {} rows at the front", added)}});
        const auto firstNotFinite = [&, old = after.count()](SlotRange chunk,
                                                             std::int64_t) -> std::optional<std::int64_t> {
            std::vector<float> values(chunk.size());
            table->read({old + chunk.begin, old + chunk.end}, values.data());
            const auto found = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
            return found == values.end() ? std::nullopt : std::optional(chunk.begin + (found - values.begin()));
        };
        if (table && findNextPosition(table->count() - after.count(), -1, firstNotFinite, {stop}))
            checked.push_back({{before.entry->name, "finite"}, {after.entry->name, "NaN or infinite in its new rows"}});
    }
    return checked;
}

std::set<const TensorEntry*> intrudersIn(const Pairing& pairing, const Listing& reference) {
    std::set<const TensorEntry*> intruders;
    // One tensor against a checkpoint asks only which it is.
    if (pairing.freeOthers.empty() || reference.tensors.size() == 1) return intruders;
    std::set<Words> roles;
    std::set<std::string> scopes;
    std::set<std::string> blocks;
    for (const Pair& pair : pairing.pairs) {
        if (!isParameter(*pair.other.entry)) continue;
        roles.insert(roleOf(pair.other.entry->name));
        scopes.insert(scopeOf(pair.other.entry->name));
        blocks.insert(blockOf(pair.other.entry->name));
    }
    blocks.erase("");
    // A model has a use for all that its architecture does not set aside.
    const bool isModelOfGguf =
        ggufConvention().architectures.contains(architectureOf(reference)) && !isGgufAdapter(reference);
    const std::set<const TensorEntry*> wired = changingGraph(pairing);
    for (const TensorEntry* entry : pairing.freeOthers) {
        const bool isBias = leafOf(entry->name) == "bias";
        const bool named = !entry->use && isParameter(*entry) &&
                           (namesHead(entry->name) || roles.contains(roleOf(entry->name)) ||
                            (isBias && scopes.contains(scopeOf(entry->name))) ||
                            (leafOf(entry->name) == "weight" && blocks.contains(blockOf(entry->name))));
        const bool isUnknown = isModelOfGguf && !entry->use && entry->dtype && isFloat(*entry->dtype) &&
                               !isBuffer(*entry) && elementCount(entry->shape) > 1;
        if ((named || isUnknown || wired.contains(entry)) && !((isBias || entry->use) && isAllZero({entry})))
            intruders.insert(entry);
    }
    return intruders;
}

}  // namespace layoutscope::auditing
