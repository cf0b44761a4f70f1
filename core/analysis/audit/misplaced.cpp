#include "core/analysis/audit/misplaced.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numbers>

#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/audit/turns.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

using Places = std::vector<std::size_t>;

/// Whether its operator reads a constant in place of an input, as pnnx makes it do with a tied head.
bool isUnfed(const TensorEntry& table) {
    const ConstantUse& use = *table.use;
    return use.wiring && use.axes.find('o') != std::string::npos &&
           std::ranges::any_of(use.wiring->operators[use.order].constants, [&](const Wiring::Read& read) {
               return read.constant != use.constant && read.role == ConstantRole::Operand;
           });
}

/// Whether a factor is that of an equalised learning rate, as StyleGAN's layers apply it in their own code: a usual
/// gain over the root of the number of inputs.
bool equalises(double factor, const TensorEntry& weight) {
    constexpr double kRounding = 1e-4;
    const std::size_t outputs = weight.use->axes.find('o');
    if (outputs == std::string::npos) return false;
    const Piece whole{&weight};
    const double gain =
        factor * std::sqrt(static_cast<double>(whole.count()) / static_cast<double>(whole.shape()[outputs]));
    return std::ranges::any_of(std::array{1.0, std::numbers::sqrt2, 0.01},
                               [&](double usual) { return std::abs(gain / usual - 1) < kRounding; });
}

/// The first other than 1 with which it is read.
double factorOf(const Piece& piece) {
    const std::span<const Wiring::Use> uses = usesOf(piece.entry->use);
    const auto first = std::ranges::find_if(uses, [](const Wiring::Use& use) { return use.factor != 1; });
    return first == uses.end() ? 1 : first->factor;
}

/// Whether one graph multiplies by a constant, and the other adds it.
bool exchangesScaleAndShift(const TensorEntry& before, const TensorEntry& after) {
    return !usesOf(before.use).empty() && !usesOf(after.use).empty() && before.use->role != after.use->role &&
           std::max(before.use->role, after.use->role) == ConstantRole::Bias && !isConstant({&before});
}

/// A checkpoint's vectors that a graph multiplies by where they should be added, and the reverse. Only `bias` is sure
/// alone, since a `beta` may be a scale and a `weight` a table of positions. The others count if they are in one layer,
/// or have the size of such a bias.
std::set<const TensorEntry*> readInReverse(const std::vector<Pair>& pairs) {
    std::map<std::string, std::set<ConstantRole>> byLayer;
    std::set<Shape> ofBiases;
    Entries suspects;
    for (const Pair& pair : pairs) {
        const TensorEntry& before = *pair.reference.entry;
        const std::optional<ConstantUse>& use = pair.other.entry->use;
        if (before.use || before.shape.size() != 1 || !use || use->role > ConstantRole::Bias) continue;
        const std::optional<ConstantRole> named = roleInNorm(before);
        if (named ? named > ConstantRole::Bias || named == use->role
                  : roleInNorm(*pair.other.entry) != ConstantRole::Bias)
            continue;
        suspects.push_back(&before);
        byLayer[layerOf(before.name)].insert(use->role);
        if (leafOf(before.name) == "bias" && !isConstant({&before})) ofBiases.insert(before.shape);
    }
    std::erase_if(suspects, [&](const TensorEntry* each) {
        return byLayer[layerOf(each->name)].size() < 2 && !ofBiases.contains(each->shape);
    });
    return {suspects.begin(), suspects.end()};
}

