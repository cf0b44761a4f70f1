#include "core/analysis/audit/graph_pairing.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/precedence.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/audit/turns.h"
#include "core/base/text.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

using Group = std::vector<Pair*>;

/// Each two of a group are tried against each other, so a larger one is passed over.
constexpr std::size_t kMostCrossChecked = 1024;
/// Fewer layers of a role cannot show that their numbers give their order, against the names of their constants.
constexpr std::size_t kFewestShowingOrder = 4;
/// An integer product is rescaled before its bias is added.
constexpr int kMostStepsToBias = 2;

bool hasRole(const TensorEntry* entry, ConstantRole role) {
    return entry->use && entry->use->wiring && entry->use->role == role;
}

std::size_t readersOf(const TensorEntry* entry) {
    return entry != nullptr ? usesOf(entry->use).size() : 0;
}

/// Which constants of a graph make up a layer.
class Constants {
public:
    explicit Constants(const Entries& entries) : m_entries(entries) {}

    /// The one that is added to the weight's result. Null if there is none, or no telling.
    [[nodiscard]] const TensorEntry* biasOf(const TensorEntry* weight) const {
        return readersOf(weight) == 1 ? firstBiasOf(weight, false) : nullptr;
    }

    /// The same where the weight is first read. That operator may have further weights, if so asked.
    [[nodiscard]] const TensorEntry* firstBiasOf(const TensorEntry* weight, bool amongOthers = true) const {
        if (!hasRole(weight, ConstantRole::Weight)) return nullptr;
        return biasAfter(weight, weight->use->order, amongOthers);
    }

    /// One for each time that a weight is read. Empty unless it is read several times, and always has one.
    [[nodiscard]] Entries biasesOfShared(const TensorEntry* weight) const {
        if (readersOf(weight) < 2 || !hasRole(weight, ConstantRole::Weight)) return {};
        Entries biases;
        for (const Wiring::Use& use : usesOf(weight->use)) biases.push_back(biasAfter(weight, use.order, false));
        return std::ranges::count(biases, nullptr) == 0 ? biases : Entries{};
    }

private:
    [[nodiscard]] const TensorEntry* biasAfter(const TensorEntry* weight, std::int64_t order, bool amongOthers) const {
        const Wiring& wiring = *weight->use->wiring;
        const Wiring::Operator* step = &wiring.operators[order];
        for (int steps = 0;; ++steps) {
            Entries biases;
            for (const Wiring::Read& read : step->constants) {
                const TensorEntry* entry = m_entries.at(wiring, read);
                const bool isAllowed = entry == weight || (amongOthers && steps == 0);
                if (entry != nullptr && !isAllowed && read.role == ConstantRole::Weight) return nullptr;
                if (entry != nullptr && read.role == ConstantRole::Bias) biases.push_back(entry);
            }
            // TFLite dilates a convolution by regrouping its input, and adds the bias once that has been undone.
            const bool isStandIn = biases.size() == 1 && step->readers.size() == 1 &&
                                   wiring.operators[step->readers[0]].op == "BATCH_TO_SPACE_ND" &&
                                   isAllZero({biases[0]});
            if (!biases.empty() && !isStandIn) return biases.size() == 1 ? biases[0] : nullptr;
            if (steps == kMostStepsToBias || step->readers.size() != 1) return nullptr;
            step = &wiring.operators[step->readers[0]];
        }
    }

    GraphConstants m_entries;
};

bool occursInOrder(const Words& words, const Words& text) {
    auto at = text.begin();
    for (const std::string& word : words) {
        at = std::find(at, text.end(), word);
        if (at++ == text.end()) return false;
    }
    return true;
}

