#include "core/analysis/audit/precedence.h"

#include <algorithm>
#include <numeric>

#include "core/analysis/audit/graph_pairing.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/value_links.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// Each two are tried against each other, so any further ones are passed over.
constexpr std::size_t kMostOrderedConstants = 4096;
constexpr std::size_t kMostUsesFollowed = 64;
constexpr int kMostExchangesTried = 64;
/// A list of modules runs forwards if most pairs of its constants say so, and at least so many.
constexpr int kFewestForwards = 5;
/// It runs backwards if so many times more say that.
constexpr int kLeastMajorityBackwards = 3;

/// `relation[a][b]` says whether a comes before b.
using Relation = std::vector<std::vector<bool>>;

std::int64_t turnOf(const ConstantUse& use) {
    return use.wiring->operators[use.order].turn;
}

/// As feeds(), for all at once, but not through shapes, which an optimiser takes from wherever it likes.
/// A constant that is read several times counts at each of them, or else only at the first.
Relation feedingAmong(const std::vector<const ConstantUse*>& uses, bool atEachUse) {
    constexpr std::size_t kBits = 64;
    const std::vector<Wiring::Operator>& operators = uses[0]->wiring->operators;
    std::multimap<std::int64_t, std::size_t> byTurn;
    for (std::size_t i = 0; i < uses.size(); ++i) {
        byTurn.emplace(turnOf(*uses[i]), i);
        const std::span<const Wiring::Use> all = atEachUse ? usesOf(*uses[i]) : std::span<const Wiring::Use>{};
        for (const Wiring::Use& use : all) {
            if (use.order != uses[i]->order) byTurn.emplace(operators[use.order].turn, i);
        }
    }
    Relation feeding(uses.size(), std::vector<bool>(uses.size()));
    std::map<std::int64_t, std::vector<std::uint64_t>> reaching;
    for (std::int64_t order = 0; order < std::ssize(operators); ++order) {
        std::vector<std::uint64_t> sources = std::move(reaching[order]);
        reaching.erase(order);
        sources.resize(uses.size() / kBits + 1);
        const auto [first, end] = byTurn.equal_range(order);
        for (auto own = first; own != end; ++own) {
            for (std::size_t i = 0; i < uses.size(); ++i)
                feeding[i][own->second] =
                    i != own->second && (feeding[i][own->second] || (sources[i / kBits] >> i % kBits & 1) != 0);
        }
        for (auto own = first; own != end; ++own) sources[own->second / kBits] |= 1ULL << own->second % kBits;
        if (asksForShape(operators[order])) continue;
        for (const std::int64_t reader : operators[order].readers) {
            std::vector<std::uint64_t>& reached = reaching[reader];
            reached.resize(sources.size());
            std::ranges::transform(reached, sources, reached.begin(), std::bit_or{});
        }
    }
    return feeding;
}

/// Which of two names has the lower number in a list of modules that holds both. A list may run backwards, as the way
/// up through a U-Net does, so its direction is the one that `found` mostly shows.
Relation numberingAmong(const Entries& entries, const Relation& found) {
    using Step = std::pair<std::size_t, std::int64_t>;  // A list, and a number in it.
    std::map<std::string, std::size_t> lists;
    std::vector<std::vector<Step>> paths;
    for (const TensorEntry* entry : entries) {
        const std::string& name = entry->name;
        std::vector<Step>& path = paths.emplace_back();
        for (std::size_t begin = 0, end = 0; (end = name.find('.', begin)) != std::string::npos; begin = end + 1) {
            if (const std::optional<std::int64_t> number = parseInteger(name.substr(begin, end - begin)))
                path.emplace_back(lists.try_emplace(name.substr(0, begin), lists.size()).first->second, *number);
        }
    }
    const auto forEachRising = [&](const auto& visit) {
        for (std::size_t a = 0; a < paths.size(); ++a) {
            for (std::size_t b = 0; b < paths.size(); ++b) {
                const auto [ofA, ofB] = std::ranges::mismatch(paths[a], paths[b]);
                if (ofA != paths[a].end() && ofB != paths[b].end() && ofA->first == ofB->first && *ofA < *ofB)
                    visit(ofA->first, a, b);
            }
        }
    };
    std::vector<std::int64_t> forwards(lists.size());
    std::vector<std::int64_t> backwards(lists.size());
    forEachRising([&](std::size_t list, std::size_t a, std::size_t b) {
        forwards[list] += found[a][b] ? 1 : 0;
        backwards[list] += found[b][a] ? 1 : 0;
    });
    Relation wanted(paths.size(), std::vector<bool>(paths.size()));
    forEachRising([&](std::size_t list, std::size_t a, std::size_t b) {
        wanted[a][b] = forwards[list] > backwards[list] && forwards[list] >= kFewestForwards;
        wanted[b][a] = backwards[list] > kLeastMajorityBackwards * forwards[list];
    });
    return wanted;
}