/// Objects to a bias that the graph adds to another weight's result, while its own weight has another. Pairing keeps
/// the two together wherever their sizes allow.
void objectToStrayBiases(const std::vector<Pair>& pairs, const Links& referenceBiases, const Links& otherBiases,
                         std::vector<Expectation>& expectations) {
    std::map<const TensorEntry*, Places> places;
    for (std::size_t i = 0; i < pairs.size(); ++i) places[pairs[i].reference.entry].push_back(i);
    const auto partnerAt = [&](std::size_t place) -> const TensorEntry* {
        const Pair& pair = pairs[place];
        const bool isCopy = !pair.reference.part && places[pair.reference.entry].size() > 1;
        return !isCopy && !pair.other.part && pair.how != PairedBy::Hand && usesOf(pair.other.entry->use).size() == 1
                   ? pair.other.entry
                   : nullptr;
    };
    std::set<const TensorEntry*> owned;
    for (const auto& [weight, bias] : otherBiases) owned.insert(bias);
    for (const auto& [weight, bias] : referenceBiases) {
        // A GRU's second row of biases goes with its other kernel.
        if (places[bias].size() > 1 && bias->shape.size() > 1) continue;
        // The graph may have cut the layer into several.
        std::set<const TensorEntry*> own;
        for (const std::size_t place : places[weight])
            own.insert(otherBiases.contains(partnerAt(place)) ? otherBiases.at(partnerAt(place)) : nullptr);
        for (const std::size_t place : own.empty() || own.contains(nullptr) ? Places{} : places[bias]) {
            if (owned.contains(partnerAt(place)) && !own.contains(partnerAt(place)) &&
                !isConstant(pairs[place].reference))
                expectations[place].objection = Objection::OutOfTurn;
        }
    }
}

/// Objects to the statistics that another operator reads than the one with the rest of their norm.
void objectToStrayStatistics(const std::vector<Pair>& pairs, std::vector<Expectation>& expectations) {
    std::map<std::string, std::map<std::int64_t, Places>> norms;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const TensorEntry& before = *pairs[i].reference.entry;
        const std::optional<ConstantUse>& use = pairs[i].other.entry->use;
        if (usesOf(use).size() == 1 && use->wiring->operators[use->order].node.epsilon && !isConstant({&before}))
            norms[before.use ? std::to_string(before.use->order) : layerOf(before.name)][use->order].push_back(i);
    }
    for (const auto& [norm, byOperator] : norms) {
        const auto most = std::ranges::max_element(byOperator, {}, [](const auto& each) { return each.second.size(); });
        for (const auto& [order, places] : byOperator) {
            for (const std::size_t place : order == most->first ? Places{} : places) {
                if (pairs[place].other.entry->use->role > ConstantRole::Bias && !pairs[place].reference.part)
                    expectations[place].objection = Objection::OutOfTurn;
            }
        }
    }
}

/// Which weight of a recurrent layer it is: 0 for the input's, and 1 for the state's. Empty for any other tensor.
std::optional<std::int64_t> recurrentSlotOf(const TensorEntry& entry) {
    if (!entry.use) {
        const std::string leaf = leafOf(entry.name);
        if (leaf.starts_with("weight_hh") || leaf == "recurrent_kernel" || entry.name.ends_with("cell/vars/1"))
            return 1;
        const bool ofInput = leaf.starts_with("weight_ih") || leaf == "kernel" || entry.name.ends_with("cell/vars/0");
        return ofInput ? std::optional(0) : std::nullopt;
    }
    if (usesOf(entry.use).size() != 1 || entry.use->role != ConstantRole::Weight) return std::nullopt;
    // A Keras cell in a loop has two products, and TensorFlow numbers the second. One with more has a product for each
    // gate.
    const auto namesProduct = [](const std::string& node, const char* number) {
        return (node + ";").find(std::string("_cell/MatMul") + number + ";") != std::string::npos;
    };
    const auto isThird = [&](const Wiring::Operator& each) { return namesProduct(each.names[0], "_2"); };
    for (const std::int64_t slot : {0, 1}) {
        if (namesProduct(entry.use->node, slot == 0 ? "" : "_1") &&
            std::ranges::none_of(entry.use->wiring->operators, isThird))
            return slot;
    }
    const auto isCalled = [&](const char* word) { return entry.use->op.find(word) != std::string::npos; };
    if (std::ranges::none_of(std::array{"LSTM", "GRU", "RNN"}, isCalled)) return std::nullopt;
    std::vector<std::int64_t> weights;
    for (const auto& [constant, role] : entry.use->wiring->operators[entry.use->order].constants) {
        if (role == ConstantRole::Weight) weights.push_back(constant);
    }
    if (weights.size() != 2) return std::nullopt;
    return weights[0] == entry.use->constant ? 0 : 1;
}