/// What the model's code calls the layer. An .h5 file puts it in a group of its own first, and a .keras file has it in
/// its config.
Words givenNameOf(const std::string& name, const Listing& model) {
    constexpr std::string_view kGroups = "model_weights/";
    const std::string scope = scopeOf(name);
    if (scope.starts_with(kGroups)) return wordsOf(scope.substr(scope.find('/', kGroups.size()) + 1));
    for (std::string layer = namesKerasVariable(name) ? layerOf(name) : ""; !layer.empty(); layer = layerOf(layer)) {
        const auto given = model.textMetadata.find(layer + "/name");
        if (given == model.textMetadata.end()) continue;
        Words words = wordsOf(given->second);
        std::ranges::copy_if(wordsOf(scope.substr(layer.size())), std::back_inserter(words),
                             [](const std::string& word) { return word == "forward" || word == "backward"; });
        return words;
    }
    return wordsOf(scope);
}

/// Exporters name an operator after its layer. Weights whose operators bear each other's names exchange partners.
void followOperatorNames(const Group& group, const Listing& model) {
    if (group.size() > kMostCrossChecked) return;
    std::vector<Words> layers;
    layers.reserve(group.size());
    for (const Pair* pair : group) layers.push_back(givenNameOf(pair->reference.entry->name, model));
    const auto startsLikeFirst = [&](const Words& words) { return words.size() > 1 && words[0] == layers[0][0]; };
    while (std::ranges::all_of(layers, startsLikeFirst)) {
        for (Words& words : layers) words.erase(words.begin());
    }
    std::map<std::size_t, Words> strays;
    for (std::size_t i = 0; i < group.size(); ++i) {
        Words node = wordsOf(group[i]->other.entry->use->node);
        if (!occursInOrder(layers[i], node)) strays[i] = std::move(node);
    }
    std::map<Pair*, Piece> moves;
    std::set<std::size_t> givers;
    for (const auto& [taker, ownNode] : strays) {
        for (const auto& [giver, node] : strays) {
            if (!occursInOrder(layers[taker], node)) continue;
            if (!moves.emplace(group[taker], group[giver]->other).second || !givers.insert(giver).second) return;
        }
    }
    if (!std::ranges::all_of(givers, [&](std::size_t giver) { return moves.contains(group[giver]); })) return;
    for (const auto& [pair, partner] : moves) pair->other = partner;
}

/// Where the reference puts a layer among its siblings: by its graph, or else by the numbers in its name.
Numbers placeOf(const Pair* pair) {
    const TensorEntry& entry = *pair->reference.entry;
    if (entry.use) return {entry.use->order};
    // Keras gives no number to the first layer of a class.
    const std::string layer = layerOf(layerOf(entry.name));
    const bool isFirst = namesKerasVariable(entry.name) && !parseInteger(layer.substr(layer.rfind('_') + 1));
    return numbersOf(isFirst ? layer + "_0/" + leafOf(entry.name) : entry.name);
}

/// Layers of one role run in the order of their places. Finds two whose exchange alone restores that order: both of
/// the group, or else one of it and the outsider that runs nearest to its place. Both are null if there are none.
std::array<Pair*, 2> exchangedIn(Group group, Group outsiders = {}) {
    std::ranges::sort(group, {}, placeOf);
    const auto descents = [&] {
        std::vector<std::size_t> places;
        for (std::size_t i = 1; i < group.size(); ++i) {
            if (feeds(*group[i]->other.entry->use, *group[i - 1]->other.entry->use)) places.push_back(i);
        }
        return places;
    };
    // The way up through a U-Net counts down. It is named before a number, and a block's up_proj after it.
    const std::string name = group[0]->reference.entry->use ? "" : group[0]->reference.entry->name;
    const Words stage = wordsOf(name.substr(0, name.find_last_of("0123456789")));
    const auto goesUp = [](const std::string& word) {
        return word.starts_with("up") || word == "d" || word == "dec" || word.starts_with("refine");
    };
    const std::vector<std::size_t> before = descents();
    if (before.empty() || before.size() > 2 || std::ranges::any_of(stage, goesUp) ||
        (group.size() == 3 && before.size() == 2))
        return {};
    const auto restores = [&](Pair* first, Pair* second) {
        if (first->other.shape() != second->other.shape()) return false;
        std::swap(first->other, second->other);
        const bool isOrdered = descents().empty();
        std::swap(first->other, second->other);
        return isOrdered;
    };
    Pair* late = group[before.front() - 1];
    Pair* early = group[before.back()];
    if (restores(late, early)) return {late, early};
    std::ranges::sort(outsiders, {}, [](const Pair* pair) { return pair->other.entry->use->order; });
    for (Pair* outsider : outsiders) {
        if (feeds(*late->other.entry->use, *outsider->other.entry->use) && restores(early, outsider))
            return {early, outsider};
    }
    for (Pair* outsider : outsiders | std::views::reverse) {
        if (feeds(*outsider->other.entry->use, *early->other.entry->use) && restores(late, outsider))
            return {late, outsider};
    }
    return {};
}