class Precedence {
public:
    /// @pre There are some. Their constants are in one graph, and so are all of their references or none.
    Precedence(std::vector<const Pair*> pairs, const Checkpoint& reference)
        : m_pairs(std::move(pairs)), m_fromGraph(m_pairs[0]->reference.entry->use), m_places(m_pairs.size()) {
        std::iota(m_places.begin(), m_places.end(), 0);
        Entries references;
        std::vector<const ConstantUse*> before;
        std::vector<const ConstantUse*> after;
        for (const Pair* pair : m_pairs) {
            references.push_back(pair->reference.entry);
            if (m_fromGraph) before.push_back(&*pair->reference.entry->use);
            after.push_back(&*pair->other.entry->use);
            m_turns.push_back(turnOf(*after.back()));
            m_counts.push_back(pair->other.count());
            m_isMatrix.push_back(after.back()->role == ConstantRole::Weight &&
                                 std::ranges::count_if(pair->other.shape(), [](auto each) { return each > 1; }) > 1);
        }
        m_found = feedingAmong(after, m_fromGraph);
        m_wanted = m_fromGraph ? feedingAmong(before, true) : numberingAmong(references, m_found);
        if (!m_fromGraph) wantBiasesLast(references, biasesOf(reference));
    }

    /// Places among its own pairs.
    std::set<std::size_t> exchanged() && {
        std::vector<std::array<std::size_t, 2>> exchanges;
        std::vector<int> breaches(m_pairs.size());
        for (std::size_t i = 0; i < breaches.size(); ++i) breaches[i] = breachesOf(i);
        for (int tried = 0; tried < kMostExchangesTried && std::ranges::max(breaches) > 0; ++tried) {
            const auto worst = static_cast<std::size_t>(std::ranges::max_element(breaches) - breaches.begin());
            breaches[worst] = 0;
            const std::optional<std::size_t> partner = bestPartnerOf(worst);
            if (!partner) continue;
            std::swap(m_places[worst], m_places[*partner]);
            exchanges.push_back({worst, *partner});
            for (std::size_t i = 0; i < breaches.size(); ++i) breaches[i] = breaches[i] > 0 ? breachesOf(i) : 0;
        }
        std::set<std::size_t> places;
        for (const auto [a, b] : exchanges) {
            if (breachesOf(a) + breachesOf(b) == 0 && !areIndistinguishable(*m_pairs[a], *m_pairs[b]))
                places.insert({a, b});
        }
        return places;
    }

private:
    [[nodiscard]] ConstantRole roleAt(std::size_t one) const { return m_pairs[one]->other.entry->use->role; }

    void wantBiasesLast(const Entries& references, const Links& biases) {
        for (std::size_t weight = 0; weight < references.size(); ++weight) {
            if (!biases.contains(references[weight]) || m_pairs[weight]->reference.part) continue;
            const auto bias = std::ranges::find(references, biases.at(references[weight]));
            if (bias != references.end() && roleAt(bias - references.begin()) == ConstantRole::Bias)
                m_wanted[weight][bias - references.begin()] = true;
        }
    }

    /// Optimisers move a shift past a scale, and join a layer with its bias. A checkpoint's modules
    /// may run side by side.
    [[nodiscard]] bool breaks(std::size_t first, std::size_t second) const {
        if (!m_wanted[first][second]) return false;
        const bool areWeights = roleAt(first) == ConstantRole::Weight && roleAt(second) == ConstantRole::Weight;
        if (!areWeights && !m_isMatrix[first] && !m_isMatrix[second]) return false;
        const std::size_t a = m_places[first];
        const std::size_t b = m_places[second];
        return m_fromGraph ? !m_found[a][b] && m_turns[a] != m_turns[b] : m_found[b][a];
    }

    [[nodiscard]] int breachesOf(std::size_t one) const {
        int count = 0;
        for (std::size_t i = 0; i < m_pairs.size(); ++i) count += breaks(one, i) || breaks(i, one) ? 1 : 0;
        return count;
    }