/// One of the times that a graph applies a weight or a bias.
struct Run {
    std::int64_t order = 0;
    Branch branch = Branch::Unknown;
    int slot = 0;  ///< Among its operator's constants of that role.
};

/// By the pair. Equal tensors of one role, as in a layer that was duplicated, take their constant's runs by turns. Any
/// other constant that stands for several has none, since it fits any place.
std::vector<std::vector<Run>> runsOf(const std::vector<Pair>& pairs) {
    std::map<const Wiring*, std::map<std::int64_t, Places>> holders;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const std::optional<ConstantUse>& use = pairs[i].other.entry->use;
        if (use && use->wiring && !pairs[i].other.part && !pairs[i].reference.entry->use)
            holders[use->wiring.get()][use->constant].push_back(i);
    }
    std::vector<std::vector<Run>> runs(pairs.size());
    for (auto& [wiring, byConstant] : holders) {
        std::erase_if(byConstant, [&](const auto& held) {
            const Places& places = held.second;
            const auto isUnlikeFirst = [&](std::size_t place) {
                return kinOf(pairs[place].reference.entry->name) != kinOf(pairs[places[0]].reference.entry->name);
            };
            return places.size() > 1 &&
                   (std::ranges::any_of(places, isUnlikeFirst) || isConstant(pairs[places[0]].reference));
        });
        std::map<std::int64_t, std::size_t> turns;
        for (std::int64_t order = 0; order < std::ssize(wiring->operators); ++order) {
            const Wiring::Operator& each = wiring->operators[order];
            std::map<ConstantRole, int> slots;
            for (const auto& [constant, role] : each.constants) {
                const Run run{order, each.branch, slots[role]++};
                if (role > ConstantRole::Bias || !byConstant.contains(constant)) continue;
                const Places& places = byConstant.at(constant);
                runs[places[turns[constant]++ % places.size()]].push_back(run);
            }
        }
    }
    return runs;
}

/// The pairs as they would be if layers with equal values each had a constant of their own, read at their one run.
/// `copies` takes those constants.
std::vector<Pair> withOwnConstants(std::vector<Pair> pairs, const std::vector<std::vector<Run>>& runs,
                                   std::deque<TensorEntry>& copies) {
    std::map<const TensorEntry*, int> partners;
    for (const Pair& pair : pairs) ++partners[pair.reference.entry];
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        Pair& pair = pairs[i];
        if (runs[i].size() != 1 || partners[pair.reference.entry] > 1 || usesOf(pair.other.entry->use).size() < 2)
            continue;
        TensorEntry& copy = copies.emplace_back(*pair.other.entry);
        copy.use->order = runs[i][0].order;
        copy.use->constant = kNoConstant;
        pair = {pair.reference, {&copy}, std::min(pair.how, PairedBy::Content)};
    }
    return pairs;
}

