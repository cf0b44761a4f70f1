#include "core/analysis/explain/screen.h"

#include <map>
#include <set>
#include <tuple>

#include "core/analysis/known_layouts.h"

namespace layoutscope::explaining {
namespace {

constexpr std::size_t kQuickSample = 128;
constexpr std::size_t kMostLeads = 8;
constexpr double kKnownLayoutBits = 14;
constexpr double kRescaleBits = 20;
/// A layout may be this many times as long as the suspect, which then holds only its start.
constexpr std::int64_t kMostShortfall = 4;

struct Trial {
    Layout layout;
    std::vector<std::int64_t> slots;
    std::size_t rank = 0;
};

std::vector<std::int64_t> slotsOf(const Layout& layout, const Sample& sample, std::size_t count) {
    std::vector<std::int64_t> slots(std::min(count, sample.indices.size()));
    for (std::size_t i = 0; i < slots.size(); ++i) slots[i] = layout.slotOf(sample.indices[i]);
    return slots;
}

/// How far neighbours in the sample keep their order, or all reverse it: 0 to 1. No scale or stray value disturbs it.
double concordance(const std::vector<double>& reference, const std::vector<std::int64_t>& slots,
                   const SlotValues& values) {
    const auto sign = [](double a, double b) { return (a > b ? 1 : 0) - (a < b ? 1 : 0); };
    int agreement = 0;
    int unequal = 0;
    double previous = 0;
    for (std::size_t i = 0; i < slots.size(); ++i) {
        const double found = slots[i] < values.count() ? values[slots[i]] : 0;
        const int order = i == 0 ? 0 : sign(reference[i], reference[i - 1]);
        agreement += order * sign(found, previous);
        unequal += order * order;
        previous = found;
    }
    return unequal == 0 ? 1 : std::abs(agreement) / static_cast<double>(unequal);
}

std::optional<Lead> leadFor(const Problem& problem, const Layout& layout, const ByteReading& reading,
                            const std::vector<std::int64_t>& slots) {
    const SlotValues values = problem.slots(reading);
    std::vector<ValuePair> pairs(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
        const bool present = slots[i] < values.count();
        pairs[i] = {.reference = problem.sample.values[i],
                    .found = present ? values[slots[i]] : std::numeric_limits<double>::quiet_NaN(),
                    .allowance = problem.allowanceAt(reading, slots[i]),
                    .present = present};
    }
    const Fit fit = fitValues(pairs, reading.dtype, problem);
    // With errors as large as the data's own spread, rounding has wiped out what there was to explain.
    if (fit.matched < 0.2 || fit.error > 0.4) return std::nullopt;
    Lead lead{.layout = layout, .reading = reading, .fit = fit, .slots = slots};
    lead.spareBytes = values.byteCount() - bytesFor(reading.dtype, layout.slotCount());
    for (const bool flaw : {lead.spareBytes != 0, reading.bigEndian, reading.byteOffset != 0, fit.overflows,
                            problem.labelled && reading.dtype != problem.bytes.dtype, fit.model.rescale != Rescale{}}) {
        lead.flaws += flaw ? 1 : 0;
    }
    return lead;
}

/// Best first. The order that they come in settles ties.
void rank(std::vector<Lead>& leads) {
    double least = std::numeric_limits<double>::infinity();
    for (const Lead& lead : leads) least = lead.fit.complete ? std::min(least, lead.fit.error) : least;
    const auto key = [&](const Lead& lead) {
        const bool close = areComparable(lead.fit.error, least);
        if (lead.fit.complete) return std::tuple(0, close ? 0 : lead.fit.error, lead.flaws);
        return std::tuple(1, -partialMerit(lead.fit.matched, lead), lead.flaws);
    };
    std::ranges::stable_sort(leads, {}, key);
}

std::vector<Trial> trialsFor(const Problem& problem, const std::vector<std::string>& layouts, DType dtype,
                             std::map<std::string, std::vector<std::int64_t>>& slotsByPattern) {
    const std::int64_t room = kMostShortfall * problem.slots({dtype}).count();
    std::vector<Trial> trials;
    std::set<std::pair<std::int64_t, std::vector<std::int64_t>>> seen;
    for (std::size_t i = 0; i < layouts.size(); ++i) {
        const std::optional<Layout> layout = tryLayout(layouts[i], problem.shape(), dtype);
        if (!layout || layout->slotCount() > room) continue;
        std::vector<std::int64_t>& slots = slotsByPattern[layout->pattern()];
        if (slots.empty()) slots = slotsOf(*layout, problem.sample, kQuickSample);
        if (seen.emplace(layout->slotCount(), slots).second) trials.push_back({*layout, slots, i});
    }
    return trials;
}

std::vector<Lead> quickLeads(const Problem& problem, const std::vector<std::string>& layouts,
                             const std::vector<ByteReading>& readings) {
    std::map<std::string, std::vector<std::int64_t>> slotsByPattern;
    std::map<int, std::vector<Trial>> trialsByWidth;
    std::multimap<std::size_t, Lead> byRank;
    const bool mayHaveHeader = !(problem.labelled && problem.options.trustLabel);
    for (const ByteReading& start : readings) {
        problem.throwIfStopped();
        const auto [trials, isNew] = trialsByWidth.try_emplace(bitsOf(start.dtype));
        if (isNew) trials->second = trialsFor(problem, layouts, start.dtype, slotsByPattern);
        const std::int64_t bytes = problem.slots(start).byteCount();
        for (const Trial& trial : trials->second) {
            const auto attempt = [&](const ByteReading& reading) {
                if (concordance(problem.sample.values, trial.slots, problem.slots(reading)) < 0.3) return;
                if (auto lead = leadFor(problem, trial.layout, reading, trial.slots))
                    byRank.emplace(trial.rank, std::move(*lead));
            };
            attempt(start);
            const std::int64_t spare = bytes - bytesFor(start.dtype, trial.layout.slotCount());
            if (spare > 0 && mayHaveHeader) attempt({start.dtype, start.bigEndian, spare});
        }
    }
    std::vector<Lead> leads;
    for (auto& [place, lead] : byRank) leads.push_back(std::move(lead));
    return leads;
}

}  // namespace

bool areComparable(double errorA, double errorB) {
    return std::max(errorA, errorB) <= 1.3 * std::min(errorA, errorB) + 1e-7;
}

double partialMerit(double matched, const Lead& lead) {
    return std::round(50 * matched * (1 - std::min(0.4, 4 * lead.fit.error))) - lead.flaws;
}

bool Lead::sameMapping(const Lead& other) const {
    const auto bitOf = [](const Lead& lead, std::size_t i) {
        return lead.reading.byteOffset * 8 + lead.slots[i] * bitsOf(lead.reading.dtype);
    };
    // A narrower dtype that lies inside the other's elements, as bfloat16 does in float32, is no other mapping.
    const bool wider = bitsOf(reading.dtype) >= bitsOf(other.reading.dtype);
    const Lead& outer = wider ? *this : other;
    const Lead& inner = wider ? other : *this;
    for (std::size_t i = 0; i < std::min(slots.size(), other.slots.size()); ++i) {
        const std::int64_t inset = bitOf(inner, i) - bitOf(outer, i);
        if (inset < 0 || inset >= bitsOf(outer.reading.dtype)) return false;
    }
    return true;
}

std::optional<Lead> tryLead(const Problem& problem, const Layout& layout, const ByteReading& reading,
                            double descriptionBits) {
    std::optional<Lead> lead =
        leadFor(problem, layout, reading, slotsOf(layout, problem.sample, problem.sample.indices.size()));
    if (!lead) return lead;
    const Fit& fit = lead->fit;
    const bool bare = fit.model.rescale == Rescale{} && !fit.noisy && fit.complete;
    lead->convincing = fit.evidenceBits >= descriptionBits + (bare ? 0 : kRescaleBits);
    // What little data there is may still be reported as a tie, unless it takes a fault to fit even that.
    if (!lead->convincing && (!fit.complete || lead->flaws > (lead->spareBytes != 0 ? 1 : 0))) return std::nullopt;
    if (fit.matched < (fit.mostlyBlank ? 0.24 : 0.45)) return std::nullopt;
    return lead;
}

std::vector<Lead> screen(const Problem& problem, const std::vector<std::string>& layouts,
                         const std::vector<ByteReading>& readings) {
    std::vector<Lead> quick = quickLeads(problem, layouts, readings);
    rank(quick);
    std::vector<Lead> leads;
    std::size_t tried = 0;
    for (const Lead& lead : quick) {
        const auto covers = [&](const Lead& kept) {
            return kept.sameMapping(lead) && (kept.fit.complete || !lead.fit.complete);
        };
        if (std::ranges::any_of(leads, covers)) continue;
        if (leads.size() == kMostLeads || ++tried > 3 * kMostLeads) break;
        if (auto full = tryLead(problem, lead.layout, lead.reading, kKnownLayoutBits))
            leads.push_back(std::move(*full));
    }
    rank(leads);
    return leads;
}

}  // namespace layoutscope::explaining
