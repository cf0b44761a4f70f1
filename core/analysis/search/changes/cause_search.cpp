#include "core/analysis/search/changes/cause_search.h"

#include "core/analysis/search/changes/leads.h"
#include "core/analysis/search/known_layouts.h"

namespace layoutscope::search {
namespace {

/// A lead that leaves more is not worth a look.
constexpr double kMostLeadMisfit = 0.25;
constexpr std::size_t kLeadsTried = 6;
/// Once one has fitted in part, a later lead may cost only so many times as much.
constexpr double kMostCostRatio = 6;
/// What it takes to name a layout, a change and its few numbers.
constexpr double kChangeBits = 64;
/// A change that leaves wrong values must account for this share, and leave at most this share of those that were
/// wrong.
constexpr double kLeastPartialMatch = 0.7;
constexpr double kMostStillWrong = 0.5;
/// A closer fit also misses the small values that a loose one took for zeros.
constexpr double kMostMoreMissing = 1.5;
/// Noise may not be what lets a change fit: with more freedom than one function, it must leave less.
constexpr double kMostNoisyMisfit = 0.02;
constexpr double kMostNoisyMisfitIfFree = 0.012;
/// Where this share of the wrong values is blank, they are missing, unless one function makes just those zero.
constexpr double kMostlyMissing = 0.9;
/// With no more wrong values than that leaves, a sample holds hardly any of them.
constexpr double kLeastMatchedBySample = 0.995;
/// Each guess takes a search for layouts, on a copy of the reference.
constexpr std::int64_t kMostGuessedElems = 1 << 22;

/// Values that only count up or down are a function of their place, so a fitted function could pass for any move, and
/// would link them to any others that are sorted.
bool isSorted(const SearchInput& input) {
    constexpr int kStepsPerTurn = 12;
    int rising = 0;
    int falling = 0;
    for (const std::int64_t position : drawPositions(input.reference.count() - 1, kSearchSample)) {
        rising += input.referenceValues[position] < input.referenceValues[position + 1] ? 1 : 0;
        falling += input.referenceValues[position] > input.referenceValues[position + 1] ? 1 : 0;
    }
    return kStepsPerTurn * std::min(rising, falling) <= rising + falling;
}

/// Whether the suspect has the reference's sum and sum of squares, so that its values have only been moved.
bool holdsSameValues(const SearchInput& input, const Transform& placement) {
    constexpr double kSameSum = 1e-9;
    if (input.reference.count() > kMostGuessedElems) return false;
    const SlotValues found = input.slots(placement.reading());
    const auto sumsOf = [](const SlotValues& values) {
        std::array<double, 2> sums{};
        for (std::int64_t i = 0; i < values.count(); ++i)
            sums = {sums[0] + std::abs(values[i]) + values[i], sums[1] + values[i] * values[i]};
        return sums;
    };
    return std::ranges::equal(sumsOf(input.referenceValues), sumsOf(found),
                              [](double a, double b) { return std::abs(a - b) <= kSameSum * a; });
}

bool leavesFarFewerWrong(const Candidate& changed, const Candidate& earlier) {
    return 1 - changed.matched <= kMostStillWrong * (1 - earlier.matched);
}

/// Whether both miss about the same values, which no change brings back, and only `earlier` has faults in the others.
bool mendsWhatIsThere(const Candidate& changed, const Candidate& earlier) {
    const bool earlierHasFaults = earlier.mismatched > earlier.missing || earlier.noisy > changed.noisy;
    return earlier.missing > 0 && changed.mismatched == changed.missing && earlierHasFaults &&
           static_cast<double>(changed.missing) <= kMostMoreMissing * static_cast<double>(earlier.mismatched);
}

/// Whether a proposal accounts for the first or the last of some wrong values.
bool mendsAnEnd(const SearchInput& changed, const Proposal& proposal, const Locations& wrong) {
    if (changed.shape() != wrong.shape) return true;
    const SlotValues slots = changed.slots(proposal.reading);
    const ValueModel& model = proposal.fit.model;
    return std::ranges::any_of(std::array{wrong.first, wrong.last}, [&](std::int64_t position) {
        const std::int64_t slot = proposal.layout.slotOf(unflatten(wrong.shape, position));
        if (slot >= slots.count()) return false;
        const double found = slots[slot];
        return model.judge(changed.changed.at(position).nearestTo(found, model.rescale), found) !=
               ValueModel::Agreement::Differs;
    });
}

}  // namespace

bool CauseSearch::isComplete() const {
    return m_best && m_best->search.best()->isComplete();
}

bool CauseSearch::isSettled() const {
    const Candidate* plain = m_plain.best();
    return !m_input.options.admitsChanges || isComplete() ||
           (plain != nullptr && plain->isComplete() && !plain->has(Fault::Noise));
}

LayoutSearch* CauseSearch::best() const {
    const Candidate* plain = m_plain.best();
    if (!m_best || plain == nullptr) return m_best ? &m_best->search : nullptr;
    const Candidate& changed = *m_best->search.best();
    const bool wins = plain->isComplete() ? changed.isComplete() && plain->has(Fault::Noise)
                                          : leavesFarFewerWrong(changed, *plain) ||
                                                (mendsWhatIsThere(changed, *plain) &&
                                                 m_best->cost < misfitOf(pointsUnder(m_input, *plain)));
    return wins ? &m_best->search : nullptr;
}

void CauseSearch::tryUnder(const SearchInput& input, const std::vector<Transform>& placements) {
    if (isSettled()) return;
    const Candidate* plain = m_plain.best();
    const double toBeat = plain != nullptr && plain->isComplete() ? misfitOf(pointsUnder(m_input, *plain)) : HUGE_VAL;
    const bool isMissing =
        plain != nullptr && plain->missing > 0 &&
        static_cast<double>(plain->missing) >= kMostlyMissing * static_cast<double>(plain->mismatched) &&
        plain->matched >= kLeastPartialMatch && plain->noisy == 0;
    const double mostFreedom = isSorted(m_input) ? kNamedFreedom : isMissing ? kFittedFreedom : HUGE_VAL;
    // A change of the values that does no better on the sample is not worth its pass over a large tensor.
    const double toBeatWithChange = m_plain.isPlainlyRight() ? misfitOf(pointsUnder(m_input, *plain)) : toBeat;
    std::vector<std::pair<Lead, const Transform*>> leads;
    for (const Transform& placement : placements) {
        std::vector<Lead> own;
        // A scale or a function could turn a truth value into any other.
        if (input.original.dtype() != DType::Bool || placement.dtype != DType::Bool) {
            own = valueLeads(input, placement);
            std::ranges::move(groupLeads(input, placement), std::back_inserter(own));
        }
        // A guess or the order of the values may have found a mapping that needs no further change.
        const bool isNew = input.changes || plain == nullptr ||
                           (!plain->isComplete() && (placement.reading() != plain->reading() ||
                                                     placement.layout.text() != plain->layout.text()));
        if (isNew) own.push_back({misfitOf(pointsUnder(input, placement)), 0, [] { return Changes{}; }});
        const double rounding = roundingMisfitOf(pointsUnder(input, placement), placement.dtype);
        for (Lead& lead : own) {
            lead.flaws = input.flawsOf(placement.layout, placement.reading());
            lead.misfit = std::max(lead.misfit, rounding);
            if (lead.misfit <= kMostLeadMisfit && lead.cost() < (lead.freedom > 0 ? toBeatWithChange : toBeat) &&
                lead.freedom <= mostFreedom)
                leads.emplace_back(std::move(lead), &placement);
        }
    }
    std::ranges::stable_sort(leads, {}, [](const auto& each) { return each.first.cost(); });
    leads.resize(std::min(leads.size(), kLeadsTried));
    double mostCost = HUGE_VAL;
    for (const auto& [lead, placement] : leads) {
        if (isComplete() || lead.cost() > mostCost) break;
        if (lead.freedom > 0 && holdsSameValues(m_input, *placement)) continue;
        auto found = std::make_unique<Found>(input.after(lead.make()));
        const std::optional<Proposal> proposal =
            tryProposal(found->input, placement->layout, placement->reading(), kChangeBits);
        if (!proposal || !proposal->convincing) continue;
        // The sample holds none of the few wrong values, so any change that does nothing fits it. A pass is dear.
        if (m_plain.isPlainlyRight(kLeastMatchedBySample) && !mendsAnEnd(found->input, *proposal, plain->mismatches))
            continue;
        found->search.check({*proposal});
        const Candidate* candidate = found->search.best();
        if (candidate == nullptr || candidate->matched < kLeastPartialMatch) continue;
        // The upper bytes of floats are a rising function of them, with the lower bytes as dirt.
        if (candidate->dirtyPadding > 0 && input.picksFromWider(proposal->reading, proposal->spacing())) continue;
        const bool isResampled = input.changes && std::holds_alternative<Resize>(input.changes->front());
        if (candidate->has(Fault::Noise) && !isResampled &&
            lead.misfit > std::hypot(lead.freedom > 2 * kNamedFreedom ? kMostNoisyMisfitIfFree : kMostNoisyMisfit,
                                     roundingMisfitOf(pointsUnder(input, *placement), placement->dtype)))
            continue;
        mostCost = std::min(mostCost, kMostCostRatio * lead.cost());
        found->cost = lead.cost();
        const Candidate* earlier = m_best ? m_best->search.best() : nullptr;
        if (earlier == nullptr || leavesFarFewerWrong(*candidate, *earlier) ||
            (mendsWhatIsThere(*candidate, *earlier) && found->cost < m_best->cost))
            m_best = std::move(found);
    }
}

void CauseSearch::tryValues(const std::vector<std::string>& layouts) {
    if (isSettled()) return;
    std::vector<Transform> placements = orderlyPlacements(m_input, layouts);
    // A function that dips leaves no order to go by.
    for (const ByteReading& reading : placements.empty() ? m_input.faultlessReadings() : std::vector<ByteReading>{}) {
        if (m_input.isUsual(reading.dtype) && m_input.spareBytes(m_input.claimed, reading) == 0)
            placements.push_back({m_input.claimed, reading.dtype});
    }
    if (const Candidate* plain = m_plain.best()) {
        std::erase_if(placements, [&](const Transform& each) {
            return each.layout.text() == plain->layout.text() && each.byteOffset == plain->byteOffset &&
                   each.bigEndian == plain->bigEndian && bitsOf(each.dtype) == bitsOf(plain->dtype);
        });
        const std::vector<Transform> own = m_input.placementsLike(*plain);
        placements.insert(placements.begin(), own.begin(), own.end());
    }
    tryUnder(m_input, placements);
}

void CauseSearch::tryValuesUnder(const Transform& placement) {
    tryUnder(m_input, m_input.placementsLike(placement));
}

void CauseSearch::tryMoves(const Changes& guess, const SearchInput& guessed, const LayoutSearch& search) {
    if (isSettled() || guessed.reference.count() < 2 || guessed.sample.spread == 0) return;
    const std::vector<Moved> moves =
        m_plain.isPlainlyRight() ? movedAmong(guessed, *m_plain.best()) : movedPlaces(guessed);
    for (const auto& [change, placements] : moves)
        tryUnder(m_input.after({change}), m_input.placementsLike(placements[0]));
    if (isSettled() || !search.movedRuns()) return;
    Changes both = guess;
    both.emplace_back(*search.movedRuns());
    Found moved(m_input.after(both));
    moved.search.screenAndRecover();
    if (const Candidate* found = moved.search.best())
        tryUnder(m_input.after({both.back()}), m_input.placementsLike(*found));
}

void CauseSearch::tryPlaces() {
    if (m_plain.best() == nullptr || !m_plain.best()->isComplete()) tryMoves({}, m_input, m_plain);
}

void CauseSearch::tryPictures() {
    for (const auto find : {recolouredPicture, resizedPicture}) {
        const std::optional<Moved> moved = isSettled() ? std::nullopt : find(m_input);
        if (moved) tryUnder(m_input.after({moved->change}), moved->placements);
    }
}

void CauseSearch::tryGuesses() {
    const Candidate* plain = m_plain.best();
    if (isSettled() || m_best || (plain != nullptr && plain->isComplete()) ||
        m_input.reference.count() > kMostGuessedElems)
        return;
    for (const Changes& guess : valueGuesses(m_input)) {
        Found guessed(m_input.after(guess));
        guessed.input.options.admitsRescale = m_input.options.admitsRescale;
        guessed.search.screenAndRecover();
        if (const Candidate* found = guessed.search.best()) tryUnder(m_input, m_input.placementsLike(*found));
        tryMoves(guess, guessed.input, guessed.search);
        if (m_best) return;
    }
}

}  // namespace layoutscope::search