/// A bias has gone with its weight, so both are objected to.
void objectToBranches(const std::vector<Pair>& pairs, const std::vector<std::vector<Run>>& runs,
                      std::vector<Expectation>& expectations) {
    constexpr std::array kNames{"", "query", "key", "value", "gate", "gated values"};
    // A graph's names need not say which constants make a layer.
    const auto layerOfPair = [&](std::size_t i) {
        const TensorEntry& entry = *pairs[i].reference.entry;
        return entry.use ? entry.name : layerOf(entry.name);
    };
    std::map<std::string, Branch> strays;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const Piece& reference = pairs[i].reference;
        const Branch wanted = reference.entry->use
                                  ? branchInGraphOf(reference)
                                  : std::max(branchNamedBy(reference.entry->name), branchOfNorm(reference.entry->name));
        const std::vector<Run> own =
            reference.entry->use ? std::vector{Run{.branch = branchInGraphOf(pairs[i].other)}} : runs[i];
        for (const auto& [order, found, slot] : own) {
            if (wanted != Branch::Unknown && found != Branch::Unknown && wanted != found &&
                isAttention(wanted) == isAttention(found) && !isConstant(reference))
                strays[layerOfPair(i)] = found;
        }
    }
    for (std::size_t i = 0; i < pairs.size() && !strays.empty(); ++i) {
        const auto stray = strays.find(layerOfPair(i));
        if (stray == strays.end()) continue;
        expectations[i].objection = Objection::WrongRole;
        expectations[i].subject = kNames.at(static_cast<std::size_t>(stray->second));
    }
}

/// Copies of one layer must all go into the same branch.
void objectToUnlikeCopies(const std::vector<Pair>& pairs, const std::vector<std::vector<Run>>& runs,
                          std::vector<Expectation>& expectations) {
    std::map<const TensorEntry*, std::set<Branch>> branches;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        if (!runs[i].empty()) branches[pairs[i].other.entry].insert(runs[i][0].branch);
    }
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        if (!runs[i].empty() && branches[pairs[i].other.entry].size() > 1 &&
            runs[i][0].branch != branchNamedBy(pairs[i].reference.entry->name))
            expectations[i].objection = Objection::OutOfTurn;
    }
}

/// A graph may apply a layer several times, through one constant or through copies. A matrix that runs more often than
/// its siblings in other blocks is a further layer. A block with no siblings must run whole each time.
void objectToRepeats(const std::vector<Pair>& pairs, const std::vector<std::vector<Run>>& runs,
                     std::vector<Expectation>& expectations) {
    std::map<const TensorEntry*, Places> places;
    std::map<const TensorEntry*, std::vector<int>> slots;
    std::map<Words, std::set<std::string>> blocks;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const TensorEntry* entry = pairs[i].reference.entry;
        const std::string block = blockOf(entry->name);
        // A traced graph reads a stack of experts once for each that its sample chose.
        if (runs[i].empty() || pairs[i].reference.part || block.empty() || block == layerOf(entry->name) ||
            namesStackOfExperts(entry->name))
            continue;
        places[entry].push_back(i);
        for (const Run& run : runs[i]) slots[entry].push_back(run.slot);
        blocks[roleOf(block)].insert(block);
    }
    const auto object = [&](const TensorEntry* entry, Objection objection) {
        for (const std::size_t place : places[entry]) expectations[place].objection = objection;
    };
    // By whether they are a lone block's, by their group, and by how often they run.
    std::map<std::pair<bool, Words>, std::map<std::size_t, Entries>> groups;
    for (const auto& [entry, own] : slots) {
        const Words block = roleOf(blockOf(entry->name));
        const bool isLone = blocks[block].size() == 1;
        if (isLone || entry->shape.size() > 1)
            groups[{isLone, isLone ? block : kinOf(entry->name)}][own.size()].push_back(entry);
        if (std::ranges::count(own, own[0]) < std::ssize(own) && entry->shape.size() > 1)
            object(entry, Objection::OutOfTurn);
    }
    for (const auto& [group, byTimes] : groups) {
        const std::size_t usual =
            std::ranges::max_element(byTimes, {}, [](const auto& each) { return each.second.size(); })->first;
        for (const auto& [times, entries] : byTimes) {
            for (const TensorEntry* entry : entries) {
                // A decoder works out the keys and values of another sequence only once.
                const bool isOdd =
                    group.first ? usual > 1 && times != usual && !namesCrossAttention(entry->name) : times > usual;
                if (isOdd && !isConstant({entry}))
                    object(entry, times > usual ? Objection::RunsTooOften : Objection::RunsTooSeldom);
            }
        }
    }
}

