#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/analysis/audit/pairing.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// Each scope of a name, and each two that are neighbours. Those with a `*` are left out.
std::vector<std::string> phrasesOf(std::string name) {
    std::ranges::replace(name, '/', '.');
    std::vector<std::string> phrases;
    std::string_view previous = "*";
    for (const std::string_view scope : split(name, '.')) {
        if (scope.find('*') == std::string_view::npos) {
            phrases.emplace_back(scope);
            if (previous.find('*') == std::string_view::npos)
                phrases.push_back(std::string(previous) + '.' + phrases.back());
        }
        previous = scope;
    }
    return phrases;
}

/// The entries that are still to be had, by name.
class NameIndex {
public:
    explicit NameIndex(const Entries& entries) : m_all(entries) {
        for (const TensorEntry* entry : entries) m_byName.emplace(entry->name, entry);
    }

    /// One for each pattern, or none unless each matches exactly one.
    [[nodiscard]] Entries find(const std::vector<NamePattern>& patterns, const Captures& captures) {
        Entries found;
        for (const NamePattern& pattern : patterns) {
            const std::size_t before = found.size();
            if (const std::optional<std::string> name = pattern.filled(captures)) {
                if (const auto at = m_byName.find(*name); at != m_byName.end()) found.push_back(at->second);
            } else {
                std::ranges::copy_if(
                    sharingPhrasesWith(pattern.outline(captures)), std::back_inserter(found),
                    [&](const TensorEntry* entry) { return has(entry) && pattern.match(entry->name, captures); });
            }
            if (found.size() != before + 1) return {};
        }
        return found;
    }

    [[nodiscard]] bool has(const TensorEntry* entry) const { return m_byName.contains(entry->name); }

    void remove(const Entries& entries) {
        for (const TensorEntry* entry : entries) m_byName.erase(entry->name);
    }

private:
    /// Those that have the outline's rarest phrase.
    const Entries& sharingPhrasesWith(const std::string& outline) {
        for (const TensorEntry* entry : m_byPhrase.empty() ? m_all : Entries{}) {
            for (const std::string& phrase : phrasesOf(entry->name)) {
                Entries& having = m_byPhrase[phrase];
                if (having.empty() || having.back() != entry) having.push_back(entry);
            }
        }
        const Entries* fewest = &m_all;
        for (const std::string& phrase : phrasesOf(outline)) {
            if (const Entries& having = m_byPhrase[phrase]; having.size() < fewest->size()) fewest = &having;
        }
        return *fewest;
    }

    Entries m_all;
    std::unordered_map<std::string_view, const TensorEntry*> m_byName;
    std::unordered_map<std::string, Entries> m_byPhrase;
};

/// Leaves out the reference's last rows, if the other lacks no more than the rule allows.
void leaveOutSpareRows(Pair& pair, std::int64_t spareRows) {
    const Shape before = pair.reference.shape();
    const Shape after = pair.other.shape();
    if (before.size() == 2 && after.size() == 2 && after[0] < before[0] && before[0] - after[0] <= spareRows)
        pair.reference.part = {0, 0, after[0]};
}

}  // namespace

void Pairing::byRules(const Convention& convention, PairedBy how) {
    if (freeReferences.empty()) return;
    std::string otherNames;
    for (const TensorEntry* entry : freeOthers) otherNames.append(entry->name).push_back('\n');
    const RuleIndex index(convention, [&](const Rule& rule) {
        return rule.other.empty() || rule.reference[0].filled() || rule.other[0].hasItsTextsIn(otherNames);
    });
    NameIndex freeInReference(freeReferences);
    NameIndex freeInOther(freeOthers);
    std::map<const TensorEntry*, std::map<std::int64_t, const TensorEntry*>> stacks;
    // A vision tower's layers are named like the language model's, and must not take their partners.
    std::ranges::stable_partition(freeReferences, [&](const auto* entry) { return !convention.ignores(entry->name); });
    for (const TensorEntry* entry : freeReferences) {
        for (const Rule* rule : index.rulesFor(entry->name)) {
            const std::optional<Captures> captures =
                freeInReference.has(entry) ? rule->reference[0].match(entry->name) : std::nullopt;
            if (!captures) continue;
            const Entries references =
                rule->reference.size() == 1 ? Entries{entry} : freeInReference.find(rule->reference, *captures);
            const Entries others = freeInOther.find(rule->other, *captures);
            if (!rule->stack.empty()) {
                const std::optional<std::int64_t> place = parseInteger(captures->at(rule->stack));
                if (place && !others.empty() && stacks[others[0]].emplace(*place, entry).second) break;
                continue;
            }
            if (rule->other.empty()) {
                keptApart.insert(keptApart.end(), references.begin(), references.end());
            } else if (references.empty() || others.empty() || !add(references, others, rule->axis, how)) {
                continue;
            } else if (rule->count() == 1) {
                leaveOutSpareRows(pairs.back(), rule->spareRows);
            }
            freeInReference.remove(references);
            freeInOther.remove(others);
        }
    }
    for (const auto& [stack, members] : stacks) {
        Entries inOrder;
        for (const auto& [place, member] : members) inOrder.push_back(member);
        if (freeInOther.has(stack)) add(inOrder, {stack}, 0, how);
    }
    std::ranges::sort(freeReferences);
    dropPaired();
}

}  // namespace layoutscope::auditing
