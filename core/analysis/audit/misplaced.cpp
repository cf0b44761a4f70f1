#include "core/analysis/audit/misplaced.h"

#include <algorithm>
#include <ranges>

#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

using schemes::isAmong;
using Places = std::vector<std::size_t>;

/// Each two of a block are tried against each other, so a larger one is passed over.
constexpr std::size_t kLargestBlock = 64;

class Turns {
public:
    /// Of the weights that only their values have paired.
    explicit Turns(const std::vector<Pair>& pairs) : m_pairs(pairs) {
        for (std::size_t i = 0; i < pairs.size(); ++i) {
            const Pair& pair = pairs[i];
            const std::optional<ConstantUse>& use = pair.other.entry->use;
            if (!pair.reference.entry->use && use && use->wiring && use->role == ConstantRole::Weight &&
                (pair.how == PairedBy::Content || pair.how == PairedBy::Operator) && !pair.reference.part &&
                !pair.other.part && !isConstant(pair.reference))
                m_blocks[blockOf(pair.reference.entry->name)].push_back(i);
        }
        m_outside = std::move(m_blocks[""]);
        std::erase_if(m_blocks,
                      [](const auto& block) { return block.first.empty() || block.second.size() > kLargestBlock; });
    }

    [[nodiscard]] std::set<std::size_t> missed() const {
        std::set<std::size_t> wrong;
        // For each two layers of one shape: the blocks in which the first comes first, and those in which it does not.
        std::map<std::pair<std::string, std::string>, std::array<std::vector<std::array<std::size_t, 2>>, 2>> orders;
        for (const auto& [block, members] : m_blocks) {
            for (const std::size_t a : members) {
                for (const std::size_t b : members) {
                    if (m_pairs[a].reference.shape() != m_pairs[b].reference.shape() || !feeds(useOf(a), useOf(b)))
                        continue;
                    const std::string first = nameOf(a).substr(block.size());
                    const std::string second = nameOf(b).substr(block.size());
                    const std::string kin = block.substr(0, block.rfind('.') + 1);
                    orders[{kin + std::min(first, second), std::max(first, second)}][first < second ? 0 : 1].push_back(
                        {a, b});
                    if (mustFollow(a, b)) wrong.insert({a, b});
                }
            }
            addIntruders(members, wrong);
        }
        for (const auto& [layers, ways] : orders) {
            for (const std::size_t way : {0, 1}) {
                for (const auto& [a, b] : ways[way]) {
                    if (ways[way].size() <= ways[1 - way].size() && !mustFollow(b, a)) wrong.insert({a, b});
                }
            }
        }
        return wrong;
    }

private:
    [[nodiscard]] const std::string& nameOf(std::size_t place) const { return m_pairs[place].reference.entry->name; }
    [[nodiscard]] const ConstantUse& useOf(std::size_t place) const { return *m_pairs[place].other.entry->use; }

    /// By their names: an attention's output comes after its inputs, and norm2 after norm1.
    [[nodiscard]] bool mustFollow(std::size_t later, std::size_t earlier) const {
        const std::string& after = nameOf(later);
        const std::string& before = nameOf(earlier);
        if (scopeOf(layerOf(after)) != scopeOf(layerOf(before))) return false;
        return (isAttention(branchNamedBy(before)) &&
                isAmong(leafOf(layerOf(after)), "o o_proj out_proj out_lin wo")) ||
               (isAmong(leafOf(layerOf(after)), "norm2 ln_2 layer_norm2 layernorm_after post_attention_layernorm") &&
                isAmong(leafOf(layerOf(before)), "norm1 ln_1 layer_norm1 layernorm_before input_layernorm"));
    }

    /// A layer that belongs to no block cannot run in the middle of one. It has changed places with the block's last.
    void addIntruders(const Places& members, std::set<std::size_t>& wrong) const {
        const auto [first, last] =
            std::ranges::minmax(members, {}, [&](std::size_t member) { return useOf(member).order; });
        for (const std::size_t outsider : m_outside) {
            if (m_pairs[last].reference.shape() == m_pairs[outsider].reference.shape() &&
                useOf(first).order < useOf(outsider).order && feeds(useOf(outsider), useOf(last)) &&
                feeds(useOf(first), useOf(outsider)))
                wrong.insert({outsider, last});
        }
    }

    const std::vector<Pair>& m_pairs;
    std::map<std::string, Places> m_blocks;
    Places m_outside;
};

/// Whether its operator reads a constant in place of an input, as pnnx makes it do with a tied head.
bool isUnfed(const TensorEntry& table) {
    const ConstantUse& use = *table.use;
    return use.wiring && use.axes.find('o') != std::string::npos &&
           std::ranges::any_of(use.wiring->operators[use.order].constants, [&](const Wiring::Read& read) {
               return read.constant != use.constant && read.role == ConstantRole::Operand;
           });
}

/// A bias has gone with its weight, so both are objected to.
void objectToBranches(const std::vector<Pair>& pairs, std::vector<Expectation>& expectations) {
    constexpr std::array kNames{"", "query", "key", "value", "gate", "gated values"};
    std::map<std::string, Branch> strays;
    for (const Pair& pair : pairs) {
        const std::optional<ConstantUse>& use = pair.other.entry->use;
        // Equal weights fit any branch, and a graph's own names say nothing for sure.
        if (!use || !use->wiring || pair.other.part || pair.reference.entry->use || pair.how == PairedBy::Tie) continue;
        const Branch named = branchNamedBy(pair.reference.entry->name);
        const Branch found = use->wiring->operators[use->order].branch;
        if (named != Branch::Unknown && found != Branch::Unknown && named != found &&
            isAttention(named) == isAttention(found) && !isConstant(pair.reference))
            strays[layerOf(pair.reference.entry->name)] = found;
    }
    for (std::size_t i = 0; i < pairs.size() && !strays.empty(); ++i) {
        const auto stray = strays.find(layerOf(pairs[i].reference.entry->name));
        if (stray == strays.end()) continue;
        expectations[i].objection = Objection::WrongRole;
        expectations[i].subject = kNames.at(static_cast<std::size_t>(stray->second));
    }
}