/// Whether it is a weight or a bias, and no output depends on it.
bool leadsNowhere(const TensorEntry& constant) {
    const std::optional<ConstantUse>& use = constant.use;
    return use && use->role <= ConstantRole::Bias &&
           isReadOnlyBy(use, [](const Wiring::Operator& step) { return step.node.leadsNowhere; });
}

}  // namespace

void objectToFactors(const std::vector<Pair>& pairs, std::vector<Expectation>& expectations) {
    const auto isEqualised = [](const Piece& piece) {
        return factorOf(piece) != 1 && equalises(factorOf(piece), *piece.entry);
    };
    // One such factor may be a fault that happens to have this size.
    const bool areEqualised = std::ranges::count_if(pairs, [&](const Pair& pair) {
                                  return isEqualised(pair.reference) || isEqualised(pair.other);
                              }) > 1;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const double before = factorOf(pairs[i].reference);
        const double after = factorOf(pairs[i].other);
        const bool isGraphToGraph = pairs[i].reference.entry->use && pairs[i].other.entry->use;
        if (areEqualised && !isGraphToGraph && (isEqualised(pairs[i].reference) || isEqualised(pairs[i].other)))
            continue;
        if (before == after || isAllZero(pairs[i].reference)) continue;
        expectations[i].objection = Objection::Multiplied;
        expectations[i].subject =
            before == 1 ? fmt::format("multiplied by {:g} in the graph", after)
                        : fmt::format("multiplied by {:g} in the reference's graph, and here by {:g}", before, after);
    }
}

void objectToGraph(const std::vector<Pair>& pairs, const Checkpoint& reference, const Checkpoint& other,
                   std::vector<Expectation>& expectations) {
    // A folder may hold a graph beside other files.
    if (!other.isGraph() || other.listing()->format == "folder") return;
    const std::vector<std::vector<Run>> runs = runsOf(pairs);
    std::deque<TensorEntry> copies;
    for (const std::size_t place : outOfTurn(withOwnConstants(pairs, runs, copies), reference))
        expectations[place].objection = Objection::OutOfTurn;
    objectToStrayBiases(pairs, biasesOf(reference), biasesOf(other), expectations);
    objectToStrayStatistics(pairs, expectations);
    objectToRepeats(pairs, runs, expectations);
    objectToUnlikeCopies(pairs, runs, expectations);
    objectToBranches(pairs, runs, expectations);
    const std::set<const TensorEntry*> reversed = readInReverse(pairs);
    const bool referenceIsGraph =
        std::ranges::any_of(pairs, [](const Pair& pair) { return pair.reference.entry->use.has_value(); });
    for (std::size_t i = 0; i < pairs.size(); ++i) {
        const TensorEntry& before = *pairs[i].reference.entry;
        const TensorEntry& after = *pairs[i].other.entry;
        if (!after.use) {
            if ((before.use || !referenceIsGraph) && !isAllZero(pairs[i].reference))
                expectations[i].objection = Objection::Unread;
        } else if (leadsNowhere(after) && !leadsNowhere(before) && before.name.find("pooler") == std::string::npos) {
            expectations[i].objection = Objection::LeadsNowhere;
        } else if (namesVocabulary(before.name) && isUnfed(after)) {
            expectations[i].objection = Objection::Unfed;
        } else if (const auto role = roleInNorm(after);
                   role && !expectations[i].computation && roleInNorm(before).value_or(*role) != *role) {
            expectations[i].objection = Objection::WrongRole;
            expectations[i].subject = nameOf(*role);
        } else if (const auto slot = recurrentSlotOf(after); slot && recurrentSlotOf(before).value_or(*slot) != *slot) {
            expectations[i].objection = Objection::WrongRole;
            expectations[i].subject = slot == 0 ? "input's weight" : "state's weight";
        } else if (exchangesScaleAndShift(before, after) || reversed.contains(&before)) {
            expectations[i].objection = Objection::WrongRole;
            expectations[i].subject = nameOf(after.use->role);
        }
    }
}

}  // namespace layoutscope::auditing
