#include "core/analysis/audit/siblings.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

using Numbers = std::vector<std::int64_t>;
using Group = std::vector<Pair*>;

/// Each two of a group are tried against each other, so a larger one is passed over.
constexpr std::size_t kLargestRoleGroup = 64;

Numbers numbersOf(std::string name) {
    std::ranges::replace_if(name, [](char c) { return !isDigit(c); }, ' ');
    Numbers numbers;
    for (const std::string& word : wordsOf(name)) numbers.push_back(parseInteger(word).value_or(0));
    return numbers;
}

/// The first number in which the names on one side differ, counted from its least. Empty if there is none.
Numbers layersOf(const Group& group, Piece Pair::* side) {
    std::vector<Numbers> all;
    for (const Pair* pair : group) all.push_back(numbersOf((pair->*side).entry->name));
    for (std::size_t place = 0;; ++place) {
        Numbers layers;
        for (const Numbers& numbers : all) {
            if (place >= numbers.size()) return {};
            layers.push_back(numbers[place]);
        }
        const auto [least, most] = std::ranges::minmax(layers);
        for (std::int64_t& layer : layers) layer -= least;
        if (least != most) return layers;
    }
}

/// Where both sides number the same layers, a tensor belongs to the layer with its number.
void keepLayers(const Group& group) {
    const Numbers before = layersOf(group, &Pair::reference);
    const Numbers after = layersOf(group, &Pair::other);
    if (std::multiset(before.begin(), before.end()) != std::multiset(after.begin(), after.end())) return;
    std::multimap<std::int64_t, Piece> misplaced;
    for (std::size_t i = 0; i < after.size(); ++i) {
        if (before[i] != after[i]) misplaced.emplace(after[i], group[i]->other);
    }
    for (std::size_t i = 0; i < after.size(); ++i) {
        if (before[i] != after[i]) group[i]->other = misplaced.extract(misplaced.find(before[i])).mapped();
    }
}

/// Within a layer, two tensors exchange partners if that suits their own names, or how their siblings were renamed.
void keepRoles(const Group& group, std::map<std::pair<Words, Words>, int>& renamings) {
    for (std::size_t second = 1; second < group.size() && group.size() <= kLargestRoleGroup; ++second) {
        for (std::size_t first = 0; first < second; ++first) {
            const Words a = roleOf(group[first]->reference.entry->name);
            const Words b = roleOf(group[second]->reference.entry->name);
            const Words toA = roleOf(group[first]->other.entry->name);
            const Words toB = roleOf(group[second]->other.entry->name);
            if (a == b || toA == toB) continue;
            const auto [leastByName, mostByName] = std::pair<int, int>(
                std::minmax(sharedWords(a, toB) - sharedWords(a, toA), sharedWords(b, toA) - sharedWords(b, toB)));
            // A pair is no evidence for itself.
            const int forA = renamings[{a, toB}] - (renamings[{a, toA}] - 1);
            const int forB = renamings[{b, toA}] - (renamings[{b, toB}] - 1);
            if (leastByName > 0 || (mostByName >= 0 && std::min(forA, forB) >= 0 && forA + forB > 0))
                std::swap(group[first]->other, group[second]->other);
        }
    }
}

/// Where the fused name mentions what sets each part's name apart: 0, 1, 2 for q, k and v in "qkv_proj".
std::optional<std::size_t> placeInName(const Words& own, const Words& shared, const Words& fused) {
    std::string distinct;
    for (const std::string& word : fused) distinct += std::ranges::count(shared, word) == 0 ? word : "";
    for (const std::string& word : own) {
        if (std::ranges::count(shared, word) > 0) continue;
        const std::size_t place = distinct.ends_with("qkv") ? distinct.rfind(word[0]) : distinct.rfind(word);
        const bool spelled = word.size() > 1 || distinct.ends_with("qkv") || std::ranges::count(fused, word) > 0;
        if (place != std::string::npos && spelled) return place;
    }
    return std::nullopt;
}

}  // namespace

