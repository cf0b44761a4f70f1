#include "core/analysis/audit/siblings.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/base/text.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

using Group = std::vector<Pair*>;

/// Each two of a group are tried against each other, so a larger one is passed over.
constexpr std::size_t kLargestRoleGroup = 64;
/// A role whose tensors got names of more kinds than this was renamed by no pattern, as hashes are.
constexpr std::size_t kMostRenamings = 16;
/// The leftovers of one role are tried against each other too.
constexpr std::size_t kMostLeftovers = 1024;

/// The first `places` numbers in which the names on one side differ, each counted from its least.
std::vector<Numbers> layersOf(const Group& group, Piece Pair::* side, std::size_t places) {
    std::vector<Numbers> all;
    for (const Pair* pair : group) all.push_back(numbersOf((pair->*side).entry->name));
    std::vector<Numbers> layers(all.size());
    const std::size_t fewest = std::ranges::min(all, {}, &Numbers::size).size();
    for (std::size_t place = 0; place < fewest && layers[0].size() < places; ++place) {
        const auto [least, most] = std::ranges::minmax(all, {}, [&](const Numbers& each) { return each[place]; });
        for (std::size_t i = 0; i < all.size() && least[place] != most[place]; ++i)
            layers[i].push_back(all[i][place] - least[place]);
    }
    return layers;
}

/// Where both sides number the same layers, a tensor belongs to the layer with its number. Further numbers, such as
/// an expert's, may mean something else on each side, so they count only if most agree.
void keepLayers(const Group& group, std::size_t places) {
    const std::vector<Numbers> before = layersOf(group, &Pair::reference, places);
    const std::vector<Numbers> after = layersOf(group, &Pair::other, places);
    std::multimap<Numbers, Piece> misplaced;
    std::multiset<Numbers> wanted;
    for (std::size_t i = 0; i < after.size(); ++i) {
        if (before[i] == after[i]) continue;
        misplaced.emplace(after[i], group[i]->other);
        wanted.insert(before[i]);
    }
    if (!std::ranges::equal(wanted, misplaced | std::views::keys) || (places > 1 && 2 * wanted.size() >= group.size()))
        return;
    for (std::size_t i = 0; i < after.size(); ++i) {
        if (before[i] != after[i]) group[i]->other = misplaced.extract(misplaced.find(before[i])).mapped();
    }
}

/// Whether a shipped convention renames such a tensor so, in some layer, as `weight` becomes `gamma`.
bool isUsualRenaming(const Piece& reference, const Piece& other) {
    const auto renames = [](const Rule& rule, const Piece& from, const Piece& to) {
        return rule.other[0].hasItsTextsIn(to.entry->name) && rule.reference[0].match(from.entry->name) &&
               rule.other[0].match(to.entry->name);
    };
    return std::ranges::any_of(shippedConventions(), [&](const Convention& convention) {
        return std::ranges::any_of(convention.rules, [&](const Rule& rule) {
            return renames(rule, reference, other) || renames(rule, other, reference);
        });
    });
}

/// Whether two tensors of one layer hold each other's values, by the usual renamings, by their own names, or by how
/// their siblings were renamed.
bool changedPlaces(const Pair& first, const Pair& second, std::map<std::pair<Words, Words>, int>& renamings) {
    const int usualNow =
        int{isUsualRenaming(first.reference, first.other)} + isUsualRenaming(second.reference, second.other);
    const int usualThen =
        int{isUsualRenaming(first.reference, second.other)} + isUsualRenaming(second.reference, first.other);
    if (std::abs(usualThen - usualNow) == 2) return usualThen > usualNow;
    const Words a = roleOf(first.reference.entry->name);
    const Words b = roleOf(second.reference.entry->name);
    const Words toA = roleOf(first.other.entry->name);
    const Words toB = roleOf(second.other.entry->name);
    if (a == b || toA == toB) return false;
    const int byNameA = sharedWords(a, toB) - sharedWords(a, toA);
    const int byNameB = sharedWords(b, toA) - sharedWords(b, toB);
    // A pair is no evidence for itself.
    const int forA = renamings[{a, toB}] - (renamings[{a, toA}] - 1);
    const int forB = renamings[{b, toA}] - (renamings[{b, toB}] - 1);
    return std::min(byNameA, byNameB) > 0 ||
           (std::max(byNameA, byNameB) >= 0 && std::min(forA, forB) >= 0 && forA + forB > 0);
}

