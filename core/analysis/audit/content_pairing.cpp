#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

/// With so few possible pairs, all are tried, as their values may have been scaled.
constexpr std::size_t kMostTriedBlind = 4096;
/// With more than this, a tensor that the index missed is tried only against its likeliest few.
constexpr std::size_t kMostTriedAll = 250'000;
constexpr std::ptrdiff_t kLikeliestFew = 16;
constexpr std::int64_t kQuantileSample = 8192;
constexpr std::size_t kQuantiles = 32;
constexpr double kFarthestQuantiles = 0.08;  ///< As a share of their size.
/// Names only break ties between likenesses. Paired neighbours count for more than any shared words.
constexpr double kWordStrength = 1e-9;
constexpr int kWordsForNeighbours = 100;

/// Evenly spaced among a sorted sample, so the same in any order of the values.
std::vector<double> quantilesOf(const Values& values) {
    std::vector<double> sorted = sampleOf(values, kQuantileSample).values;
    std::ranges::replace_if(sorted, [](double value) { return !std::isfinite(value); }, 0);
    std::ranges::sort(sorted);
    std::vector<double> quantiles(kQuantiles);
    for (std::size_t i = 0; i < kQuantiles; ++i) quantiles[i] = sorted[(2 * i + 1) * sorted.size() / (2 * kQuantiles)];
    return quantiles;
}

/// Below any likeness, and 0 if the quantiles are too far apart.
double likenessOfQuantiles(const std::vector<double>& a, const std::vector<double>& b) {
    double distance = 0;
    double size = std::numeric_limits<double>::min();
    for (std::size_t i = 0; i < a.size(); ++i) {
        distance += std::abs(a[i] - b[i]);
        size += std::abs(a[i] + b[i]) / 2;
    }
    return std::max(0.0, kFarthestQuantiles - distance / size);
}

/// The sums of some runs of a matrix, each as long as a word of packed codes: along its rows, and down its columns.
/// They stay the same however the codes lie within their words. Both are empty for any other tensor.
using WordSums = std::array<std::vector<double>, 2>;

WordSums wordSumsOf(const Values& matrix, bool transposed) {
    constexpr std::int64_t kWord = 8;
    constexpr std::int64_t kWords = 32;
    WordSums sums;
    const Shape& stored = matrix.shape();
    if (stored.size() != 2 || std::ranges::min(stored) < kWord) return sums;
    const Shape shape = transposed ? Shape{stored[1], stored[0]} : stored;
    const Shape strides = transposed ? Shape{1, stored[1]} : Shape{stored[1], 1};
    for (const std::size_t along : {0, 1}) {
        const std::int64_t words = shape[along] / kWord;
        for (const std::int64_t word : drawPositions(words * shape[1 - along], kWords)) {
            const std::int64_t first = word / words * strides[1 - along] + word % words * kWord * strides[along];
            double& sum = sums.at(along).emplace_back();
            for (std::int64_t i = 0; i < kWord; ++i) sum += matrix.at(first + i * strides[along]);
        }
    }
    return sums;
}

/// Between the likeness of quantiles and that of values, or else 0.
double likenessOfWords(const WordSums& a, const WordSums& b) {
    constexpr double kMostSquaredError = 0.25;
    double least = kMostSquaredError;
    for (const std::size_t along : {0, 1}) {
        double error = 0;
        double size = 0;
        for (std::size_t i = 0; i < a.at(along).size() && a.at(along).size() == b.at(along).size(); ++i) {
            error += std::pow(a.at(along)[i] - b.at(along)[i], 2);
            size += std::pow(a.at(along)[i], 2);
        }
        if (error < least * size) least = error / size;
    }
    return least < kMostSquaredError ? kFarthestQuantiles + kMostSquaredError - least : 0;
}

class ContentPairing {
public:
    ContentPairing(Pairing& pairing, LayoutCache& cache, std::stop_token stop)
        : m_pairing(pairing), m_cache(cache), m_stop(std::move(stop)) {}

    void run() {
        // Each round leaves few, whose own index then misses fewer still.
        for (std::size_t before = SIZE_MAX; m_pairing.freeOthers.size() < before / 4 * 3;) {
            before = m_pairing.freeOthers.size();
            pairEachSize(Pass::Indexed);
        }
        pairEachSize(Pass::Strict);
        for (const bool cutsReference : {false, true}) m_pairing.byJoinedContent(cutsReference, m_cache, m_stop);
        pairEachSize(Pass::Loose);
    }

private:
    enum class Pass { Indexed, Strict, Loose };