/// Tensor parallelism splits a unit's first layers by their outputs, and its last by its inputs, so that each rank can
/// run its own share of both. Sharding only to save memory, as FSDP does, splits the norms too, and has no such rule.
void objectToAxes(const std::vector<Pair>& pairs, const Listing& reference, std::vector<Expectation>& expectations) {
    const auto isSplitNorm = [](const Pair& pair) {
        const std::string& name = pair.reference.entry->name;
        // A norm of queries or keys is split with their heads.
        return pair.how == PairedBy::Rank && pair.reference.part && pair.reference.shape().size() == 1 &&
               leafOf(name) == "weight" && !isAmong(leafOf(layerOf(name)), "q_norm k_norm q_layernorm k_layernorm");
    };
    if (std::ranges::any_of(pairs, isSplitNorm)) return;
    const bool isGpt2 = keepsInputsFirst(reference);
    std::map<std::size_t, bool> splitsInputs;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const Piece& piece = pairs[i].reference;
        const std::string& name = piece.entry->name;
        if (pairs[i].how == PairedBy::Rank && piece.part && piece.shape().size() == 2 &&
            (namesOpeningLayer(name) || namesClosingLayer(name)) && namesParameter(name))
            splitsInputs[i] = (isGpt2 || leafOf(name) == "kernel") == (piece.part->axis == 0);
    }
    // A plan that gathers the results after each layer splits them all by their outputs. One stray does not undo that.
    const auto closesByInputs = [&](const auto& split) {
        return split.second && namesClosingLayer(pairs[split.first].reference.entry->name);
    };
    const auto closesByOutputs = [&](const auto& split) {
        return !split.second && namesClosingLayer(pairs[split.first].reference.entry->name);
    };
    const bool gathers =
        2 * std::ranges::count_if(splitsInputs, closesByInputs) < std::ranges::count_if(splitsInputs, closesByOutputs);
    for (const auto& [i, byInputs] : splitsInputs) {
        if (byInputs == (!gathers && namesClosingLayer(pairs[i].reference.entry->name))) continue;
        expectations[i].objection = Objection::ShardedAlongWrongAxis;
        expectations[i].subject = byInputs ? "outputs" : "inputs";
    }
}

}  // namespace

void objectToGraph(const std::vector<Pair>& pairs, const Checkpoint& other, std::vector<Expectation>& expectations) {
    // A folder may hold a graph beside other files.
    if (!other.isGraph() || other.listing()->format == "folder") return;
    for (const std::size_t place : Turns(pairs).missed()) expectations[place].objection = Objection::OutOfTurn;
    objectToBranches(pairs, expectations);
    const bool referenceIsGraph =
        std::ranges::any_of(pairs, [](const Pair& pair) { return pair.reference.entry->use.has_value(); });
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const TensorEntry& before = *pairs[i].reference.entry;
        const TensorEntry& after = *pairs[i].other.entry;
        if (!after.use) {
            if ((before.use || !referenceIsGraph) && !isAllZero(pairs[i].reference))
                expectations[i].objection = Objection::Unread;
        } else if (namesVocabulary(before.name) && isUnfed(after)) {
            expectations[i].objection = Objection::Unfed;
        } else if (const auto role = roleInNorm(after);
                   role && !expectations[i].computation && roleInNorm(before).value_or(*role) != *role) {
            expectations[i].objection = Objection::WrongRole;
            expectations[i].subject = nameOf(*role);
        }
    }
}

void objectToShards(const std::vector<Pair>& pairs, const Listing& reference, std::vector<Expectation>& expectations) {
    if (std::ranges::count(pairs, PairedBy::Rank, &Pair::how) == 0) return;
    std::map<const TensorEntry*, Places> pieces;
    for (std::size_t i = 0; i < pairs.size(); ++i) pieces[pairs[i].reference.entry].push_back(i);
    // By role and shape, and then by the axis that is split, if any, and the number of pieces.
    std::map<std::pair<Words, Shape>,
             std::map<std::pair<std::optional<std::size_t>, std::size_t>, std::vector<const Places*>>>
        ways;
    for (const auto& [entry, places] : pieces) {
        const std::optional<Piece::Part>& part = pairs[places[0]].reference.part;
        ways[{roleOf(entry->name), entry->shape}][{part ? std::optional(part->axis) : std::nullopt, places.size()}]
            .push_back(&places);
    }
    objectToAxes(pairs, reference, expectations);
    for (const auto& [role, byWay] : ways) {
        const std::size_t most =
            std::ranges::max(byWay | std::views::values, {}, &std::vector<const Places*>::size).size();
        for (const auto& [way, members] : byWay) {
            for (const Places* places : members.size() < most ? members : std::vector<const Places*>{}) {
                for (const std::size_t place : *places)
                    expectations[place].objection = Objection::ShardedUnlikeSiblings;
            }
        }
    }
}

}  // namespace layoutscope::auditing
