// Pairing by content looks at samples only. It proposes; the pass over all elements then judges.

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/search/likeness.h"

namespace layoutscope::auditing {
namespace {

constexpr double kEndTolerance = 0.07;  ///< Loose enough for any cast.
/// With so few possible pairs, all are tried, as their values may have been scaled.
constexpr std::size_t kMostTriedBlind = 4096;
constexpr std::int64_t kQuantileSample = 8192;
constexpr std::size_t kQuantiles = 32;
constexpr double kFarthestQuantiles = 0.08;  ///< As a share of their size.
/// Names only break ties between likenesses. Paired neighbours count for more than any shared words.
constexpr double kWordStrength = 1e-9;
constexpr int kWordsForNeighbours = 100;

std::int64_t countOf(const Piece& piece) {
    return elementCount(piece.shape());
}

/// Empty if it has no values or cannot be read, which is then reported of the tensor that stays unpaired.
std::optional<Values> tryToOpen(const Piece& piece) {
    try {
        return countOf(piece) > 0 ? std::optional(piece.values()) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// The first and last value, which stay where they are when axes are split, merged or reordered.
struct Ends {
    std::array<float, 2> values{};
    std::array<float, 2> steps{};

    explicit Ends(const Values& all) {
        for (const int end : {0, 1}) {
            const std::int64_t position = end * (all.count() - 1);
            values[end] = static_cast<float>(all.at(position));
            if (all.scheme()) all.read({position, position + 1}, &values[end], &steps[end]);
        }
    }

    /// One end will do, since the other may be the damaged part.
    [[nodiscard]] int agreements(const Ends& other) const {
        const auto agree = [&](int end) {
            const Tolerance tolerance{kEndTolerance, 2.0 * (steps[end] + other.steps[end]) + 1e-6};
            return tolerance.admits(values[end], other.values[end]) ? 1 : 0;
        };
        return agree(0) + agree(1);
    }
};

/// Under the orders of axes, or if those fail and `thorough` is set, under all known layouts.
double likenessOf(const Values& reference, const Sample& sample, const Values& other, LayoutCache& cache,
                  bool thorough) {
    const auto among = [&](bool all) {
        return search::likeliestOf(cache.between(reference.shape(), other.shape(), all), sample, other).likeness;
    };
    const double likeness = among(false);
    return likeness < search::kNearlyEqual && thorough ? among(true) : likeness;
}

bool holdsValuesOf(const Piece& other, const Piece& reference, int agreeingEnds, LayoutCache& cache) {
    const std::optional<Values> before = tryToOpen(reference);
    const std::optional<Values> after = tryToOpen(other);
    return before && after && Ends(*before).agreements(Ends(*after)) >= agreeingEnds &&
           likenessOf(*before, sampleOf(*before, search::kQuickSample), *after, cache, true) >= search::kNearlyEqual;
}

/// Evenly spaced among the sorted values, or among a sample of them.
std::vector<double> quantilesOf(const Values& all) {
    std::vector<double> values;
    for (const std::int64_t position : drawPositions(all.count(), kQuantileSample)) {
        const double value = all.at(position);
        values.push_back(std::isfinite(value) ? value : 0);
    }
    std::ranges::sort(values);
    std::vector<double> quantiles(kQuantiles);
    for (std::size_t i = 0; i < kQuantiles; ++i) quantiles[i] = values[(2 * i + 1) * values.size() / (2 * kQuantiles)];
    return quantiles;
}

double distanceBetween(const std::vector<double>& a, const std::vector<double>& b) {
    double differences = 0;
    double sizes = 1e-300;
    for (std::size_t i = 0; i < a.size(); ++i) {
        differences += std::abs(a[i] - b[i]);
        sizes += std::abs(a[i]) + std::abs(b[i]);
    }
    return 2 * differences / sizes;
}

std::string scopeOf(const std::string& name) {
    return name.substr(0, name.find_last_of("./") + 1);
}

class ContentPairing {
public:
    ContentPairing(Pairing& pairing, LayoutCache& cache, std::stop_token stop)
        : m_pairing(pairing), m_cache(cache), m_stop(std::move(stop)) {}

    void run() {
        pairEachSize(
            [&](const Entries& references, const Entries& others) { return byScreening(references, others, false); });
        pairEachSize(
            [&](const Entries& references, const Entries& others) { return byScreening(references, others, true); });
        for (const bool cutsReference : {false, true}) {
            for (const TensorEntry* fused : Entries(cutsReference ? m_pairing.freeReferences : m_pairing.freeOthers))
                cutUp(fused, cutsReference);
        }
        pairEachSize(
            [&](const Entries& references, const Entries& others) { return byDistribution(references, others); });
    }

private:
    struct Link {
        const TensorEntry* reference;
        const TensorEntry* other;
        double strength;
        bool tied = false;  ///< The values cannot tell this link from another.
    };

    void checkStop() const {
        if (m_stop.stop_requested()) throw Cancelled();
    }

    template <typename Propose>
    void pairEachSize(const Propose& propose) {
        std::map<std::int64_t, std::pair<Entries, Entries>> bySize;
        for (const TensorEntry* entry : m_pairing.freeReferences) bySize[countOf({entry})].first.push_back(entry);
        for (const TensorEntry* entry : m_pairing.freeOthers) bySize[countOf({entry})].second.push_back(entry);
        std::vector<Link> links;
        for (const auto& [size, sides] : bySize) {
            if (sides.first.empty() || sides.second.empty()) continue;
            std::ranges::copy(propose(sides.first, sides.second), std::back_inserter(links));
        }
        // Ties come last, when the neighbours that break them have been paired.
        const auto ties = std::ranges::stable_partition(links, [](const Link& link) { return !link.tied; });
        accept({links.begin(), ties.begin()});
        accept(ties);
        m_pairing.dropPaired();
    }

    void accept(std::span<Link> links) {
        std::set<std::pair<std::string, std::string>> scopes;
        for (const Pair& pair : m_pairing.pairs)
            scopes.emplace(scopeOf(pair.reference.entry->name), scopeOf(pair.other.entry->name));
        for (Link& link : links) {
            const int shared = sharedWords(wordsOf(link.reference->name), wordsOf(link.other->name));
            const bool neighbours = scopes.contains({scopeOf(link.reference->name), scopeOf(link.other->name)});
            link.strength += kWordStrength * (shared + (neighbours ? kWordsForNeighbours : 0));
        }
        std::ranges::stable_sort(links, std::greater{}, &Link::strength);
        for (const Link& link : links) {
            if (m_takenReferences.contains(link.reference) || m_takenOthers.contains(link.other)) continue;
            m_takenReferences.insert(link.reference);
            m_takenOthers.insert(link.other);
            m_pairing.add({link.reference}, {link.other}, 0, PairedBy::Content);
        }
    }

    /// The first round takes tensors whose ends agree. The second takes the rest, which may have been scaled.
    std::vector<Link> byScreening(const Entries& references, const Entries& others, bool secondRound) {
        const bool blind = secondRound && references.size() * others.size() <= kMostTriedBlind;
        std::vector<std::pair<const TensorEntry*, Ends>> candidates;
        for (const TensorEntry* other : others) {
            if (const auto values = tryToOpen(m_pairing.pieceOf(other))) candidates.emplace_back(other, Ends(*values));
        }
        std::vector<Link> links;
        for (const TensorEntry* reference : references) {
            const auto source = tryToOpen(m_pairing.pieceOf(reference));
            if (!source) continue;
            const Ends ends(*source);
            const Sample sample = sampleOf(*source, search::kQuickSample);
            const std::size_t before = links.size();
            for (const auto& [other, otherEnds] : candidates) {
                checkStop();
                const int agreements = ends.agreements(otherEnds);
                if (!blind && agreements < (secondRound ? 1 : 2)) continue;
                const auto target = tryToOpen(m_pairing.pieceOf(other));
                const double likeness = target ? likenessOf(*source, sample, *target, m_cache, agreements == 2) : 0;
                if (likeness >= (secondRound ? search::kRelated : search::kNearlyEqual))
                    links.push_back({reference, other, likeness, sample.spread == 0});
            }
            for (std::size_t i = before; links.size() > before + 1 && i < links.size(); ++i) links[i].tied = true;
        }
        return links;
    }

    /// For orders that screening does not know. The only two of a size are paired whatever they hold, if their extents
    /// are the same, so that the audit says how they differ.
    std::vector<Link> byDistribution(const Entries& references, const Entries& others) {
        const auto quantiles = [&](const TensorEntry* entry) {
            checkStop();
            const auto values = tryToOpen(m_pairing.pieceOf(entry));
            return values ? quantilesOf(*values) : std::vector<double>{};
        };
        if (references.size() == 1 && others.size() == 1 &&
            std::ranges::is_permutation(Piece{references[0]}.shape(), Piece{others[0]}.shape())) {
            return {{references[0], others[0], 0}};
        }
        std::vector<std::vector<double>> ofOthers(others.size());
        std::ranges::transform(others, ofOthers.begin(), quantiles);
        std::vector<Link> links;
        for (const TensorEntry* reference : references) {
            const std::vector<double> own = quantiles(reference);
            for (std::size_t i = 0; i < others.size() && !own.empty(); ++i) {
                const double distance = ofOthers[i].empty() ? 1 : distanceBetween(own, ofOthers[i]);
                if (distance <= kFarthestQuantiles) links.push_back({reference, others[i], 1 - distance});
            }
        }
        return links;
    }

    /// Looks for free tensors that, one after another along its first or last axis, make up all of `fused`.
    void cutUp(const TensorEntry* fused, bool cutsReference) {
        const Shape shape = Piece{fused}.shape();
        if (shape.empty() || elementCount(shape) == 0) return;
        for (const std::size_t axis : std::set<std::size_t>{0, shape.size() - 1}) {
            Entries parts;
            for (std::int64_t end = 0; end < shape[axis];) {
                const TensorEntry* part =
                    partAt({fused, Piece::Part{axis, end}, m_pairing.pieceOf(fused).scales}, parts, cutsReference);
                if (part == nullptr) break;
                parts.push_back(part);
                end += countOf({part}) / (elementCount(shape) / shape[axis]);
            }
            const Entries whole{fused};
            if (parts.size() < 2 ||
                !m_pairing.add(cutsReference ? whole : parts, cutsReference ? parts : whole, axis, PairedBy::Content))
                continue;
            m_pairing.dropPaired();
            return;
        }
    }

    const TensorEntry* partAt(Piece slice, const Entries& taken, bool cutsReference) {
        const Shape shape = Piece{slice.entry}.shape();
        const std::int64_t extent = shape[slice.part->axis];
        const std::int64_t sliceElems = elementCount(shape) / extent;
        for (const TensorEntry* entry : cutsReference ? m_pairing.freeOthers : m_pairing.freeReferences) {
            checkStop();
            const Piece whole = m_pairing.pieceOf(entry);
            slice.part->count = countOf(whole) / sliceElems;
            const bool fits = slice.part->count < extent && slice.part->begin + slice.part->count <= extent;
            if (!fits || !std::ranges::is_permutation(slice.shape(), whole.shape()) ||
                std::ranges::count(taken, entry) > 0)
                continue;
            if (holdsValuesOf(cutsReference ? whole : slice, cutsReference ? slice : whole, 1, m_cache)) return entry;
        }
        return nullptr;
    }

    Pairing& m_pairing;
    LayoutCache& m_cache;
    std::stop_token m_stop;
    std::set<const TensorEntry*> m_takenReferences;
    std::set<const TensorEntry*> m_takenOthers;
};

}  // namespace

void Pairing::byContent(LayoutCache& cache, const std::stop_token& stop) {
    ContentPairing(*this, cache, stop).run();
}

const TensorEntry* findSource(const Piece& other, const std::vector<Piece>& candidates, LayoutCache& cache) {
    const std::optional<Values> values = tryToOpen(other);
    if (!values || sampleOf(*values, search::kQuickSample).spread == 0) return nullptr;
    for (const Piece& candidate : candidates) {
        if (countOf(candidate) == values->count() && holdsValuesOf(other, candidate, 2, cache)) return candidate.entry;
    }
    return nullptr;
}

}  // namespace layoutscope::auditing
