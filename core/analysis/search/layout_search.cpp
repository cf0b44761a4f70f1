#include "core/analysis/search/layout_search.h"

#include <algorithm>

#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/outer_padding.h"
#include "core/analysis/search/recover/by_order.h"
#include "core/analysis/search/recover/recover.h"
#include "core/analysis/search/verify.h"
#include "core/convert/equivalence.h"

namespace layoutscope::search {
namespace {

/// Proposals checked on every element in one round.
constexpr std::size_t kChecksPerRound = 4;
constexpr std::size_t kMostCandidates = 6;
/// A candidate that leaves more than so many times the wrong values of the best is not worth listing.
constexpr std::int64_t kMostRivalWrong = 4;
/// From this size on, a pass takes so long that the search stops at what is plainly right.
constexpr std::int64_t kLargeElems = std::int64_t{1} << 22;
/// The share of the progress bar that is done after each step.
constexpr double kScreened = 0.3;
constexpr double kRecovered = 0.8;
constexpr double kRecoveryChecked = 0.9;

}  // namespace

bool LayoutSearch::Checked::isClean() const {
    return candidate.isComplete() && !proposal.fit.noisy && candidate.spareBytes == 0 && !candidate.has(Fault::Scale) &&
           !candidate.has(Fault::Header);
}

bool LayoutSearch::onlyEndsEarly() const {
    if (m_checked.empty()) return false;
    const Candidate& best = m_checked.front().candidate;
    const double absentShare =
        static_cast<double>(-best.spareBytes) / static_cast<double>(bytesFor(best.dtype, best.layout.slotCount()));
    return best.elements >= kLargeElems && best.faults == std::vector{Fault::MissingValues} && best.spareBytes < 0 &&
           best.mismatched == best.missing &&
           static_cast<double>(best.missing) <= std::ceil(absentShare * static_cast<double>(best.elements)) + 1;
}

bool LayoutSearch::Checked::isPlainlyRight(double leastMatched) const {
    // The sample seeks out the rare values of a sparse tensor, and may by chance hold a wrong one.
    constexpr double kLeastSampleMatched = 0.99;
    return candidate.elements >= kLargeElems && !candidate.isComplete() && candidate.matched >= leastMatched &&
           proposal.fit.matched >= kLeastSampleMatched && !proposal.fit.noisy && proposal.merit.flaws == 0;
}

PassControl LayoutSearch::within(double from, double to) {
    return {.stop = m_input.control.stop, .progress = [this, from, to](double share) {
                m_progress = std::max(m_progress, from + share * (to - from));
                if (m_input.control.progress) m_input.control.progress(m_progress);
            }};
}

std::vector<std::string> LayoutSearch::layouts() const {
    std::vector<std::string> texts = m_input.options.layouts;
    texts.insert(texts.end(), {m_input.claimed.text(), "plain"});
    std::ranges::move(knownLayouts(m_input.shape()), std::back_inserter(texts));
    return texts;
}

void LayoutSearch::screenKnown(const std::vector<std::string>& layouts) {
    check(screen(m_input, layouts), 0, kScreened);
}

std::optional<Transform> LayoutSearch::recoverByOrder() {
    if (isPlainlyRight() || (best() != nullptr && best()->isComplete())) return std::nullopt;
    const std::optional<OrderedLayout> found = layoutByOrder(m_input);
    if (!found) return std::nullopt;
    std::vector<Proposal> proposals;
    for (const Transform& placement : m_input.placementsLike(found->placement)) {
        std::optional<Proposal> proposal =
            tryProposal(m_input, placement.layout, placement.reading(), found->descriptionBits);
        if (proposal && proposal->convincing) proposals.push_back(std::move(*proposal));
    }
    sortByMerit(proposals);
    check(proposals, kScreened, kScreened);
    return found->placement;
}

void LayoutSearch::recover() {
    const Checked* first = m_checked.empty() ? nullptr : &m_checked.front();
    if (first != nullptr && (first->isClean() || first->isPlainlyRight())) return;
    Recovered recovered =
        recoverProposals(m_input, first != nullptr ? &first->proposal : nullptr, within(kScreened, kRecovered));
    std::ranges::reverse(recovered.proposals);
    check(recovered.proposals, kRecovered, kRecoveryChecked);
    m_movedRuns = std::move(recovered.movedRuns);
}

void LayoutSearch::screenAndRecover() {
    screenKnown(layouts());
    recover();
}

void LayoutSearch::check(const std::vector<Proposal>& proposals, double from, double to) {
    std::size_t checks = 0;
    for (const Proposal& proposal : proposals) {
        const auto covers = [&](const Checked& known) {
            return known.proposal.sameMapping(proposal) && known.proposal.merit.flaws <= proposal.merit.flaws &&
                   (known.merit.error <= proposal.fit.error || areComparable(known.merit.error, proposal.fit.error));
        };
        const bool settled = m_input.options.firstFit && !m_checked.empty() && m_checked.front().isClean();
        if (settled || onlyEndsEarly() || checks == kChecksPerRound) break;
        if (std::ranges::any_of(m_checked, covers)) continue;
        const bool isLargeAndClean =
            !m_checked.empty() && best()->elements >= kLargeElems && m_checked.front().isClean();
        if (!proposal.fit.complete && (isPlainlyRight() || isLargeAndClean)) continue;
        const double start = from + (to - from) * (1 - std::ldexp(1.0, -static_cast<int>(checks++)));
        std::optional<Candidate> candidate =
            verify(m_input, withOuterPadding(m_input, proposal), within(start, (start + to) / 2));
        if (!candidate) continue;
        Merit merit{candidate->isComplete(), candidate->matched, proposal.fit.error, proposal.merit.flaws};
        // Not for a partial one, whose dirty padding may only show that it has found the padding.
        if (merit.complete)
            merit.flaws =
                static_cast<int>(std::ssize(candidate->faults) - std::ranges::count(candidate->faults, Fault::Sign)) +
                (candidate->spareBytes != 0 ? 1 : 0);
        m_checked.push_back({proposal, std::move(*candidate), merit});
        rank();
    }
}

/// Best first, with one entry for each mapping.
void LayoutSearch::rank() {
    sortByMerit(m_checked);
    for (auto kept = m_checked.begin(); kept != m_checked.end(); ++kept) {
        const auto repeats = [&](const Checked& later) { return later.proposal.sameMapping(kept->proposal); };
        m_checked.erase(std::remove_if(kept + 1, m_checked.end(), repeats), m_checked.end());
    }
}

/// If the reference is symmetric, the best mapping has a twin that no search for the simplest would offer.
void LayoutSearch::checkSymmetries() {
    const Proposal best = m_checked.front().proposal;
    std::vector<Proposal> twins;
    for (const std::string& symmetry : symmetriesOf(m_input.shape())) {
        const std::string text = best.layout.text() == "plain" ? symmetry : symmetry + " | " + best.layout.text();
        const std::optional<Layout> layout = tryLayout(text, m_input.shape(), best.reading.dtype);
        std::optional<Proposal> twin = layout ? tryProposal(m_input, *layout, best.reading, 0) : std::nullopt;
        if (twin && twin->fit.complete) twins.push_back(std::move(*twin));
    }
    check(twins, kRecoveryChecked, 1);
}

std::size_t LayoutSearch::tiedCount() const {
    const Merit& best = m_checked.front().merit;
    return std::ranges::count_if(m_checked, [&](const Checked& rival) {
        return rival.merit.complete && rival.merit.flaws <= best.flaws && areComparable(rival.merit.error, best.error);
    });
}

Verdict LayoutSearch::verdict() const {
    if (m_checked.empty()) return Verdict::Unexplained;
    const Checked& best = m_checked.front();
    if (!best.candidate.isComplete()) return Verdict::Partial;
    if (tiedCount() > 1) return Verdict::Ambiguous;
    const bool claimed = best.merit.flaws <= 1 && sameBytes(best.candidate.layout, m_input.claimed);
    return best.proposal.convincing || m_input.options.firstFit || claimed ? Verdict::Explained : Verdict::Ambiguous;
}

Explanation LayoutSearch::conclude() {
    if (!m_checked.empty() && m_checked.front().candidate.isComplete() && !m_input.options.firstFit) checkSymmetries();
    Explanation explanation{.verdict = verdict(), .tied = m_checked.empty() ? 0 : tiedCount()};
    for (const Checked& checked : m_checked) {
        const bool outclassed = checked.candidate.mismatched > kMostRivalWrong * best()->mismatched;
        if (outclassed || explanation.candidates.size() == kMostCandidates) break;
        explanation.candidates.push_back(checked.candidate);
    }
    if (m_checked.empty()) {
        std::vector<std::string> texts = layouts();
        texts.insert(texts.begin(), m_input.claimed.text());
        explanation.nearest = measureCandidate(m_input, nearestTransform(m_input, texts), {}, within(m_progress, 1));
    }
    within(1, 1).progress(1);
    return explanation;
}

}  // namespace layoutscope::search