/// A bias belongs beside its weight: two that lie beside each other's exchange partners.
void keepBesideWeights(std::vector<Pair>& pairs) {
    std::map<std::string, std::set<std::string>> scopesOfWeights;
    std::map<std::pair<std::string, Shape>, Group> vectorsIn;
    for (Pair& pair : pairs) {
        const std::string scope = scopeOf(pair.other.entry->name);
        if (pair.reference.shape().size() > 1)
            scopesOfWeights[scopeOf(pair.reference.entry->name)].insert(scope);
        else if (pair.how == PairedBy::Content)
            vectorsIn[{scope, pair.other.shape()}].push_back(&pair);
    }
    const auto misplacedFrom = [&](const Pair& pair) -> std::optional<std::string> {
        const std::set<std::string>& homes = scopesOfWeights[scopeOf(pair.reference.entry->name)];
        if (homes.size() != 1 || homes.contains(scopeOf(pair.other.entry->name))) return std::nullopt;
        return *homes.begin();
    };
    for (const auto& [place, group] : vectorsIn) {
        const std::optional<std::string> home = group.size() == 1 ? misplacedFrom(*group[0]) : std::nullopt;
        const auto there = home ? vectorsIn.find({*home, place.second}) : vectorsIn.end();
        if (there != vectorsIn.end() && there->second.size() == 1 && misplacedFrom(*there->second[0]) == place.first)
            std::swap(group[0]->other, there->second[0]->other);
    }
}

/// By how much the numbers of a name differ from those of its sibling, where they do. Empty if it is no sibling.
Numbers layerShiftOf(const std::string& name, const std::string& sibling) {
    const Numbers own = numbersOf(name);
    Numbers shift = numbersOf(sibling);
    if (own.size() != shift.size()) return {};
    std::ranges::transform(own, shift, shift.begin(), std::minus{});
    std::erase(shift, 0);
    return shift;
}

/// The free tensors of one side, by role.
class FreeByRole {
public:
    explicit FreeByRole(const Entries& free) {
        for (const TensorEntry* entry : free) m_entries[roleOf(entry->name)].push_back(entry);
    }

    [[nodiscard]] Entries siblingsOf(const TensorEntry* entry) { return m_entries[roleOf(entry->name)]; }
    void remove(const TensorEntry* entry) { std::erase(m_entries[roleOf(entry->name)], entry); }

    /// For each of `models`, its sibling that lies so many layers on. Empty if one is missing.
    [[nodiscard]] Entries shifted(const Entries& models, const Numbers& shift) {
        Entries found;
        for (const TensorEntry* model : models) {
            const Entries& siblings = m_entries[roleOf(model->name)];
            const auto sibling = std::ranges::find(
                siblings, shift, [&](const TensorEntry* each) { return layerShiftOf(each->name, model->name); });
            if (sibling == siblings.end() || std::ranges::count(found, *sibling) > 0) return {};
            found.push_back(*sibling);
        }
        return found;
    }

private:
    std::map<Words, Entries> m_entries;
};

/// A tensor, and the one or several of the other side that it holds.
struct Precedent {
    const TensorEntry* whole = nullptr;
    bool inReference = false;
    std::size_t axis = 0;
    Entries parts;
};