/// Nothing, if only one of the two is known to have been exchanged: that was then with a layer of another role.
std::array<Pair*, 2> unlessOneOf(const std::set<std::size_t>& known, std::array<Pair*, 2> two,
                                 const std::vector<Pair>& pairs) {
    const auto isKnown = [&](const Pair* pair) { return pair != nullptr && known.contains(pair - pairs.data()); };
    return isKnown(two[0]) == isKnown(two[1]) ? two : std::array<Pair*, 2>{};
}

/// A weight, or a table that is added or multiplied. A checkpoint's bias counts only if its name has no weight to
/// follow. The first variable of a Keras layer is added only if it is a mean, which follows its variance.
bool hasOwnTurn(const TensorEntry* constant, const TensorEntry& reference) {
    const bool isLoneBias = hasRole(constant, ConstantRole::Bias) && !reference.use &&
                            !namesParameter(reference.name) && !namesKerasWeight(reference.name) &&
                            !roleInNorm(reference);
    return readersOf(constant) <= 1 &&
           (hasRole(constant, ConstantRole::Weight) || hasRole(constant, ConstantRole::Operand) || isLoneBias);
}

/// The whole weights that have one place in the graph, in groups.
struct PlacedWeights {
    explicit PlacedWeights(std::vector<Pair>& pairs) {
        for (Pair& pair : pairs) {
            const bool fromGraph = pair.reference.entry->use.has_value();
            const TensorEntry& reference = *pair.reference.entry;
            // A head that runs on several levels has no one turn, but its operators still have its name.
            const bool isShared = !fromGraph && pair.how == PairedBy::Content && readersOf(pair.other.entry) > 1 &&
                                  hasRole(pair.other.entry, ConstantRole::Weight);
            if (pair.reference.part || pair.other.part || pair.how == PairedBy::Hand ||
                (fromGraph && !hasOwnTurn(&reference, reference)) ||
                (!isShared && !hasOwnTurn(pair.other.entry, reference)) || isConstant(pair.reference))
                continue;
            if (fromGraph) {
                // Its names may say nothing, so all of one shape count as siblings.
                byRole[{{shapeText(pair.reference.shape())}, static_cast<std::size_t>(reference.use->role)}].push_back(
                    &pair);
                continue;
            }
            const std::string& name = pair.reference.entry->name;
            byShapes[{pair.reference.shape(), pair.other.shape()}].push_back(&pair);
            if (isShared) continue;
            byRole[{roleOf(name), pair.reference.shape().size()}].push_back(&pair);
            if (numbersOf(name).empty()) unnumbered.push_back(&pair);
        }
    }

    std::map<std::pair<Shape, Shape>, Group> byShapes;
    std::map<std::pair<Words, std::size_t>, Group> byRole;
    Group unnumbered;
};

/// Content cannot tell equal layers of one role apart, so they take their constants in the order in which those run.
void orderEqualLayers(const Group& role) {
    std::map<std::pair<Words, std::vector<std::uint64_t>>, Group> equals;
    for (Pair* pair : role) {
        if (pair->how == PairedBy::Content)
            equals[{pair->reference.entry->use ? Words{} : kinOf(pair->reference.entry->name),
                    sampledBitsOf(pair->reference)}]
                .push_back(pair);
    }
    for (auto& [values, group] : equals) {
        std::vector<Piece> constants;
        for (const Pair* pair : group) constants.push_back(pair->other);
        std::ranges::sort(constants, {}, [](const Piece& piece) { return piece.entry->use->order; });
        std::ranges::sort(group, {}, placeOf);
        for (std::size_t i = 0; i < group.size(); ++i) group[i]->other = constants[i];
    }
}

