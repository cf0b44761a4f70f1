#include "core/analysis/audit/turns.h"

#include <algorithm>

#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/precedence.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"

namespace layoutscope::auditing {
namespace {

using Places = std::vector<std::size_t>;

/// Each two of a block are tried against each other, so a larger one is passed over.
constexpr std::size_t kLargestBlock = 64;

class Turns {
public:
    /// Those that are known to have been exchanged are left out, so that their neighbours are not blamed. So are
    /// constants with several names, and layers that no input reaches, as in DETR's first decoder block: neither has
    /// one turn.
    Turns(const std::vector<Pair>& pairs, const std::set<std::size_t>& exchanged) : m_pairs(pairs) {
        std::set<const TensorEntry*> shared;
        for (const Pair& pair : pairs) {
            if (pair.how == PairedBy::Tie) shared.insert(pair.other.entry);
        }
        for (std::size_t i = 0; i < pairs.size(); ++i) {
            const Pair& pair = pairs[i];
            const std::optional<ConstantUse>& use = pair.other.entry->use;
            if (!pair.reference.entry->use && use && use->wiring && use->role == ConstantRole::Weight &&
                use->wiring->operators[use->order].turn == use->order && pair.how != PairedBy::Hand &&
                !shared.contains(pair.other.entry) && !pair.other.part && !exchanged.contains(i) &&
                !isConstant(pair.reference))
                m_blocks[blockOf(pair.reference.entry->name)].push_back(i);
        }
        m_outside = std::move(m_blocks[""]);
        for (auto& [block, members] : m_blocks) {
            if (members.size() > kLargestBlock) std::erase_if(members, [&](std::size_t each) { return isNamed(each); });
        }
        std::erase_if(m_blocks,
                      [](const auto& block) { return block.second.empty() || block.second.size() > kLargestBlock; });
    }

    [[nodiscard]] std::set<std::size_t> missed() const {
        std::set<std::size_t> wrong;
        // For each two layers of one shape: the blocks in which the first comes first, and those in which it does not.
        std::map<std::pair<std::string, std::string>, std::array<std::vector<std::array<std::size_t, 2>>, 2>> orders;
        for (const auto& [block, members] : m_blocks) {
            for (const std::size_t a : members) {
                for (const std::size_t b : members) {
                    if (!haveOneShape(a, b) || !feeds(useOf(a), useOf(b))) continue;
                    const std::string first = nameOf(a).substr(block.size());
                    const std::string second = nameOf(b).substr(block.size());
                    const std::string kin = block.substr(0, block.rfind('.') + 1);
                    orders[{kin + std::min(first, second), std::max(first, second)}][first < second ? 0 : 1].push_back(
                        {a, b});
                    if (mustFollow(a, b)) wrong.insert({a, b});
                }
            }
            addIntruders(members, wrong);
            addForeignBranches(members, wrong);
        }
        addCrossedHalves(wrong);
        for (const auto& [layers, ways] : orders) {
            for (const std::size_t way : {0, 1}) {
                for (const auto& [a, b] : ways[way]) {
                    // Where the blocks are evenly divided, the names of the constants are believed.
                    const std::size_t support = ways[way].size() + (isNamed(a) && isNamed(b) ? 1 : 0);
                    if (support <= ways[1 - way].size() && !mustFollow(b, a)) wrong.insert({a, b});
                }
            }
        }
        return wrong;
    }

private:
    [[nodiscard]] const std::string& nameOf(std::size_t place) const { return m_pairs[place].reference.entry->name; }
    [[nodiscard]] const ConstantUse& useOf(std::size_t place) const { return *m_pairs[place].other.entry->use; }
    [[nodiscard]] bool haveOneShape(std::size_t a, std::size_t b) const {
        return m_pairs[a].reference.shape() == m_pairs[b].reference.shape() ||
               m_pairs[a].reference.entry->shape == m_pairs[b].reference.entry->shape;
    }
    [[nodiscard]] bool isNamed(std::size_t place) const { return m_pairs[place].how < PairedBy::Content; }
    [[nodiscard]] bool mustFollow(std::size_t later, std::size_t earlier) const {
        return namesLaterLayer(nameOf(later), nameOf(earlier));
    }

