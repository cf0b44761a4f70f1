#include "core/analysis/audit/shard_rules.h"

#include <algorithm>
#include <ranges>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/siblings.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {
namespace {

using schemes::isAmong;
using Places = std::vector<std::size_t>;

enum class Split { None, Outputs, Inputs };

/// How each parameter is spread over the ranks, by the reference's name.
std::map<std::string, Split> splitsIn(const std::vector<Pair>& pairs, const Listing& reference) {
    const bool isGpt2 = keepsInputsFirst(reference);
    std::map<std::string, Split> splits;
    for (const auto& [piece, other, how] : pairs) {
        const std::string& name = piece.entry->name;
        if (how != PairedBy::Rank || piece.entry->shape.size() > 2 || !namesParameter(name)) continue;
        const bool inputsFirst = piece.entry->shape.size() == 2 && (isGpt2 || leafOf(name) == "kernel");
        // Where the reference is the side with more ranks, its tensors are not cut.
        if (!piece.part && other.part && other.entry->shape.size() == piece.entry->shape.size() &&
            partsOfFused(other.entry->name).empty())
            return {};
        splits[name] = !piece.part                              ? Split::None
                       : inputsFirst == (piece.part->axis == 0) ? Split::Inputs
                                                                : Split::Outputs;
    }
    return splits;
}

/// Tensor parallelism splits a unit's first layers by their outputs, and its last by its inputs, so that each rank can
/// run its own share of both. A bias follows its layer's outputs, and the norms between the units stay whole. Sharding
/// only to save memory, as FSDP does, splits most norms too, and has no such rule.
std::map<std::string, Split> splitsCalledFor(const std::map<std::string, Split>& splits, const Listing& reference) {
    std::map<std::string, Split> wanted;
    int splitNorms = 0;
    // Lets keys and values, or a gate and its values, be split only together.
    const auto twinsOf = [](const std::string& name) {
        const Branch branch = branchNamedBy(name);
        return std::pair(scopeOf(layerOf(name)), branch == Branch::Value ? Branch::Key
                                                 : branch == Branch::Up  ? Branch::Gate
                                                                         : branch);
    };
    std::set<std::pair<std::string, Branch>> splitTwins;
    std::map<Split, int> closing;
    for (const TensorEntry& entry : reference.tensors) {
        const std::string& name = entry.name;
        if (!splits.contains(name) || leafOf(name) == "bias") continue;
        const Split split = splits.at(name);
        if (entry.shape.size() == 2) {
            if (namesClosingLayer(name)) ++closing[split];
            if (split != Split::None && branchNamedBy(name) != Branch::Unknown) splitTwins.insert(twinsOf(name));
        } else if (const std::string block = blockOf(name);
                   leafOf(name) == "weight" && (block.empty() || scopeOf(layerOf(name)) == block + ".") &&
                   !isAmong(leafOf(layerOf(name)), "q_norm k_norm q_layernorm k_layernorm")) {
            splitNorms += split == Split::None ? -1 : 1;
            wanted[name] = Split::None;
        }
    }
    if (splitNorms > 0) return {};
    // A plan that gathers the results after each layer splits them all by their outputs. One stray does not undo that.
    const bool gathers = 2 * closing[Split::Inputs] < closing[Split::Outputs];
    for (const auto& [name, split] : splits) {
        if (leafOf(name) == "bias" || !(namesOpeningLayer(name) || namesClosingLayer(name))) continue;
        const Split own = split == Split::None && !splitTwins.contains(twinsOf(name)) ? Split::None
                          : !gathers && namesClosingLayer(name)                       ? Split::Inputs
                                                                                      : Split::Outputs;
        wanted[name] = own;
        wanted[scopeOf(name) + "bias"] = own == Split::Outputs ? own : Split::None;
    }
    return wanted;
}

void objectToAxes(const std::vector<Pair>& pairs, const Listing& reference, std::vector<Expectation>& expectations) {
    constexpr std::array kWords{"gives each rank all of such a tensor", "splits such a layer by its outputs",
                                "splits such a layer by its inputs"};
    const std::map<std::string, Split> splits = splitsIn(pairs, reference);
    const std::map<std::string, Split> wanted = splitsCalledFor(splits, reference);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const std::string& name = pairs[i].reference.entry->name;
        if (!splits.contains(name) || !wanted.contains(name) || splits.at(name) == wanted.at(name)) continue;
        expectations[i].objection = Objection::ShardedAlongWrongAxis;
        expectations[i].subject = kWords.at(static_cast<std::size_t>(wanted.at(name)));
    }
}

/// If most norms are on every rank, all must be. `pieces` has the pairs of each reference.
void objectToLostReplicas(const std::map<const TensorEntry*, Places>& pieces, std::vector<Expectation>& expectations) {
    std::map<std::size_t, Places> byCount;
    for (const auto& [entry, places] : pieces) {
        if (entry->shape.size() == 1 && leafOf(entry->name) == "weight") byCount[places.size()].push_back(places[0]);
    }
    const auto usual = std::ranges::max_element(byCount, {}, [](const auto& each) { return each.second.size(); });
    for (auto fewer = byCount.begin(); fewer != usual; ++fewer) {
        for (const std::size_t place : fewer->second) expectations[place].objection = Objection::LostReplica;
    }
}

}  // namespace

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
    objectToLostReplicas(pieces, expectations);
}

}  // namespace layoutscope::auditing
