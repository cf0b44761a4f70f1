// Pairing by content looks at samples only. It proposes; the pass over all elements then judges.

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <set>

#include "core/analysis/audit/pairing.h"
#include "core/analysis/audit/screen.h"

namespace layoutscope::auditing {
namespace {

std::int64_t countOf(const Piece& piece) {
    return elementCount(piece.shape());
}

/// Null if it is empty or cannot be read, which is then reported of the tensor that stays unpaired.
std::unique_ptr<Operand> tryToOpen(const Piece& piece) {
    try {
        return countOf(piece) > 0 ? std::make_unique<Operand>(piece) : nullptr;
    } catch (const Error&) {
        return nullptr;
    }
}

/// The first and last value, which stay where they are when axes are split, merged or reordered.
struct Ends {
    Operand::Value first;
    Operand::Value last;

    explicit Ends(const Operand& operand)
        : first(operand.atPosition(0)), last(operand.atPosition(operand.count() - 1)) {}

    /// Loose enough for any cast. One end will do, since the other may be the damaged part.
    [[nodiscard]] int agreements(const Ends& other) const {
        const auto agree = [](Operand::Value a, Operand::Value b) {
            return Tolerance{0.07, a.errorBound + b.errorBound + 1e-6}.admits(a.value, b.value) ? 1 : 0;
        };
        return agree(first, other.first) + agree(last, other.last);
    }
};

struct Likeness {
    double rank = 0;  ///< Of Screen::Score; 0 for no likeness.
    bool flat = false;
};

/// Tries the rarer orders only if `thorough`.
Likeness likenessOf(const Operand& reference, const Operand& other, RearrangementCache& cache, bool thorough) {
    const Rearrangements& list = cache.between(reference.shape(), other.shape());
    const Screen screen(reference, other);
    const Screen::Score score = screen.best({}, list, thorough ? list.size() : list.commonCount(), 1).score;
    const bool alike = score.share >= 0.9 || (score.correlation >= 0.9 && other.count() >= 24);
    return {alike ? score.rank() : 0, screen.isFlat()};
}

/// Evenly spaced among the sorted values, or among a sample of them.
std::vector<double> quantilesOf(const Operand& operand) {
    constexpr std::int64_t kMostSampled = 8192;
    constexpr std::size_t kQuantiles = 32;
    std::mt19937_64 random(operand.count());
    std::vector<double> values;
    for (std::int64_t i = 0; i < std::min(operand.count(), kMostSampled); ++i) {
        const double value =
            operand
                .atPosition(operand.count() > kMostSampled ? static_cast<std::int64_t>(random() % operand.count()) : i)
                .value;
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
    ContentPairing(Pairing& pairing, RearrangementCache& cache, std::stop_token stop)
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
            const std::vector<std::string> words = wordsOf(link.other->name);
            const auto shared = std::ranges::count_if(wordsOf(link.reference->name), [&](const std::string& word) {
                return std::ranges::count(words, word) > 0;
            });
            const bool neighbours = scopes.contains({scopeOf(link.reference->name), scopeOf(link.other->name)});
            link.strength += 1e-9 * static_cast<double>(shared + (neighbours ? 100 : 0));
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
        constexpr std::size_t kMostTriedBlind = 4096;
        const bool blind = secondRound && references.size() * others.size() <= kMostTriedBlind;
        std::vector<std::pair<const TensorEntry*, Ends>> candidates;
        for (const TensorEntry* other : others) {
            if (const auto operand = tryToOpen({other})) candidates.emplace_back(other, Ends(*operand));
        }
        std::vector<Link> links;
        for (const TensorEntry* reference : references) {
            const auto source = tryToOpen({reference});
            if (!source) continue;
            const Ends ends(*source);
            const std::size_t before = links.size();
            for (const auto& [other, otherEnds] : candidates) {
                checkStop();
                const int agreements = ends.agreements(otherEnds);
                if (!blind && agreements < (secondRound ? 1 : 2)) continue;
                const auto target = tryToOpen({other});
                const Likeness likeness =
                    target ? likenessOf(*source, *target, m_cache, secondRound && agreements == 2) : Likeness{};
                if (likeness.rank > (secondRound ? 0 : 1))
                    links.push_back({reference, other, likeness.rank, likeness.flat});
            }
            for (std::size_t i = before; links.size() > before + 1 && i < links.size(); ++i) links[i].tied = true;
        }
        return links;
    }

    /// For orders that screening does not know. The only two of a size are paired whatever they hold, if their extents
    /// are the same, so that the audit says how they differ.
    std::vector<Link> byDistribution(const Entries& references, const Entries& others) {
        constexpr double kFarthest = 0.08;
        const auto quantiles = [&](const TensorEntry* entry) {
            checkStop();
            const auto operand = tryToOpen({entry});
            return operand ? quantilesOf(*operand) : std::vector<double>{};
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
                if (distance <= kFarthest) links.push_back({reference, others[i], 1 - distance});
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
            checkStop();
            const Piece whole{entry};
            slice.part->count = countOf(whole) / sliceElems;
            const bool fits = slice.part->count < extent && slice.part->begin + slice.part->count <= extent;
            if (!fits || !std::ranges::is_permutation(slice.shape(), whole.shape()) ||
                std::ranges::count(taken, entry) > 0)
                continue;
            const auto reference = tryToOpen(cutsReference ? slice : whole);
            const auto other = tryToOpen(cutsReference ? whole : slice);
            if (!reference || !other || Ends(*reference).agreements(Ends(*other)) == 0) continue;
            if (likenessOf(*reference, *other, m_cache, false).rank > 1) return entry;
        }
        return nullptr;
    }

    Pairing& m_pairing;
    RearrangementCache& m_cache;
    std::stop_token m_stop;
    std::set<const TensorEntry*> m_takenReferences;
    std::set<const TensorEntry*> m_takenOthers;
};

}  // namespace

void Pairing::byContent(RearrangementCache& cache, const std::stop_token& stop) {
    ContentPairing(*this, cache, stop).run();
}

const TensorEntry* findSource(const Piece& other, const Entries& candidates, RearrangementCache& cache) {
    const auto target = tryToOpen(other);
    for (const TensorEntry* entry : candidates) {
        const auto source = target && countOf({entry}) == target->count() ? tryToOpen({entry}) : nullptr;
        if (!source || Ends(*source).agreements(Ends(*target)) < 2) continue;
        const Likeness likeness = likenessOf(*source, *target, cache, false);
        if (likeness.rank > 1 && !likeness.flat) return entry;
    }
    return nullptr;
}

}  // namespace layoutscope::auditing