/// One for each role, from the pairs that were found by content.
std::vector<Precedent> precedentsIn(const std::vector<Pair>& pairs) {
    std::vector<Precedent> precedents;
    std::set<std::pair<Words, Words>> seen;
    const TensorEntry* previous = nullptr;
    for (const Pair& pair : pairs) {
        if (pair.how != PairedBy::Content) continue;
        const bool inReference = pair.reference.part.has_value();
        const Piece& whole = inReference ? pair.reference : pair.other;
        const TensorEntry* part = (inReference ? pair.other : pair.reference).entry;
        if (std::exchange(previous, whole.entry) != whole.entry &&
            seen.emplace(roleOf(whole.entry->name), roleOf(part->name)).second)
            precedents.push_back({whole.entry, inReference, whole.part.value_or(Piece::Part{}).axis, {}});
        if (!precedents.empty() && precedents.back().whole == whole.entry) precedents.back().parts.push_back(part);
    }
    return precedents;
}

/// Where the fused name mentions what sets each part's name apart: 0, 1, 2 for q, k and v in "qkv_proj". They
/// also lie so in one that does not mention them.
std::optional<std::size_t> placeInName(const Words& own, const Words& shared, const Words& fused) {
    std::string distinct;
    for (const std::string& word : fused) distinct += std::ranges::count(shared, word) == 0 ? word : "";
    for (const std::string& word : own) {
        if (std::ranges::count(shared, word) > 0) continue;
        const std::size_t place = distinct.ends_with("qkv") ? distinct.rfind(word[0]) : distinct.rfind(word);
        const bool spelled = word.size() > 1 || distinct.ends_with("qkv") || std::ranges::count(fused, word) > 0;
        if (place != std::string::npos && spelled) return place;
    }
    // Transformers joins the gates of its experts, which GGUF calls "exps", above their up projections.
    if (std::ranges::count(own, "exps") > 0) return std::ranges::count(own, "gate") > 0 ? 0 : 1;
    const std::size_t usual =
        own.size() == 1 && own[0].size() == 1 ? std::string_view("qkv").find(own[0]) : std::string::npos;
    return usual == std::string::npos ? std::nullopt : std::optional(usual);
}

/// Of a pair with a fused side: the other one.
const Piece& unfusedSideOf(const Pair& pair) {
    return pair.other.part ? pair.reference : pair.other;
}

/// The parts that a graph sends into another branch than their own, by their pairs. Empty unless it shows them all.
std::optional<std::vector<std::size_t>> inOthersBranches(const std::vector<Pair>& pairs, const TensorEntry& fused,
                                                         const std::map<std::int64_t, std::size_t>& parts) {
    if (usesOf(fused.use).size() != 1) return std::nullopt;
    const std::vector<Branch>& branches = fused.use->wiring->operators[fused.use->order].parts;
    if (branches.size() != parts.size()) return std::nullopt;
    std::vector<std::size_t> strays;
    for (std::size_t place = 0; const auto& [begin, i] : parts) {
        const Piece& part = unfusedSideOf(pairs[i]);
        const Branch own = part.entry->use ? branchInGraphOf(part) : branchNamedBy(part.entry->name);
        const Branch found = branches[place++];
        if (own == Branch::Unknown || found == Branch::Unknown) return std::nullopt;
        if (own != found && !isConstant(part)) strays.push_back(i);
    }
    return strays;
}

}  // namespace

Words kinOf(const std::string& name) {
    Words kin = roleOf(blockOf(name));
    kin.push_back(name.substr(blockOf(name).size()));
    return kin;
}

Numbers numbersOf(std::string name) {
    std::ranges::replace_if(name, [](char c) { return !isDigit(c); }, ' ');
    Numbers numbers;
    for (const std::string& word : wordsOf(name)) numbers.push_back(parseInteger(word).value_or(0));
    return numbers;
}

Words roleOf(std::string_view name) {
    std::string letters(name);
    std::ranges::replace_if(letters, isDigit, ' ');
    Words words = wordsOf(letters);
    // "wq" is the weight of q.
    for (std::string& word : words) word.erase(0, word.size() == 2 && word[0] == 'w' ? 1 : 0);
    return words;
}