    /// A layer that belongs to no block cannot run in the middle of one. It has changed places with the block's last.
    void addIntruders(const Places& members, std::set<std::size_t>& wrong) const {
        const auto [first, last] =
            std::ranges::minmax(members, {}, [&](std::size_t member) { return useOf(member).order; });
        for (const std::size_t outsider : m_outside) {
            if (haveOneShape(last, outsider) && useOf(first).order < useOf(outsider).order &&
                feeds(useOf(outsider), useOf(last)) && feeds(useOf(first), useOf(outsider)))
                wrong.insert({outsider, last});
        }
    }

    /// Keys and values run beside their queries. One that feeds them is in an earlier attention of the block, and has
    /// changed places with that attention's own, which then feeds nothing of it.
    void addForeignBranches(const Places& members, std::set<std::size_t>& wrong) const {
        const auto feedsOwn = [&](std::size_t from, bool onlyQueries) {
            return std::ranges::any_of(members, [&](std::size_t to) {
                return (!onlyQueries || branchNamedBy(nameOf(to)) == Branch::Query) &&
                       scopeOf(layerOf(nameOf(to))) == scopeOf(layerOf(nameOf(from))) && feeds(useOf(from), useOf(to));
            });
        };
        for (const std::size_t early : members) {
            const Branch branch = branchNamedBy(nameOf(early));
            if ((branch != Branch::Key && branch != Branch::Value) || !feedsOwn(early, true)) continue;
            for (const std::size_t late : members) {
                if (branchNamedBy(nameOf(late)) == branch && haveOneShape(early, late) && !feedsOwn(late, false))
                    wrong.insert({early, late});
            }
        }
    }

    /// Outside the blocks, a decoder's layer cannot feed its namesake in the encoder.
    void addCrossedHalves(std::set<std::size_t>& wrong) const {
        constexpr std::string_view kDecoder = "decoder.";
        std::map<std::string, std::size_t> byName;
        for (const std::size_t place : m_outside) byName[nameOf(place)] = place;
        for (const auto& [name, place] : byName) {
            const std::size_t at = name.find(kDecoder);
            if (at == std::string::npos) continue;
            const auto twin = byName.find(std::string(name).replace(at, kDecoder.size(), "encoder."));
            if (twin != byName.end() && haveOneShape(place, twin->second) && feeds(useOf(place), useOf(twin->second)))
                wrong.insert({place, twin->second});
        }
    }

    const std::vector<Pair>& m_pairs;
    std::map<std::string, Places> m_blocks;
    Places m_outside;
};

/// An optimiser keeps the names of the operators that it keeps. Two constants have changed places if the second graph
/// reads each under the name that read the other in the first.
std::set<std::size_t> readByEachOthersOperators(const std::vector<Pair>& pairs) {
    // Of several, the first by name, since parallel ones may run in any order.
    const auto readerOf = [](const TensorEntry& entry) {
        std::set<std::string> names;
        for (const Wiring::Use& use : usesOf(entry.use)) names.insert(entry.use->wiring->operators[use.order].names[0]);
        return names.empty() ? "" : *names.begin();
    };
    std::map<std::tuple<std::string, std::string, Shape>, std::size_t> moves;
    std::int64_t majority = 0;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const auto& [before, after, how] = pairs[i];
        if (!before.entry->use || !after.entry->use || before.count() < 2 || isGraphSetting(*after.entry) ||
            how == PairedBy::Hand)
            continue;
        const std::array names{readerOf(*before.entry), readerOf(*after.entry)};
        majority += names[0] == names[1] ? 1 : -1;
        if (names[0] != names[1]) moves[{names[0], names[1], before.shape()}] = i;
    }
    std::set<std::size_t> wrong;
    for (const auto& [move, i] : moves) {
        const auto back = moves.find({std::get<1>(move), std::get<0>(move), std::get<2>(move)});
        if (majority >= 0 && back != moves.end() && !areIndistinguishable(pairs[i], pairs[back->second]))
            wrong.insert(i);
    }
    return wrong;
}

}  // namespace

std::set<std::size_t> outOfTurn(const std::vector<Pair>& pairs, const Checkpoint& reference) {
    std::set<std::size_t> wrong = exchangedConstants(pairs, reference);
    wrong.merge(readByEachOthersOperators(pairs));
    wrong.merge(exchangedLayers(pairs, wrong));
    wrong.merge(Turns(pairs, wrong).missed());
    // The parts of a fused constant run together.
    std::set<const TensorEntry*> constants;
    for (const std::size_t place : wrong) constants.insert(pairs[place].other.entry);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        if (pairs[i].other.part && constants.contains(pairs[i].other.entry)) wrong.insert(i);
    }
    return wrong;
}

}  // namespace layoutscope::auditing