    struct Candidate {
        const TensorEntry* entry;
        Ends ends;
        std::vector<double> quantiles;
        WordSums words;  ///< Only of a quantised one.
    };
    using Shortlist = std::vector<const Candidate*>;

    struct Link {
        const TensorEntry* reference;
        const TensorEntry* other;
        double strength;
        bool tied = false;  ///< The values cannot tell this link from another.
    };

    void pairEachSize(Pass pass) {
        std::map<std::int64_t, std::pair<Entries, Entries>> bySize;
        for (const TensorEntry* entry : m_pairing.freeReferences) bySize[Piece{entry}.count()].first.push_back(entry);
        for (const TensorEntry* entry : m_pairing.freeOthers) bySize[Piece{entry}.count()].second.push_back(entry);
        noteScopes();
        std::vector<Link> links;
        for (const auto& [size, sides] : bySize) propose(sides.first, sides.second, pass, links);
        std::map<const TensorEntry*, int> equals;
        for (const Link& link : links) equals[link.other] += link.strength == 2 ? 1 : 0;
        for (Link& link : links) link.tied = link.tied || equals[link.other] > 1;
        // Ties come last, when the neighbours that break them have been paired.
        const auto ties = std::ranges::stable_partition(links, [](const Link& link) { return !link.tied; });
        accept({links.begin(), ties.begin()});
        accept(ties);
        m_pairing.dropPaired();
    }

    void noteScopes() {
        for (; m_noted < m_pairing.pairs.size(); ++m_noted) {
            const Pair& pair = m_pairing.pairs[m_noted];
            m_scopes[scopeOf(pair.reference.entry->name)].insert(scopeOf(pair.other.entry->name));
            for (std::string part = layerOf(pair.reference.entry->name); !part.empty() && m_parts.insert(part).second;)
                part = layerOf(part);
        }
    }

    void accept(std::span<Link> links) {
        noteScopes();
        for (Link& link : links) {
            const int shared = sharedWords(wordsOf(link.reference->name), wordsOf(link.other->name));
            const bool neighbours = m_scopes[scopeOf(link.reference->name)].contains(scopeOf(link.other->name));
            // An encoder's graph takes the encoder's table, though the decoder's is equal.
            const bool isOfPairedPart = m_parts.contains(layerOf(layerOf(link.reference->name)));
            link.strength +=
                kWordStrength * (shared + (neighbours ? kWordsForNeighbours : 0) + (isOfPairedPart ? 0.5 : 0));
        }
        std::ranges::stable_sort(links, std::greater{}, &Link::strength);
        for (const Link& link : links) {
            if (m_taken.contains(link.reference) || m_taken.contains(link.other)) continue;
            m_taken.insert({link.reference, link.other});
            m_pairing.add({link.reference}, {link.other}, 0, PairedBy::Content);
        }
    }

    /// By the index.
    std::map<const TensorEntry*, Shortlist> resembling(const Entries& references, std::span<const Candidate> others) {
        ContentIndex index(references);
        std::map<const TensorEntry*, Shortlist> lists;
        for (const Candidate& other : others) {
            if (m_stop.stop_requested()) throw Cancelled();
            for (const TensorEntry* reference : index.resembling(Piece{other.entry}.values(), m_cache))
                lists[reference].push_back(&other);
        }
        return lists;
    }

    /// Those that lie beside a neighbour's partner, or else those whose first values are nearest.
    std::map<const TensorEntry*, Shortlist> likeliest(const Entries& references, std::span<const Candidate> others) {
        const auto firstOf = [](const Ends& ends) { return std::isnan(ends.values[0]) ? 0 : ends.values[0]; };
        const auto byFirst = [&](const Candidate* other) { return firstOf(other->ends); };
        std::map<std::string, Shortlist> inScope;
        Shortlist sorted;
        for (const Candidate& other : others)
            inScope[scopeOf(other.entry->name)].push_back(sorted.emplace_back(&other));
        std::ranges::stable_sort(sorted, {}, byFirst);
        std::map<float, std::ptrdiff_t> equalSoFar;
        std::map<const TensorEntry*, Shortlist> lists;
        for (const TensorEntry* reference : references) {
            Shortlist& list = lists[reference];
            const std::set<std::string>& homes = m_scopes[scopeOf(reference->name)];
            if (homes.size() == 1 && std::ssize(inScope[*homes.begin()]) <= kLikeliestFew)
                list = inScope[*homes.begin()];
            const std::optional<Values> values = list.empty() ? tryToOpen({reference}) : std::nullopt;
            if (!values) continue;
            const float first = firstOf(Ends(*values));
            const std::ptrdiff_t middle =
                std::ranges::lower_bound(sorted, first, {}, byFirst) - sorted.begin() + equalSoFar[first]++;
            const auto at = [&](std::ptrdiff_t place) {
                return sorted.begin() + std::clamp(place, {}, std::ssize(sorted));
            };
            list.assign(at(middle - kLikeliestFew / 2), at(middle + kLikeliestFew / 2));
        }
        return lists;
    }

