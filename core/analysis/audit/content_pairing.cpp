// Pairing by content looks at samples only. It proposes; the pass over all elements then judges.

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/siblings.h"
#include "core/analysis/measure/tolerance.h"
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

/// Under the orders of axes, or if those fail and `thorough` is set, under all known layouts.
double likenessOf(const Values& reference, const Sample& sample, const Values& other, LayoutCache& cache,
                  bool thorough) {
    const auto among = [&](bool all) {
        return search::likeliestOf(cache.between(reference.shape(), other.shape(), all), sample, other).likeness;
    };
    const double likeness = among(false);
    return likeness < search::kNearlyEqual && thorough ? among(true) : likeness;
}

bool holdsValuesOf(const Piece& other, const Piece& reference, LayoutCache& cache) {
    const std::optional<Values> before = tryToOpen(reference);
    const std::optional<Values> after = tryToOpen(other);
    return before && after && Ends(*before).agreements(Ends(*after)) > 0 &&
           likenessOf(*before, sampleOf(*before, search::kQuickSample), *after, cache, true) >= search::kNearlyEqual;
}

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

class ContentPairing {
public:
    ContentPairing(Pairing& pairing, LayoutCache& cache, std::stop_token stop)
        : m_pairing(pairing), m_cache(cache), m_stop(std::move(stop)) {}

    void run() {
        pairEachSize(false);
        for (const bool cutsReference : {false, true}) {
            for (const TensorEntry* fused : Entries(cutsReference ? m_pairing.freeReferences : m_pairing.freeOthers))
                cutUp(fused, cutsReference);
        }
        pairEachSize(true);
    }

private:
    struct Link {
        const TensorEntry* reference;
        const TensorEntry* other;
        double strength;
        bool tied = false;  ///< The values cannot tell this link from another.
    };

