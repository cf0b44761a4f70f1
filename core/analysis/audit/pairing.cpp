#include "core/analysis/audit/pairing.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

Entries entriesOf(const Listing& listing) {
    Entries entries;
    entries.reserve(listing.tensors.size());
    for (const TensorEntry& entry : listing.tensors) entries.push_back(&entry);
    return entries;
}

/// The entries that are still to be had, by name.
class NameIndex {
public:
    explicit NameIndex(const Entries& entries) {
        for (const TensorEntry* entry : entries) m_byName.emplace(entry->name, entry);
    }

    /// One for each pattern, or none unless each matches exactly one.
    [[nodiscard]] Entries find(const std::vector<NamePattern>& patterns, const Captures& captures) const {
        Entries found;
        for (const NamePattern& pattern : patterns) {
            const std::size_t before = found.size();
            if (const std::optional<std::string> name = pattern.filled(captures)) {
                if (const TensorEntry* entry = named(*name)) found.push_back(entry);
            } else {
                for (const auto& [each, entry] : m_byName) {
                    if (pattern.match(each, captures)) found.push_back(entry);
                }
            }
            if (found.size() != before + 1) return {};
        }
        return found;
    }

    /// Null if there is none.
    [[nodiscard]] const TensorEntry* named(const std::string& name) const {
        const auto at = m_byName.find(name);
        return at == m_byName.end() ? nullptr : at->second;
    }

    [[nodiscard]] bool has(const TensorEntry* entry) const { return m_byName.contains(entry->name); }

    void remove(const Entries& entries) {
        for (const TensorEntry* entry : entries) m_byName.erase(entry->name);
    }

private:
    std::map<std::string_view, const TensorEntry*> m_byName;
};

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
    std::set<const TensorEntry*> references(keptApart.begin(), keptApart.end());
    references.insert(ignored.begin(), ignored.end());
    std::set<const TensorEntry*> others;
    for (const Pair& pair : pairs) {
        references.insert(pair.reference.entry);
        others.insert(pair.other.entry);
    }
    std::erase_if(freeReferences, [&](const TensorEntry* entry) { return references.contains(entry); });
    std::erase_if(freeOthers, [&](const TensorEntry* entry) { return others.contains(entry); });
}

void Pairing::byRules(const Convention& convention, PairedBy how) {
    const RuleIndex index(convention);
    NameIndex freeInReference(freeReferences);
    NameIndex freeInOther(freeOthers);
    for (const TensorEntry* entry : freeReferences) {
        for (const Rule* rule : index.rulesFor(entry->name)) {
            const std::optional<Captures> captures =
                freeInReference.has(entry) ? rule->reference[0].match(entry->name) : std::nullopt;
            if (!captures) continue;
            const Entries references =
                rule->reference.size() == 1 ? Entries{entry} : freeInReference.find(rule->reference, *captures);
            const Entries others = freeInOther.find(rule->other, *captures);
            if (rule->other.empty()) {
                keptApart.insert(keptApart.end(), references.begin(), references.end());
            } else if (references.empty() || others.empty() || !add(references, others, rule->axis, how)) {
                continue;
            }
            freeInReference.remove(references);
            freeInOther.remove(others);
        }
    }
    dropPaired();
}

void Pairing::byName() {
    const NameIndex freeInOther(freeOthers);
    for (const TensorEntry* entry : freeReferences) {
        if (const TensorEntry* same = freeInOther.named(entry->name)) add({entry}, {same}, 0, PairedBy::Name);
    }
    dropPaired();
    const std::size_t referencePrefix = commonPrefix(freeReferences);
    const std::size_t otherPrefix = commonPrefix(freeOthers);
    for (std::size_t dropped = 0; dropped <= referencePrefix; ++dropped) {
        for (std::size_t otherDropped = 0; otherDropped <= otherPrefix; ++otherDropped) {
            const auto others = keyed(freeOthers, otherDropped);
            for (const auto& [key, entry] : keyed(freeReferences, dropped)) {
                const auto other = others.find(key);
                if (entry != nullptr && other != others.end() && other->second != nullptr)
                    add({entry}, {other->second}, 0, PairedBy::Name);
            }
            dropPaired();
        }
    }
}

}  // namespace layoutscope::auditing
