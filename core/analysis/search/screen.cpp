#include "core/analysis/search/screen.h"

#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/likeness.h"
#include "core/base/parallel.h"

namespace layoutscope::search {
namespace {

constexpr std::size_t kMostProposals = 8;
constexpr std::int64_t kLayoutsInATask = 8;
/// What it takes to name a known layout, and a scale and bias. The sample's matches must be worth more.
constexpr double kKnownLayoutBits = 14;
constexpr double kRescaleBits = 20;
constexpr double kLeastConcordance = 0.3;  ///< Unrelated values stay below this.
/// The share that must match: at first sight; in the whole sample; and there if the rest was never written.
constexpr double kLeastQuickMatch = 0.2;
constexpr double kLeastMatch = 0.45;
constexpr double kLeastMatchBesideBlanks = 0.24;
/// In spreads. With larger errors, rounding has wiped out what there was to explain.
constexpr double kMostFitError = 0.4;
constexpr double kComparableErrorRatio = 1.3;
constexpr double kFlawsPerWholeMatch = 50;  ///< So a flaw costs a partial fit 2% of its matches.
constexpr double kMatchLostPerError = 4;
/// Of thousands of unrelated readings one will look a little alike, so the nearest must be more alike than this.
constexpr double kLeastNearLikeness = 0.45;

struct Trial {
    Layout layout;
    std::vector<std::int64_t> slots;
    std::size_t rank = 0;
};

std::vector<double> valuesAt(const SlotValues& values, const std::vector<std::int64_t>& slots) {
    std::vector<double> found(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) found[i] = slots[i] < values.count() ? values[slots[i]] : 0;
    return found;
}

/// What a change leaves open is settled in the suspect's favour: with no rescale, or with the one that the usual values
/// show.
Fit fitWithinSpans(const std::vector<ValuePair>& pairs, DType dtype, const SearchInput& input) {
    // Elements that could be almost anything would only hide the noise of the others.
    const auto fitUnder = [&](const std::optional<Rescale>& rescale) {
        std::vector<ValuePair> known;
        for (std::size_t i = 0; i < pairs.size(); ++i) {
            if (std::isnan(pairs[i].reference)) continue;
            known.push_back(pairs[i]);
            if (rescale) known.back().reference = input.spans[i].nearestTo(pairs[i].found, *rescale);
        }
        return fitValues(known, dtype, input.sample, input.options);
    };
    const Fit usual = fitUnder(std::nullopt);
    // A curve's spans are wide where it is steep, and would hide the noise that shows where it is flat.
    if (usual.complete && usual.noisy && std::holds_alternative<Curve>(input.changes->back())) return usual;
    const Rescale rescale = usual.model.rescale;
    const Fit unscaled = fitUnder(Rescale{});
    if (rescale == Rescale{}) return unscaled;
    const Fit scaled = fitUnder(rescale);
    const bool isCloser = scaled.matched >= unscaled.matched && scaled.error < unscaled.error &&
                          !areComparable(scaled.error, unscaled.error);
    return isCloser || scaled.matched > unscaled.matched + 1 / kFlawsPerWholeMatch ? scaled : unscaled;
}

std::optional<Proposal> proposalFor(const SearchInput& input, const Layout& layout, const ByteReading& reading,
                                    const std::vector<std::int64_t>& slots) {
    const SlotValues values = input.slots(reading);
    std::vector<ValuePair> pairs(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
        const bool present = slots[i] < values.count();
        pairs[i] = {.reference = input.sample.values[i],
                    .found = present ? values[slots[i]] : std::numeric_limits<double>::quiet_NaN(),
                    .present = present};
    }
    const Fit fit = input.spans.empty() ? fitValues(pairs, reading.dtype, input.sample, input.options)
                                        : fitWithinSpans(pairs, reading.dtype, input);
    if (fit.matched < kLeastQuickMatch || fit.error > kMostFitError) return std::nullopt;
    const Merit merit{
        fit.complete, fit.matched, fit.error,
        input.flawsOf(layout, reading) + (fit.overflows ? 1 : 0) + (fit.model.rescale != Rescale{} ? 1 : 0)};
    return Proposal{layout, reading, fit, slots, merit};
}

/// For the bits in an element of each reading, the layouts that are not far too long and that differ on the sample.
std::map<int, std::vector<Trial>> trialsByWidth(const SearchInput& input, const std::vector<std::string>& layouts,
                                                const std::vector<ByteReading>& readings) {
    std::map<int, std::vector<Trial>> byWidth;
    for (const ByteReading& reading : readings) {
        const auto [trials, isNew] = byWidth.try_emplace(bitsOf(reading.dtype));
        if (!isNew) continue;
        const std::int64_t mostSlots = kMostShortfall * input.slots(reading).count();
        std::vector<std::optional<Trial>> all(layouts.size());
        parallelFor(std::ssize(layouts), kLayoutsInATask, [&](std::int64_t begin, std::int64_t end) {
            for (auto i = static_cast<std::size_t>(begin); std::cmp_less(i, end); ++i) {
                const std::optional<Layout> layout = tryLayout(layouts[i], input.shape(), reading.dtype);
                if (layout && layout->slotCount() <= mostSlots)
                    all[i] = {*layout, slotsOf(*layout, input.sample, kQuickSample), i};
            }
        });
        std::set<std::pair<std::int64_t, std::vector<std::int64_t>>> seen;
        for (std::optional<Trial>& trial : all) {
            if (trial && seen.emplace(trial->layout.slotCount(), trial->slots).second)
                trials->second.push_back(std::move(*trial));
        }
    }
    return byWidth;
}

std::vector<Proposal> quickProposals(const SearchInput& input, const std::vector<std::string>& layouts) {
    const std::vector<ByteReading> readings = input.readings();
    const auto trials = trialsByWidth(input, layouts, readings);
    std::multimap<std::size_t, Proposal> byRank;
    const bool mayHaveHeader = !(input.labelled && input.options.trustLabel);
    for (const ByteReading& start : readings) {
        input.throwIfStopped();
        for (const Trial& trial : trials.at(bitsOf(start.dtype))) {
            const auto attempt = [&](const ByteReading& reading) {
                if (concordance(input.sample, valuesAt(input.slots(reading), trial.slots)) < kLeastConcordance) return;
                if (auto proposal = proposalFor(input, trial.layout, reading, trial.slots))
                    byRank.emplace(trial.rank, std::move(*proposal));
            };
            attempt(start);
            const std::int64_t spare = input.spareBytes(trial.layout, start);
            if (spare > 0 && mayHaveHeader) attempt({start.dtype, start.bigEndian, spare});
        }
    }
    std::vector<Proposal> proposals;
    for (auto& [place, proposal] : byRank) proposals.push_back(std::move(proposal));
    return proposals;
}

}  // namespace

bool areComparable(double errorA, double errorB) {
    return std::max(errorA, errorB) <= kComparableErrorRatio * std::min(errorA, errorB) + 1e-7;
}

std::tuple<int, double, int> Merit::place(double leastError) const {
    if (complete) return {0, areComparable(error, leastError) ? 0 : error, flaws};
    // A wide tolerance and each flaw buy matches, so they count against a share.
    const double earned = matched * (1 - std::min(kMostFitError, kMatchLostPerError * error));
    return {1, flaws - std::round(kFlawsPerWholeMatch * earned), flaws};
}

std::int64_t Proposal::spacing() const {
    return std::reduce(slots.begin(), slots.end(), std::int64_t{0}, std::gcd<std::int64_t, std::int64_t>);
}

bool Proposal::sameMapping(const Proposal& other) const {
    const auto bitOf = [](const Proposal& proposal, std::size_t i) {
        return proposal.reading.byteOffset * 8 + proposal.slots[i] * bitsOf(proposal.reading.dtype);
    };
    // A narrower dtype that lies inside the other's elements, as bfloat16 does in float32, is no other mapping.
    const bool wider = bitsOf(reading.dtype) >= bitsOf(other.reading.dtype);
    const Proposal& outer = wider ? *this : other;
    const Proposal& inner = wider ? other : *this;
    for (std::size_t i = 0; i < std::min(slots.size(), other.slots.size()); ++i) {
        const std::int64_t inset = bitOf(inner, i) - bitOf(outer, i);
        if (inset < 0 || inset >= bitsOf(outer.reading.dtype)) return false;
    }
    return true;
}

std::optional<Proposal> tryProposal(const SearchInput& input, const Layout& layout, const ByteReading& reading,
                                    double descriptionBits) {
    std::optional<Proposal> proposal =
        proposalFor(input, layout, reading, slotsOf(layout, input.sample, input.sample.indices.size()));
    if (!proposal) return proposal;
    const Fit& fit = proposal->fit;
    const bool bare = fit.model.rescale == Rescale{} && !fit.noisy && fit.complete;
    proposal->convincing = fit.evidenceBits >= descriptionBits + (bare ? 0 : kRescaleBits);
    // What little data there is may still be reported as a tie, unless it takes a fault to fit even that.
    const bool faulty = proposal->merit.flaws > (input.spareBytes(layout, reading) != 0 ? 1 : 0);
    if (!proposal->convincing && (!fit.complete || faulty)) return std::nullopt;
    if (fit.matched < (fit.mostlyBlank ? kLeastMatchBesideBlanks : kLeastMatch)) return std::nullopt;
    return proposal;
}

std::vector<Proposal> screen(const SearchInput& input, const std::vector<std::string>& layouts) {
    std::vector<Proposal> quick = quickProposals(input, layouts);
    sortByMerit(quick);
    std::vector<Proposal> proposals;
    std::size_t tried = 0;
    for (const Proposal& proposal : quick) {
        const auto covers = [&](const Proposal& kept) {
            return kept.sameMapping(proposal) && (kept.fit.complete || !proposal.fit.complete);
        };
        if (std::ranges::any_of(proposals, covers)) continue;
        if (proposals.size() == kMostProposals || ++tried > 3 * kMostProposals) break;
        if (auto full = tryProposal(input, proposal.layout, proposal.reading, kKnownLayoutBits))
            proposals.push_back(std::move(*full));
    }
    sortByMerit(proposals);
    return proposals;
}

std::vector<Transform> wholePlacements(const SearchInput& input, const std::vector<std::string>& layouts) {
    std::vector<ByteReading> readings = input.readings();
    std::erase_if(readings, [&](const ByteReading& each) { return !input.isUsual(each.dtype); });
    const auto trials = trialsByWidth(input, layouts, readings);
    std::vector<Transform> placements;
    for (const ByteReading& reading : readings) {
        for (const Trial& trial : trials.at(bitsOf(reading.dtype))) {
            const std::int64_t spare = input.spareBytes(trial.layout, reading);
            if (input.slots(reading).count() < trial.layout.slotCount()) continue;
            placements.push_back({trial.layout, reading.dtype, reading.bigEndian});
            if (spare > 0 && !(input.labelled && input.options.trustLabel))
                placements.push_back({trial.layout, reading.dtype, reading.bigEndian, spare});
        }
    }
    return placements;
}

Transform nearestTransform(const SearchInput& input, const std::vector<std::string>& layouts) {
    const std::vector<ByteReading> readings = input.faultlessReadings();
    const auto suitability = [&](const ByteReading& reading) {
        const std::int64_t spare = input.spareBytes(input.claimed, reading);
        if (spare < 0) return std::tuple(false, false, 0);
        return std::tuple(spare == 0, reading.dtype == input.reference.dtype(), bitsOf(reading.dtype));
    };
    Transform nearest{input.claimed, input.labelled ? input.bytes.dtype : input.reference.dtype()};
    if (!readings.empty()) nearest.dtype = std::ranges::max(readings, {}, suitability).dtype;

    const auto trials = trialsByWidth(input, layouts, readings);
    double best = kLeastNearLikeness;
    for (const ByteReading& reading : readings) {
        const SlotValues values = input.slots(reading);
        for (const Trial& trial : trials.at(bitsOf(reading.dtype))) {
            const std::int64_t spare = values.count() - trial.layout.slotCount();
            if (spare < 0 || (spare > 0 && trial.rank > 0)) continue;
            const double alike = likeness(input.sample, valuesAt(values, trial.slots));
            if (alike > best) nearest = {trial.layout, reading.dtype};
            best = std::max(best, alike);
        }
    }
    return nearest;
}

}  // namespace layoutscope::search