/// Changes the partners of whole tensors.
class Repairing {
public:
    Repairing(Pairing& pairing, const Constants& constants) : m_pairing(pairing), m_constants(constants) {
        for (const TensorEntry* entry : pairing.freeReferences) m_pairs[entry] = {{entry}};
        m_free.insert(pairing.freeOthers.begin(), pairing.freeOthers.end());
        std::erase_if(pairing.pairs, [&](const Pair& pair) {
            if (pair.reference.part || pair.other.part || pair.how == PairedBy::Hand) return false;
            m_holders.emplace(pair.other.entry, pair.reference.entry);
            m_pairs[pair.reference.entry] = pair;
            return true;
        });
    }

    /// Null if it is not to be changed. Its other side is null if it has no partner.
    [[nodiscard]] const Pair* pairOf(const TensorEntry* reference) const {
        return m_pairs.contains(reference) ? &m_pairs.at(reference) : nullptr;
    }

    /// Whoever had that partner gets this one's old one.
    void assign(const TensorEntry* reference, const TensorEntry* partner) {
        const TensorEntry* old = m_pairs.at(reference).other.entry;
        const auto [begin, end] = m_holders.equal_range(partner);
        if (old == partner || Piece{reference}.count() != Piece{partner}.count() ||
            (begin == end && !m_free.contains(partner)))
            return;
        const bool isFull = begin != end && m_holders.count(partner) >= readersOf(partner);
        const TensorEntry* displaced = isFull ? begin->second : nullptr;
        release(reference);
        if (displaced != nullptr) release(displaced);
        link(reference, partner);
        if (displaced != nullptr && m_free.contains(old)) link(displaced, old);
    }

    void release(const TensorEntry* reference) {
        const TensorEntry* partner = std::exchange(m_pairs.at(reference).other.entry, nullptr);
        if (partner == nullptr) return;
        const auto [begin, end] = m_holders.equal_range(partner);
        m_holders.erase(std::find_if(begin, end, [&](const auto& each) { return each.second == reference; }));
        if (!m_holders.contains(partner)) m_free.insert(partner);
    }

    /// An exporter keeps one constant for all that are equal.
    void shareEqualConstants() {
        LayoutCache cache;
        Entries shared;
        for (const auto& [partner, reference] : m_holders) {
            if (readersOf(partner) > 1 && (shared.empty() || shared.back() != partner)) shared.push_back(partner);
        }
        for (const auto& [reference, pair] : m_pairs) {
            for (const TensorEntry* partner : pair.other.entry == nullptr ? shared : Entries{}) {
                if (m_holders.count(partner) >= readersOf(partner) ||
                    Piece{partner}.count() != Piece{reference}.count())
                    continue;
                // Layers that were never loaded have one constant too.
                const TensorEntry* holder = m_holders.find(partner)->second;
                const bool isLeftLikeSibling = kinOf(holder->name) == kinOf(reference->name) && !reference->use &&
                                               isConstant({partner}) && !isConstant({holder});
                if (!isLeftLikeSibling && !holdsValuesOf({partner}, {reference}, cache)) continue;
                link(reference, partner);
                break;
            }
        }
    }

    /// A weight that runs several times may have a copy of its bias for each. No other constant can be that bias.
    void keepBiasesWithSharedWeights(const Links& referenceBiases) {
        std::map<const TensorEntry*, Entries> strays;
        for (const auto& [weight, bias] : referenceBiases) {
            if (pairOf(weight) == nullptr || pairOf(bias) == nullptr || pairOf(weight)->other.entry == nullptr)
                continue;
            Entries copies = m_constants.biasesOfShared(pairOf(weight)->other.entry);
            if (copies.empty() || pairOf(bias)->how < PairedBy::Content || pairOf(bias)->other.entry == nullptr ||
                std::ranges::count(copies, pairOf(bias)->other.entry) > 0)
                continue;
            release(bias);
            strays[bias] = std::move(copies);
        }
        for (const auto& [bias, copies] : strays) {
            const auto free = std::ranges::find_if(copies, [&](const auto* copy) { return m_free.contains(copy); });
            link(bias, free != copies.end() ? *free : copies[0]);
        }
    }