    void pairEachSize(bool loosely) {
        std::map<std::int64_t, std::pair<Entries, Entries>> bySize;
        for (const TensorEntry* entry : m_pairing.freeReferences) bySize[countOf({entry})].first.push_back(entry);
        for (const TensorEntry* entry : m_pairing.freeOthers) bySize[countOf({entry})].second.push_back(entry);
        std::vector<Link> links;
        for (const auto& [size, sides] : bySize) propose(sides.first, sides.second, loosely, links);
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
            if (m_taken.contains(link.reference) || m_taken.contains(link.other)) continue;
            m_taken.insert({link.reference, link.other});
            m_pairing.add({link.reference}, {link.other}, 0, PairedBy::Content);
        }
    }

    /// Links tensors that are nearly equal. `loosely`, it also links those that may be scaled, damaged or in an unknown
    /// order, and the only two with the same extents whatever they hold, so that the audit says how they differ.
    void propose(const Entries& references, const Entries& others, bool loosely, std::vector<Link>& links) {
        if (references.empty() || others.empty()) return;
        if (loosely && references.size() + others.size() == 2 &&
            std::ranges::is_permutation(Piece{references[0]}.shape(), Piece{others[0]}.shape()))
            return links.push_back({references[0], others[0], 0});
        const bool blind = loosely && references.size() * others.size() <= kMostTriedBlind;
        std::vector<std::tuple<const TensorEntry*, Ends, std::vector<double>>> candidates;
        for (const TensorEntry* other : others) {
            if (const auto values = tryToOpen(Piece{other}))
                candidates.emplace_back(other, Ends(*values), loosely ? quantilesOf(*values) : std::vector<double>{});
        }
        for (const TensorEntry* reference : references) {
            const auto source = tryToOpen(Piece{reference});
            if (!source) continue;
            const Ends ends(*source);
            const Sample sample = sampleOf(*source, search::kQuickSample);
            const std::vector<double> quantiles = loosely ? quantilesOf(*source) : std::vector<double>{};
            const std::size_t before = links.size();
            for (const auto& [other, otherEnds, otherQuantiles] : candidates) {
                if (m_stop.stop_requested()) throw Cancelled();
                const int agreements = ends.agreements(otherEnds);
                const auto target = blind || agreements >= (loosely ? 1 : 2) ? tryToOpen(Piece{other}) : std::nullopt;
                double strength = target ? likenessOf(*source, sample, *target, m_cache, agreements == 2) : 0;
                if (strength < (loosely ? search::kRelated : search::kNearlyEqual))
                    strength = loosely ? likenessOfQuantiles(quantiles, otherQuantiles) : 0;
                if (strength > 0) links.push_back({reference, other, strength});
            }
            // A strong link is not held back by weak rivals.
            const auto rivals = std::count_if(links.begin() + before, links.end(),
                                              [](const Link& link) { return link.strength >= search::kRelated; });
            for (std::size_t i = before; i < links.size(); ++i)
                links[i].tied = rivals != 1 || sample.spread == 0 || links[i].strength < search::kRelated;
        }
    }

    /// Looks for free tensors that, one after another along its first or last axis, make up all of `fused`.
    void cutUp(const TensorEntry* fused, bool cutsReference) {
        const Shape shape = Piece{fused}.shape();
        if (shape.empty() || elementCount(shape) == 0) return;
        for (const std::size_t axis : std::set<std::size_t>{0, shape.size() - 1}) {
            Entries parts;
            for (std::int64_t end = 0; end < shape[axis];) {
                const TensorEntry* part = partAt({fused, Piece::Part{axis, end}}, parts, cutsReference);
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
            if (m_stop.stop_requested()) throw Cancelled();
            const Piece whole = Piece{entry};
            slice.part->count = countOf(whole) / sliceElems;
            const bool fits = slice.part->count < extent && slice.part->begin + slice.part->count <= extent;
            if (!fits || !std::ranges::is_permutation(slice.shape(), whole.shape()) ||
                std::ranges::count(taken, entry) > 0)
                continue;
            if (holdsValuesOf(cutsReference ? whole : slice, cutsReference ? slice : whole, m_cache)) return entry;
        }
        return nullptr;
    }

    Pairing& m_pairing;
    LayoutCache& m_cache;
    std::stop_token m_stop;
    std::set<const TensorEntry*> m_taken;
};

}  // namespace

void Pairing::byContent(LayoutCache& cache, const std::stop_token& stop) {
    ContentPairing(*this, cache, stop).run();
}

std::string scopeOf(const std::string& name) {
    return name.substr(0, name.find_last_of("./") + 1);
}

bool isConstant(const Piece& piece) {
    const std::optional<Values> values = tryToOpen(piece);
    return !values || sampleOf(*values, search::kQuickSample).spread == 0;
}

Ends::Ends(const Values& all) {
    for (const int end : {0, 1}) {
        const std::int64_t position = end * (all.count() - 1);
        values[end] = static_cast<float>(all.at(position));
        if (all.scheme()) all.read({position, position + 1}, &values[end], &steps[end]);
    }
}

int Ends::agreements(const Ends& other) const {
    const auto agree = [&](int end) {
        return Tolerance{kEndTolerance, 2.0 * (steps[end] + other.steps[end]) + 1e-6}.admits(values[end],
                                                                                             other.values[end])
                   ? 1
                   : 0;
    };
    return agree(0) + agree(1);
}

const TensorEntry* SourceFinder::find(const Piece& other, LayoutCache& cache) {
    if (isConstant(other)) return nullptr;
    const Ends own(other.values());
    const std::int64_t count = countOf(other);
    for (const Piece& candidate : candidates) {
        if (countOf(candidate) != count) continue;
        const auto [known, isNew] = ends.try_emplace(candidate.entry);
        if (const auto values = isNew ? tryToOpen(candidate) : std::nullopt) known->second.emplace(*values);
        if (known->second && known->second->agreements(own) == 2 && holdsValuesOf(other, candidate, cache))
            return candidate.entry;
    }
    return nullptr;
}

}  // namespace layoutscope::auditing