    /// Links tensors that are nearly equal. The loose pass also links those that may be scaled, damaged or in an
    /// unknown order, and the only two with the same extents whatever they hold, so that the audit says how they
    /// differ.
    void propose(const Entries& references, const Entries& others, Pass pass, std::vector<Link>& links) {
        const std::size_t possible = references.size() * others.size();
        if (possible <= (pass == Pass::Indexed ? kMostTriedBlind : 0)) return;
        const bool loosely = pass == Pass::Loose;
        if (loosely && possible == 1 &&
            std::ranges::is_permutation(Piece{references[0]}.shape(), Piece{others[0]}.shape()))
            return links.push_back({references[0], others[0], 0});
        const bool triesAll = pass != Pass::Indexed && possible <= kMostTriedAll;
        const bool blind = loosely && possible <= kMostTriedBlind;
        const auto quantilesIfWanted = [&](const Values& values) {
            return loosely && triesAll ? quantilesOf(values) : std::vector<double>{};
        };
        std::vector<Candidate> candidates;
        for (const TensorEntry* other : others) {
            const std::optional<Values> values = tryToOpen(Piece{other});
            if (!values) continue;
            candidates.push_back({other, Ends(*values), quantilesIfWanted(*values)});
            if (loosely && triesAll && values->scheme()) candidates.back().words = wordSumsOf(*values, false);
        }
        const bool arePacked = std::ranges::any_of(candidates, [](const auto& each) { return !each.words[0].empty(); });
        Shortlist all;
        for (const Candidate& candidate : candidates) all.push_back(&candidate);
        std::map<const TensorEntry*, Shortlist> lists;
        if (!triesAll)
            lists = pass == Pass::Indexed ? resembling(references, candidates) : likeliest(references, candidates);
        for (const TensorEntry* reference : references) {
            const Shortlist& list = triesAll ? all : lists[reference];
            const auto source = list.empty() ? std::nullopt : tryToOpen(Piece{reference});
            if (!source) continue;
            const Ends ends(*source);
            const Sample sample = sampleOf(*source, search::kQuickSample);
            const std::vector<double> quantiles = quantilesIfWanted(*source);
            const std::array<WordSums, 2> words =
                arePacked ? std::array{wordSumsOf(*source, false), wordSumsOf(*source, true)}
                          : std::array<WordSums, 2>{};
            const std::size_t before = links.size();
            for (const Candidate* other : list) {
                if (m_stop.stop_requested()) throw Cancelled();
                const int agreements = ends.agreements(other->ends);
                const bool tried = blind || pass == Pass::Indexed || agreements >= (loosely ? 1 : 2);
                const auto target = tried ? tryToOpen(Piece{other->entry}) : std::nullopt;
                double strength = target ? likenessOf(*source, sample, *target, m_cache, agreements == 2) : 0;
                if (strength < (pass == Pass::Strict ? search::kNearlyEqual : search::kRelated))
                    strength = quantiles.empty() ? 0
                                                 : std::max({likenessOfQuantiles(quantiles, other->quantiles),
                                                             likenessOfWords(words[0], other->words),
                                                             likenessOfWords(words[1], other->words)});
                if (strength > 0) links.push_back({reference, other->entry, strength});
            }
            // A strong link is not held back by weak rivals.
            const auto rivals = std::count_if(links.begin() + static_cast<std::ptrdiff_t>(before), links.end(),
                                              [](const Link& link) { return link.strength >= search::kRelated; });
            for (std::size_t i = before; i < links.size(); ++i)
                links[i].tied = rivals != 1 || sample.spread == 0 || links[i].strength < search::kRelated;
        }
    }

    Pairing& m_pairing;
    LayoutCache& m_cache;
    std::stop_token m_stop;
    std::set<const TensorEntry*> m_taken;
    std::map<std::string, std::set<std::string>> m_scopes;  ///< Where the partners of each scope's tensors lie.
    std::set<std::string> m_parts;                          ///< The scopes, at any depth, that hold paired references.
    std::size_t m_noted = 0;                                ///< So many pairs are in m_scopes.
};

}  // namespace

void Pairing::byContent(LayoutCache& cache, const std::stop_token& stop) {
    ContentPairing(*this, cache, stop).run();
}

}  // namespace layoutscope::auditing