int sharedWords(const Words& a, const Words& b) {
    return static_cast<int>(std::ranges::count_if(a, [&](const std::string& word) {
        return std::ranges::any_of(b, [&](const std::string& each) {
            return word == each || (word[0] == each[0] && std::min(word.size(), each.size()) == 1);
        });
    }));
}

bool isGuess(const Pair& pair) {
    return pair.how >= PairedBy::Content && isConstant(pair.reference);
}

void pairLeftoversLikeSiblings(Pairing& pairing) {
    if (pairing.freeReferences.empty() || pairing.freeOthers.empty()) return;
    FreeByRole references(pairing.freeReferences);
    FreeByRole others(pairing.freeOthers);
    for (const Precedent& precedent : precedentsIn(pairing.pairs)) {
        FreeByRole& wholes = precedent.inReference ? references : others;
        FreeByRole& partners = precedent.inReference ? others : references;
        const Entries leftovers = wholes.siblingsOf(precedent.whole);
        if (leftovers.size() > kMostLeftovers || partners.siblingsOf(precedent.parts[0]).size() > kMostLeftovers)
            continue;
        for (const TensorEntry* whole : leftovers) {
            const Numbers shift = layerShiftOf(whole->name, precedent.whole->name);
            const Entries parts = shift.empty() ? Entries{} : partners.shifted(precedent.parts, shift);
            const Entries alone{whole};
            if (parts.empty() || !pairing.add(precedent.inReference ? alone : parts,
                                              precedent.inReference ? parts : alone, precedent.axis, PairedBy::Content))
                continue;
            wholes.remove(whole);
            for (const TensorEntry* part : parts) partners.remove(part);
        }
    }
    pairing.dropPaired();
}

void pairLikeSiblings(std::vector<Pair>& pairs) {
    std::map<std::pair<Words, Words>, int> renamings;
    std::map<std::tuple<Numbers, Shape, Shape>, Group> layers;
    for (Pair& pair : pairs) {
        if (pair.how != PairedBy::Content) continue;
        ++renamings[{roleOf(pair.reference.entry->name), roleOf(pair.other.entry->name)}];
        // Keras numbers the tensors within a layer.
        const std::string& name = pair.other.entry->name;
        layers[{numbersOf(name.substr(0, name.rfind("/vars/"))), pair.reference.shape(), pair.other.shape()}].push_back(
            &pair);
    }
    for (const auto& [key, group] : layers) {
        for (std::size_t b = 1; b < group.size() && group.size() <= kLargestRoleGroup; ++b) {
            for (std::size_t a = 0; a < b; ++a) {
                if (changedPlaces(*group[a], *group[b], renamings)) std::swap(group[a]->other, group[b]->other);
            }
        }
    }
    keepBesideWeights(pairs);

    std::map<std::tuple<Words, Words, Shape, Shape, std::int64_t>, Group> roles;
    for (Pair& pair : pairs) {
        // A graph has the numbers that Keras gave its layers as they were made, and a file numbers them as they run.
        const bool hasOtherNumbers = pair.other.entry->use && namesKerasVariable(pair.reference.entry->name);
        if (pair.how != PairedBy::Content || hasSerialName(*pair.reference.entry) || hasSerialName(*pair.other.entry) ||
            hasOtherNumbers)
            continue;
        roles[{roleOf(pair.reference.entry->name), roleOf(pair.other.entry->name), pair.reference.shape(),
               pair.other.shape(), pair.reference.part.value_or(Piece::Part{}).begin}]
            .push_back(&pair);
    }
    std::map<std::pair<Words, Shape>, std::size_t> sizeOfRole;
    for (const auto& [key, group] : roles) sizeOfRole[{std::get<0>(key), std::get<2>(key)}] += group.size();
    for (const auto& [key, group] : roles) {
        if (kMostRenamings * group.size() < sizeOfRole[{std::get<0>(key), std::get<2>(key)}]) continue;
        for (const std::size_t places : {std::size_t{1}, SIZE_MAX}) keepLayers(group, places);
    }
}