    void finish() && {
        m_pairing.freeReferences.clear();
        for (const auto& [reference, pair] : m_pairs)
            pair.other.entry != nullptr ? m_pairing.pairs.push_back(pair)
                                        : m_pairing.freeReferences.push_back(reference);
        m_pairing.freeOthers.assign(m_free.begin(), m_free.end());
    }

private:
    void link(const TensorEntry* reference, const TensorEntry* partner) {
        m_pairs[reference] = {{reference}, {partner}, m_holders.contains(partner) ? PairedBy::Tie : PairedBy::Operator};
        m_holders.emplace(partner, reference);
        m_free.erase(partner);
    }

    Pairing& m_pairing;
    const Constants& m_constants;
    std::map<const TensorEntry*, Pair> m_pairs;
    std::multimap<const TensorEntry*, const TensorEntry*> m_holders;
    std::set<const TensorEntry*> m_free;
};

/// 1 if the graph shows that a layer's weight is out of place and its bias is not, -1 for the reverse, and else 0.
int strayingOf(const Pair& weights, const Pair& biases, const std::set<const TensorEntry*>& exchanged) {
    if (weights.other.entry == nullptr || biases.other.entry == nullptr) return 0;
    const Piece& own = weights.reference;
    const Branch wanted = own.entry->use ? branchInGraphOf(own) : branchNamedBy(own.entry->name);
    const bool isKnown = wanted != Branch::Unknown || own.entry->use || namesClosingLayer(own.entry->name);
    const auto strays = [&](const Pair& pair) {
        return exchanged.contains(pair.reference.entry) || (isKnown && branchInGraphOf(pair.other) != wanted) ? 1 : 0;
    };
    return strays(weights) - strays(biases);
}

/// A bias shows where its weight belongs if it has its own name, or if it is sound and the weight is out of place or
/// has no partner. Any other bias follows its weight. `exchanged` has the references that run out of their order.
void keepLayersTogether(Repairing& repairing, const Links& referenceBiases, const Links& otherBiases,
                        const std::set<const TensorEntry*>& exchanged) {
    Links weightOf;
    for (const auto& [weight, bias] : otherBiases) {
        if (!weightOf.emplace(bias, weight).second) weightOf[bias] = nullptr;
    }
    LayoutCache cache;
    std::map<const TensorEntry*, int> straying;
    for (const auto& [weight, bias] : referenceBiases) {
        if (repairing.pairOf(weight) != nullptr && repairing.pairOf(bias) != nullptr)
            straying[weight] = strayingOf(*repairing.pairOf(weight), *repairing.pairOf(bias), exchanged);
    }
    for (const bool placesWeights : {true, false}) {
        for (const auto& [weight, bias] : referenceBiases) {
            const Pair* weights = repairing.pairOf(weight);
            const Pair* biases = repairing.pairOf(bias);
            if (weights == nullptr || biases == nullptr) continue;
            const bool isNamed =
                biases->other.entry != nullptr && biases->how < PairedBy::Content && straying[weight] >= 0;
            const bool isLone = weights->other.entry == nullptr && biases->other.entry != nullptr;
            const bool isEvidence = isNamed || ((isLone || straying[weight] > 0) && biases->other.entry != nullptr &&
                                                !isConstant({bias}) && holdsValuesOf(biases->other, {bias}, cache));
            if (placesWeights) {
                if (isEvidence && weightOf[biases->other.entry] != nullptr)
                    repairing.assign(weight, weightOf[biases->other.entry]);
            } else if (!isNamed && otherBiases.contains(weights->other.entry)) {
                repairing.assign(bias, otherBiases.at(weights->other.entry));
            } else if (isLone && !isEvidence) {
                repairing.release(bias);
            }
        }
    }
}