Words roleOf(std::string_view name) {
    std::string letters(name);
    std::ranges::replace_if(letters, isDigit, ' ');
    return wordsOf(letters);
}

int sharedWords(const Words& a, const Words& b) {
    return static_cast<int>(std::ranges::count_if(a, [&](const std::string& word) {
        return std::ranges::any_of(b, [&](const std::string& each) {
            return word == each || (word[0] == each[0] && std::min(word.size(), each.size()) == 1);
        });
    }));
}

void pairLikeSiblings(std::vector<Pair>& pairs) {
    std::map<std::pair<Words, Words>, int> renamings;
    std::map<std::tuple<Numbers, Shape, Shape>, Group> layers;
    for (Pair& pair : pairs) {
        if (pair.how != PairedBy::Content) continue;
        ++renamings[{roleOf(pair.reference.entry->name), roleOf(pair.other.entry->name)}];
        layers[{numbersOf(pair.other.entry->name), pair.reference.shape(), pair.other.shape()}].push_back(&pair);
    }
    for (const auto& [key, group] : layers) keepRoles(group, renamings);

    std::map<std::tuple<Words, Words, Shape, Shape, std::int64_t>, Group> roles;
    for (Pair& pair : pairs) {
        if (pair.how != PairedBy::Content) continue;
        roles[{roleOf(pair.reference.entry->name), roleOf(pair.other.entry->name), pair.reference.shape(),
               pair.other.shape(), pair.reference.part.value_or(Piece::Part{}).begin}]
            .push_back(&pair);
    }
    for (const auto& [key, group] : roles) keepLayers(group);
}

std::vector<std::size_t> fusedOutOfOrder(const std::vector<Pair>& pairs) {
    const auto nameAt = [&](std::size_t i) {
        return (pairs[i].other.part ? pairs[i].reference : pairs[i].other).entry->name;
    };
    std::map<const TensorEntry*, std::map<std::int64_t, std::size_t>> partsOf;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const Piece& fused = pairs[i].other.part ? pairs[i].other : pairs[i].reference;
        if (pairs[i].how == PairedBy::Content && fused.part) partsOf[fused.entry][fused.part->begin] = i;
    }
    std::map<Words, std::map<std::size_t, int>> placesOfRole;
    for (const auto& [fused, parts] : partsOf) {
        for (std::size_t place = 0; const auto& [begin, i] : parts) ++placesOfRole[roleOf(nameAt(i))][place++];
    }
    std::vector<std::size_t> wrong;
    for (const auto& [fused, parts] : partsOf) {
        Words shared = roleOf(nameAt(parts.begin()->second));
        for (const auto& [begin, i] : parts)
            std::erase_if(shared, [role = roleOf(nameAt(i))](const std::string& word) {
                return std::ranges::count(role, word) == 0;
            });
        // Parts of one role, as shards are, go by their numbers.
        std::vector<std::pair<std::optional<std::size_t>, Numbers>> keys;
        for (const auto& [begin, i] : parts) {
            const Words role = roleOf(nameAt(i));
            keys.emplace_back(role == shared ? 0 : placeInName(role, shared, roleOf(fused->name)),
                              numbersOf(nameAt(i)));
        }
        auto sorted = keys;
        std::ranges::sort(sorted);
        for (std::size_t place = 0; const auto& [begin, i] : parts) {
            const std::map<std::size_t, int>& counts = placesOfRole[roleOf(nameAt(i))];
            const auto isRival = [&](const auto& each) {
                return each.first != place && each.second >= counts.at(place);
            };
            if (sorted[0].first ? keys[place] != sorted[place] : std::ranges::any_of(counts, isRival))
                wrong.push_back(i);
            ++place;
        }
    }
    return wrong;
}

}  // namespace layoutscope::auditing
