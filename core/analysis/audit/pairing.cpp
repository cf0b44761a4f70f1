#include "core/analysis/audit/pairing.h"

#include <algorithm>
#include <unordered_set>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

Words looseName(const std::string& name) {
    constexpr std::size_t kTimeDigits = 10;
    Words words = wordsOf(name);
    if (!words.empty() &&
        (words.back() == "npy" || words.back() == "bin" || words.back() == "txt" || words.back() == "pt"))
        words.pop_back();
    std::erase_if(words, [](const std::string& word) {
        return word.size() >= kTimeDigits && std::ranges::all_of(word, isDigit);
    });
    return words;
}

/// By their words after the first `dropped`. A key that two entries have leads to null.
std::map<Words, const TensorEntry*> keyed(const Entries& entries, std::size_t dropped) {
    std::map<Words, const TensorEntry*> byKey;
    for (const TensorEntry* entry : entries) {
        const Words words = looseName(entry->name);
        const auto [at, isNew] =
            byKey.emplace(Words(words.begin() + static_cast<std::ptrdiff_t>(dropped), words.end()), entry);
        if (!isNew) at->second = nullptr;
    }
    return byKey;
}

/// How many first words all names share, leaving each at least two.
std::size_t commonPrefix(const Entries& entries) {
    if (entries.size() < 2) return 0;
    Words prefix = looseName(entries[0]->name);
    for (const TensorEntry* entry : entries) {
        Words words = looseName(entry->name);
        words.resize(std::max<std::size_t>(words.size(), 2) - 2);
        prefix.erase(std::ranges::mismatch(prefix, words).in1, prefix.end());
    }
    // A number is a layer's, and no prefix.
    return std::ranges::find_if(prefix, [](const std::string& word) { return parseInteger(word).has_value(); }) -
           prefix.begin();
}

/// A serial name counts only if its operator's name is the same too, or its values are.
bool isCoincidence(const TensorEntry& reference, const TensorEntry& other, LayoutCache& cache) {
    if (!reference.use || !other.use) return false;
    // The two branches of a merged decoder give the same names to different numbers.
    if (isGraphSetting(reference) && isGraphSetting(other) && reference.use->role != other.use->role) return true;
    if (!hasSerialName(reference)) return false;
    if (reference.use->node == other.use->node && reference.use->role == other.use->role) return false;
    return isConstant({&reference}) || !holdsValuesOf({&other}, {&reference}, cache);
}

}  // namespace

std::vector<std::string> wordsOf(std::string_view name) {
    if (name.ends_with(":0")) name.remove_suffix(2);
    Words words{""};
    for (const char c : name) {
        if (std::string_view("./_-: ").find(c) == std::string_view::npos) {
            words.back() += toLower(c);
        } else {
            words.emplace_back();
        }
    }
    std::erase(words, "");
    return words;
}

std::string scopeOf(const std::string& name) {
    return name.substr(0, name.find_last_of("./") + 1);
}

std::string leafOf(const std::string& name) {
    const std::string leaf = name.substr(name.find_last_of("./") + 1);
    return leaf.substr(0, leaf.size() - (leaf.ends_with(":0") ? 2 : 0));
}

std::string layerOf(const std::string& name) {
    const std::string scope = scopeOf(name);
    return scope.substr(0, scope.size() - 1);
}

Pairing::Pairing(const Listing& reference, const Listing& other)
    : freeReferences(entriesOf(reference)), freeOthers(entriesOf(other)) {}

bool Pairing::add(const Entries& references, const Entries& others, std::size_t axis, PairedBy how) {
    if (references.size() == 1 && others.size() == 1) {
        pairs.push_back({Piece{references[0]}, Piece{others[0]}, how});
        return true;
    }
    const bool cutsReference = references.size() == 1;
    Piece fused{(cutsReference ? references : others)[0]};
    const Shape shape = fused.shape();
    if (axis >= shape.size() || elementCount(shape) == 0) return false;
    const std::int64_t sliceElems = elementCount(shape) / shape[axis];
    std::vector<Pair> parts;
    std::int64_t end = 0;
    for (const TensorEntry* entry : cutsReference ? others : references) {
        const Piece piece{entry};
        if (elementCount(piece.shape()) % sliceElems != 0) return false;
        fused.part = {axis, end, elementCount(piece.shape()) / sliceElems};
        end += fused.part->count;
        parts.push_back(cutsReference ? Pair{fused, piece, how} : Pair{piece, fused, how});
    }
    if (end != shape[axis]) return false;
    pairs.insert(pairs.end(), parts.begin(), parts.end());
    return true;
}

void Pairing::dropPaired() {
    std::unordered_set<const TensorEntry*> references(keptApart.begin(), keptApart.end());
    std::unordered_set<const TensorEntry*> others;
    for (const Pair& pair : pairs) {
        references.insert(pair.reference.entry);
        others.insert(pair.other.entry);
    }
    std::erase_if(freeReferences, [&](const TensorEntry* entry) { return references.contains(entry); });
    std::erase_if(freeOthers, [&](const TensorEntry* entry) { return others.contains(entry); });
}

void Pairing::flip() {
    for (Pair& pair : pairs) std::swap(pair.reference, pair.other);
    std::swap(freeReferences, freeOthers);
}

void Pairing::setAside(const std::function<bool(const TensorEntry&)>& needsNoPartner) {
    const auto aside =
        std::ranges::stable_partition(freeReferences, [&](const auto* entry) { return !needsNoPartner(*entry); });
    ignored.insert(ignored.end(), aside.begin(), aside.end());
    freeReferences.erase(aside.begin(), aside.end());
}

void Pairing::byName(LayoutCache& cache) {
    std::map<std::string_view, const TensorEntry*> named;
    for (const TensorEntry* entry : freeOthers) named.emplace(entry->name, entry);
    for (const TensorEntry* entry : freeReferences) {
        if (const auto same = named.find(entry->name);
            same != named.end() && !isCoincidence(*entry, *same->second, cache))
            add({entry}, {same->second}, 0, PairedBy::Name);
    }
    dropPaired();
    const std::size_t referencePrefix = commonPrefix(freeReferences);
    const std::size_t otherPrefix = commonPrefix(freeOthers);
    for (std::size_t dropped = 0; dropped <= referencePrefix; ++dropped) {
        for (std::size_t otherDropped = 0; otherDropped <= otherPrefix; ++otherDropped) {
            const auto others = keyed(freeOthers, otherDropped);
            for (const auto& [key, entry] : keyed(freeReferences, dropped)) {
                const auto other = others.find(key);
                if (entry != nullptr && other != others.end() && other->second != nullptr &&
                    !isCoincidence(*entry, *other->second, cache))
                    add({entry}, {other->second}, 0, PairedBy::Name);
            }
            dropPaired();
        }
    }
}

}  // namespace layoutscope::auditing