    /// Padding can give one size to constants that had two.
    [[nodiscard]] bool fitEachOthersPlace(std::size_t a, std::size_t b) const {
        const auto isPadded = [&](std::size_t i) {
            const ConstantUse& use = *m_pairs[i]->other.entry->use;
            return use.wiring->operators[use.order].node.blocksChannels;
        };
        return roleAt(a) == roleAt(b) && m_isMatrix[a] == m_isMatrix[b] &&
               (m_counts[a] == m_counts[b] || (isPadded(a) && isPadded(b)));
    }

    /// The nearest of those whose exchange with it mends most.
    std::optional<std::size_t> bestPartnerOf(std::size_t one) {
        const int own = breachesOf(one);
        std::optional<std::size_t> best;
        std::pair<int, std::int64_t> bestMerit;
        for (std::size_t partner = 0; partner < m_pairs.size(); ++partner) {
            if (partner == one || !fitEachOthersPlace(one, partner)) continue;
            int mended = own + breachesOf(partner);
            std::swap(m_places[one], m_places[partner]);
            mended -= breachesOf(one) + breachesOf(partner);
            std::swap(m_places[one], m_places[partner]);
            const std::pair merit(mended, -std::abs(m_turns[m_places[one]] - m_turns[m_places[partner]]));
            if (merit > bestMerit) std::tie(best, bestMerit) = std::pair(partner, merit);
        }
        return best;
    }

    std::vector<const Pair*> m_pairs;
    bool m_fromGraph;
    std::vector<std::size_t> m_places;  ///< For each, whose place in the graph it has after the exchanges so far.
    std::vector<std::int64_t> m_turns;
    std::vector<std::int64_t> m_counts;
    std::vector<bool> m_isMatrix;
    Relation m_found;
    Relation m_wanted;
};

/// One number that is named as a block's parameter. A graph's other numbers may move as an optimiser likes.
bool isLearnedNumber(const Piece& piece) {
    return piece.count() == 1 && namesParameterOfBlock(piece.entry->name);
}

/// Null unless it is a weight, a bias or an operand of a graph. A fused one counts by its first part. Only a weight may
/// be read several times.
const Wiring* graphWithPlaceFor(const Piece& piece) {
    const std::optional<ConstantUse>& use = piece.entry->use;
    const bool holdsValues =
        use &&
        (use->role == ConstantRole::Weight ||
         ((use->role == ConstantRole::Bias || use->role == ConstantRole::Operand) && usesOf(use).size() <= 1)) &&
        usesOf(use).size() <= kMostUsesFollowed;
    return holdsValues && (!piece.part || piece.part->begin == 0) ? use->wiring.get() : nullptr;
}

}  // namespace

bool areIndistinguishable(const Pair& a, const Pair& b) {
    return std::ranges::any_of(std::array{&Pair::reference, &Pair::other}, [&](Piece Pair::* side) {
        return !tryToOpen(a.*side) || !tryToOpen(b.*side) || sampledBitsOf(a.*side) == sampledBitsOf(b.*side);
    });
}

std::set<std::size_t> exchangedConstants(const std::vector<Pair>& pairs, const Checkpoint& reference) {
    const auto keyOf = [](const Piece& piece) { return std::pair(piece.entry, piece.part ? piece.part->begin : 0); };
    std::map<std::pair<const TensorEntry*, std::int64_t>, int> partners;
    for (const Pair& pair : pairs) {
        ++partners[keyOf(pair.reference)];
        ++partners[keyOf(pair.other)];
    }
    std::map<std::array<const Wiring*, 2>, std::vector<const Pair*>> byGraphs;
    for (const Pair& pair : pairs) {
        const std::array graphs{graphWithPlaceFor(pair.reference), graphWithPlaceFor(pair.other)};
        if (graphs[1] == nullptr || (pair.reference.entry->use && graphs[0] == nullptr) || pair.how == PairedBy::Hand ||
            partners[keyOf(pair.reference)] + partners[keyOf(pair.other)] > 2 ||
            ((pair.other.count() < 2 || isConstant(pair.reference)) && !isLearnedNumber(pair.reference)))
            continue;
        if (byGraphs[graphs].size() < kMostOrderedConstants) byGraphs[graphs].push_back(&pair);
    }
    std::set<std::size_t> places;
    for (const auto& [graphs, group] : byGraphs) {
        for (const std::size_t own : Precedence(group, reference).exchanged()) places.insert(group[own] - pairs.data());
    }
    return places;
}

}  // namespace layoutscope::auditing