/// A layer that runs several times, as ALBERT's does, may get a copy of its constants for some of them. A copy of its
/// weight is known by the bias that they share, or else by its values, and then shows whose bias its own is.
void pairCopies(Pairing& pairing, const Constants& constants, const Links& referenceBiases, LayoutCache& cache) {
    Entries paired;
    std::map<const TensorEntry*, std::vector<Piece>> weightsBefore;
    for (const Pair& pair : pairing.pairs) {
        const TensorEntry* bias = pair.other.part ? nullptr : constants.firstBiasOf(pair.other.entry);
        if (bias != nullptr && pair.other.shape().size() > 1) weightsBefore[bias].push_back(pair.reference);
        if (!pair.reference.part) paired.push_back(pair.reference.entry);
    }
    SourceFinder sources(paired);
    Links originals;
    for (const TensorEntry* copy : pairing.freeOthers) {
        if (!hasRole(copy, ConstantRole::Weight) && !hasRole(copy, ConstantRole::Bias)) continue;
        std::vector<Piece> weights = weightsBefore[constants.firstBiasOf(copy)];
        std::erase_if(weights, [&, isAlone = weights.size() == 1](const Piece& weight) {
            return weight.count() != Piece{copy}.count() || !(isAlone || holdsValuesOf({copy}, weight, cache));
        });
        if (!weights.empty()) {
            pairing.pairs.push_back({weights[0], {copy}, PairedBy::Tie});
        } else if (const TensorEntry* original = tryToOpen({copy}) ? sources.find({copy}, cache) : nullptr) {
            originals.emplace(copy, original);
            if (referenceBiases.contains(original)) originals[constants.biasOf(copy)] = referenceBiases.at(original);
        }
    }
    pairing.dropPaired();
    for (const TensorEntry* copy : pairing.freeOthers) {
        if (originals.contains(copy)) pairing.pairs.push_back({{originals.at(copy)}, {copy}, PairedBy::Tie});
    }
    pairing.dropPaired();
}

/// An optimiser may fuse layers in one branch of a merged decoder, and leave them apart in the other.
void pairFusedCopies(Pairing& pairing, LayoutCache& cache, const std::stop_token& stop) {
    Pairing copies = pairing;
    std::erase_if(copies.freeOthers, [](const TensorEntry* entry) {
        return !hasRole(entry, ConstantRole::Weight) && !hasRole(entry, ConstantRole::Bias);
    });
    copies.freeReferences.clear();
    for (const Pair& pair : std::exchange(copies.pairs, {})) {
        if (!pair.reference.part && !pair.other.part && pair.how != PairedBy::Tie)
            copies.freeReferences.push_back(pair.reference.entry);
    }
    copies.byJoinedContent(false, cache, stop);
    for (const Pair& copy : copies.pairs) pairing.pairs.push_back({copy.reference, copy.other, PairedBy::Tie});
    pairing.dropPaired();
}

}  // namespace

Links biasesOf(const Checkpoint& side) {
    const Constants constants(entriesOf(*side.listing()));
    Links biases;
    for (const TensorEntry& entry : side.listing()->tensors) {
        const bool isWired = entry.use && !side.foldedBiases.contains(entry.name);
        const TensorEntry* bias = isWired ? constants.biasOf(&entry) : side.biasBeside(entry.name);
        if (bias != nullptr && !side.usedUp.contains(entry.name)) biases[&entry] = bias;
    }
    return biases;
}

bool feeds(const ConstantUse& from, const ConstantUse& to) {
    if (!from.wiring || from.wiring != to.wiring) return false;
    const std::int64_t first = from.wiring->operators[from.order].turn;
    const std::int64_t last = from.wiring->operators[to.order].turn;
    if (first >= last) return false;
    std::set<std::int64_t> reached{first};
    for (auto at = reached.begin(); at != reached.end() && *at < last; ++at) {
        const std::vector<std::int64_t>& readers = from.wiring->operators[*at].readers;
        reached.insert(readers.begin(), readers.end());
    }
    return reached.contains(last);
}