std::vector<std::size_t> fusedOutOfOrder(const std::vector<Pair>& pairs) {
    // An exporter numbers its constants as they run, which is not how they were fused. So a part goes by its branch.
    const auto nameAt = [&](std::size_t i) -> std::string {
        constexpr std::array kNames{"", "q", "k", "v", "gate", "up"};
        const Piece& part = unfusedSideOf(pairs[i]);
        const Branch branch = branchInGraphOf(part);
        return branch == Branch::Unknown ? part.entry->name : kNames.at(static_cast<std::size_t>(branch));
    };
    // Those of one operator, as the gates of TFLite's LSTM, go by their places there.
    const auto numbersAt = [&](std::size_t i) -> Numbers {
        const TensorEntry& part = *unfusedSideOf(pairs[i]).entry;
        if (!hasSerialName(part) || nameAt(i) != part.name || usesOf(part.use).empty()) return numbersOf(nameAt(i));
        const std::vector<Wiring::Read>& reads = part.use->wiring->operators[part.use->order].constants;
        if (std::ranges::count(reads, part.use->role, &Wiring::Read::role) < 2) return numbersOf(part.name);
        return {part.use->order, std::ranges::find(reads, part.use->constant, &Wiring::Read::constant) - reads.begin()};
    };
    std::map<const TensorEntry*, std::map<std::int64_t, std::size_t>> partsOf;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const Piece& fused = pairs[i].other.part ? pairs[i].other : pairs[i].reference;
        const bool isCopyInGraph = pairs[i].how == PairedBy::Tie && fused.entry->use && !pairs[i].reference.part;
        if ((pairs[i].how == PairedBy::Content || isCopyInGraph) && fused.part)
            partsOf[fused.entry][fused.part->begin] = i;
    }
    std::map<Words, std::map<std::size_t, int>> placesOfRole;
    for (const auto& [fused, parts] : partsOf) {
        for (std::size_t place = 0; const auto& [begin, i] : parts) ++placesOfRole[roleOf(nameAt(i))][place++];
    }
    std::vector<std::size_t> wrong;
    for (const auto& [fused, parts] : partsOf) {
        if (const auto strays = inOthersBranches(pairs, *fused, parts)) {
            wrong.insert(wrong.end(), strays->begin(), strays->end());
            continue;
        }
        Words shared = roleOf(nameAt(parts.begin()->second));
        for (const auto& [begin, i] : parts)
            std::erase_if(shared, [role = roleOf(nameAt(i))](const std::string& word) {
                return std::ranges::count(role, word) == 0;
            });
        // Parts of one role, as shards are, go by their numbers.
        std::vector<std::pair<std::optional<std::size_t>, Numbers>> keys;
        for (const auto& [begin, i] : parts) {
            const Words role = roleOf(nameAt(i));
            keys.emplace_back(role == shared ? 0 : placeInName(role, shared, roleOf(fused->name)), numbersAt(i));
        }
        auto sorted = keys;
        std::ranges::sort(sorted);
        std::vector<std::size_t> misplaced;
        for (std::size_t place = 0; const auto& [begin, i] : parts) {
            const std::map<std::size_t, int>& counts = placesOfRole[roleOf(nameAt(i))];
            const auto isRival = [&](const auto& each) {
                return each.first != place && each.second >= counts.at(place);
            };
            if (sorted[0].first ? keys[place] != sorted[place] : std::ranges::any_of(counts, isRival))
                misplaced.push_back(i);
            ++place;
        }
        // Constant parts, such as fresh biases, fit any place.
        const auto isConstantPart = [&](const auto& part) { return isConstant(pairs[part.second].other); };
        if (!misplaced.empty() && std::ranges::none_of(parts, isConstantPart))
            wrong.insert(wrong.end(), misplaced.begin(), misplaced.end());
    }
    return wrong;
}

}  // namespace layoutscope::auditing