void holdToGraph(Pairing& pairing, const Checkpoint& reference, const Checkpoint& other, LayoutCache& cache,
                 const std::stop_token& stop) {
    if (!other.isGraph()) return;
    const Constants constants(entriesOf(*other.listing()));
    const PlacedWeights weightsInGraph(pairing.pairs);
    for (const auto& [role, group] : weightsInGraph.byRole) orderEqualLayers(group);
    for (const auto& [shapes, group] : weightsInGraph.byShapes) followOperatorNames(group, *reference.listing());
    const std::set<std::size_t> exchanged = exchangedConstants(pairing.pairs, reference);
    for (const auto& [role, group] : weightsInGraph.byRole) {
        const auto [first, second] = unlessOneOf(exchanged, exchangedIn(group), pairing.pairs);
        if (first != nullptr && first->how == PairedBy::Content && second->how == PairedBy::Content)
            std::swap(first->other, second->other);
    }

    std::set<const TensorEntry*> strays;
    for (const std::size_t place : outOfTurn(pairing.pairs, reference))
        strays.insert(pairing.pairs[place].reference.entry);
    const Links referenceBiases = biasesOf(reference);
    Repairing repairing(pairing, constants);
    repairing.shareEqualConstants();
    keepLayersTogether(repairing, referenceBiases, biasesOf(other), strays);
    repairing.keepBiasesWithSharedWeights(referenceBiases);
    // A graph does not add a bias of zeros.
    std::set<const TensorEntry*> idle;
    for (const auto& [weight, bias] : referenceBiases) {
        const Pair* weights = repairing.pairOf(weight);
        const Pair* biases = repairing.pairOf(bias);
        if (weights != nullptr && biases != nullptr && weights->other.entry != nullptr &&
            biases->other.entry == nullptr && isAllZero({bias}))
            idle.insert(bias);
    }
    std::move(repairing).finish();
    pairing.setAside([&](const TensorEntry& entry) { return idle.contains(&entry); });
    pairCopies(pairing, constants, referenceBiases, cache);
    const auto branches = [](const Wiring::Operator& step) { return step.op == "If"; };
    if (const auto wiring = other.wiring(); wiring && std::ranges::any_of(wiring->operators, branches))
        pairFusedCopies(pairing, cache, stop);
}

std::set<std::size_t> exchangedLayers(std::vector<Pair> pairs, const std::set<std::size_t>& known) {
    const PlacedWeights weights(pairs);
    std::set<std::size_t> places;
    for (const auto& [role, group] : weights.byRole) {
        if (group.size() < kFewestShowingOrder) continue;
        for (const Pair* pair : unlessOneOf(known, exchangedIn(group, weights.unnumbered), pairs)) {
            if (pair != nullptr) places.insert(pair - pairs.data());
        }
    }
    return places;
}

std::set<const TensorEntry*> changingGraph(const Pairing& pairing) {
    Entries all = pairing.freeOthers;
    for (const Pair& pair : pairing.pairs) all.push_back(pair.other.entry);
    const Constants constants(all);
    std::set<const TensorEntry*> changing;
    // Where constants of one kind are copies, another of that kind is a damaged one.
    const auto kindOf = [](const TensorEntry* entry) {
        return std::tuple(entry->use->op, entry->use->role, Piece{entry}.count());
    };
    std::set<decltype(kindOf(nullptr))> copied;
    std::set<const TensorEntry*> seen;
    for (const Pair& pair : pairing.pairs) {
        if (pair.other.entry->use && !pair.reference.part && !seen.insert(pair.reference.entry).second)
            copied.insert(kindOf(pair.other.entry));
        const std::string& axes = pair.other.entry->use ? pair.other.entry->use->axes : "";
        if (axes.find('o') != std::string::npos) changing.insert(constants.biasOf(pair.other.entry));
    }
    for (const TensorEntry* entry : pairing.freeOthers) {
        const auto extents = std::ranges::count_if(entry->shape, [](std::int64_t extent) { return extent > 1; });
        if (hasRole(entry, ConstantRole::Weight) && entry->use->axes.find('o') != std::string::npos && extents > 1)
            changing.insert(entry);
        if (entry->use && !isGraphSetting(*entry) && copied.contains(kindOf(entry)) && !isConstant({entry}))
            changing.insert(entry);
    }
    return changing;
}

}  // namespace layoutscope::auditing
