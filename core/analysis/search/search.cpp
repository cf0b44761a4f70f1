// The search, which runs these in turn:
//   search_input  makes both tensors quick to reach into, and draws a sample
//   mend_search   reads a quantised suspect's codes, scales and zero points in other ways, and may end the search
//   screen        tries known layouts on the sample, with value_model for what happened to the values
//   recover/      finds layouts from the values alone, if no known one fits cleanly
//   verify        measures a proposal on every element, and names its faults

#include "core/analysis/search/search.h"

#include <algorithm>

#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/mend_search.h"
#include "core/analysis/search/recover/recover.h"
#include "core/analysis/search/verify.h"
#include "core/base/fail.h"
#include "core/convert/equivalence.h"
#include "core/io/shape_fit.h"

namespace layoutscope::search {
namespace {

/// Proposals checked on every element in one round.
constexpr std::size_t kChecksPerRound = 4;
constexpr std::size_t kMostCandidates = 6;
/// The share of the progress bar that is done after each step.
constexpr double kScreened = 0.3;
constexpr double kRecovered = 0.8;
constexpr double kRecoveryChecked = 0.9;

struct Checked {
    Proposal proposal;
    Candidate candidate;
    Merit merit;  ///< On every element.
};

class Search {
public:
    explicit Search(const SearchInput& input) : m_input(input) {}

    Explanation run() && {
        std::vector<std::string> layouts = m_input.options.layouts;
        layouts.insert(layouts.end(), {m_input.claimed.text(), "plain"});
        std::ranges::move(knownLayouts(m_input.shape()), std::back_inserter(layouts));
        if (std::optional<Candidate> mended = mendUnder(layouts)) {
            within(1, 1).progress(1);
            return {.verdict = Verdict::Explained, .candidates = {std::move(*mended)}, .tied = 1};
        }
        check(screen(m_input, layouts), 0, kScreened);
        if (m_checked.empty() || !(isClean(m_checked.front()) || isPlainlyRight(m_checked.front()))) {
            const Proposal* best = m_checked.empty() ? nullptr : &m_checked.front().proposal;
            std::vector<Proposal> proposals = recoverProposals(m_input, best, within(kScreened, kRecovered));
            std::ranges::reverse(proposals);
            check(proposals, kRecovered, kRecoveryChecked);
        }
        if (!m_checked.empty() && m_checked.front().candidate.isComplete() && !m_input.options.firstFit)
            checkSymmetries();
        return conclude(layouts);
    }

private:
    [[nodiscard]] PassControl within(double from, double to) {
        return {.stop = m_input.control.stop, .progress = [this, from, to](double share) {
                    m_progress = std::max(m_progress, from + share * (to - from));
                    if (m_input.control.progress) m_input.control.progress(m_progress);
                }};
    }

    [[nodiscard]] std::optional<Candidate> mendUnder(const std::vector<std::string>& texts) const {
        if (!m_input.other.weight()) return std::nullopt;
        std::vector<Layout> layouts;
        for (const std::string& text : texts) {
            if (auto layout = tryLayout(text, m_input.shape(), m_input.other.dtype()))
                layouts.push_back(std::move(*layout));
        }
        return findMending(m_input.reference, m_input.other, layouts,
                           {.relative = m_input.options.relative, .absolute = m_input.options.absolute},
                           m_input.control.stop);
    }

    /// Whether no other mapping could do better.
    [[nodiscard]] static bool isClean(const Checked& checked) {
        const Candidate& candidate = checked.candidate;
        return candidate.isComplete() && !checked.proposal.fit.noisy && candidate.spareBytes == 0 &&
               !candidate.has(Fault::Scale) && !candidate.has(Fault::Header);
    }

    /// Whether a large tensor has so few wrong values that a mapping which fits the sample less is not worth a pass.
    [[nodiscard]] static bool isPlainlyRight(const Checked& checked) {
        constexpr std::int64_t kLeastElements = std::int64_t{1} << 22;
        constexpr double kLeastMatched = 0.9999;
        return checked.candidate.elements >= kLeastElements && !checked.candidate.isComplete() &&
               checked.candidate.matched >= kLeastMatched && checked.proposal.fit.complete &&
               !checked.proposal.fit.noisy && checked.proposal.merit.flaws == 0;
    }

    void check(const std::vector<Proposal>& proposals, double from, double to) {
        std::size_t checks = 0;
        for (const Proposal& proposal : proposals) {
            const auto covers = [&](const Checked& known) {
                return known.proposal.sameMapping(proposal) && known.proposal.merit.flaws <= proposal.merit.flaws &&
                       (known.merit.error <= proposal.fit.error ||
                        areComparable(known.merit.error, proposal.fit.error));
            };
            const bool settled = m_input.options.firstFit && !m_checked.empty() && isClean(m_checked.front());
            if (settled || checks == kChecksPerRound) break;
            if (std::ranges::any_of(m_checked, covers)) continue;
            if (!proposal.fit.complete && !m_checked.empty() && isPlainlyRight(m_checked.front())) continue;
            const double start = from + (to - from) * (1 - std::ldexp(1.0, -static_cast<int>(checks++)));
            std::optional<Candidate> candidate = verify(m_input, proposal, within(start, (start + to) / 2));
            if (!candidate) continue;
            Merit merit{candidate->isComplete(), candidate->matched, proposal.fit.error, proposal.merit.flaws};
            // Not for a partial one, whose dirty padding may only show that it has found the padding.
            if (merit.complete)
                merit.flaws = static_cast<int>(candidate->faults.size()) + (candidate->spareBytes != 0 ? 1 : 0);
            m_checked.push_back({proposal, std::move(*candidate), merit});
            rank();
        }
    }

    /// Best first, with one entry for each mapping.
    void rank() {
        sortByMerit(m_checked);
        for (auto kept = m_checked.begin(); kept != m_checked.end(); ++kept) {
            const auto repeats = [&](const Checked& later) { return later.proposal.sameMapping(kept->proposal); };
            m_checked.erase(std::remove_if(kept + 1, m_checked.end(), repeats), m_checked.end());
        }
    }

    /// If the reference is symmetric, the best mapping has a twin that no search for the simplest would offer.
    void checkSymmetries() {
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

    [[nodiscard]] std::size_t tiedCount() const {
        const Merit& best = m_checked.front().merit;
        return std::ranges::count_if(m_checked, [&](const Checked& rival) {
            return rival.merit.complete && rival.merit.flaws <= best.flaws &&
                   areComparable(rival.merit.error, best.error);
        });
    }

    [[nodiscard]] Verdict verdict() const {
        if (m_checked.empty()) return Verdict::Unexplained;
        const Checked& best = m_checked.front();
        if (!best.candidate.isComplete()) return Verdict::Partial;
        if (tiedCount() > 1) return Verdict::Ambiguous;
        const bool claimed = best.merit.flaws <= 1 && sameBytes(best.candidate.layout, m_input.claimed);
        return best.proposal.convincing || m_input.options.firstFit || claimed ? Verdict::Explained
                                                                               : Verdict::Ambiguous;
    }

    Explanation conclude(std::vector<std::string>& layouts) {
        Explanation explanation{.verdict = verdict(), .tied = m_checked.empty() ? 0 : tiedCount()};
        for (const Checked& checked : m_checked) {
            const bool outclassed = m_checked.front().candidate.isComplete() && !checked.candidate.isComplete();
            if (outclassed || explanation.candidates.size() == kMostCandidates) break;
            explanation.candidates.push_back(checked.candidate);
        }
        if (m_checked.empty()) {
            layouts.insert(layouts.begin(), m_input.claimed.text());
            explanation.nearest =
                measureCandidate(m_input, nearestTransform(m_input, layouts), {}, within(m_progress, 1));
        }
        within(1, 1).progress(1);
        return explanation;
    }

    const SearchInput& m_input;
    std::vector<Checked> m_checked;
    double m_progress = 0;
};

}  // namespace

Explanation search(const Values& reference, const Suspect& suspect, const ExplainOptions& options,
                   const PassControl& control) {
    const SearchInput input(reference, suspect, options, control);
    const bool shapeFits = !suspect.labelled || input.claimed.text() != "plain" ||
                           areRegroupings(reference.shape(), suspect.tensor.shape());
    if (std::optional<Candidate> match = shapeFits ? verifyAsClaimed(input) : std::nullopt)
        return {.verdict = Verdict::Match, .candidates = {std::move(*match)}, .tied = 1};
    if (reference.count() == 0) fail("the reference has no elements");

    Explanation explanation = Search(input).run();
    for (Candidate& candidate : explanation.candidates) {
        // Each value is within the tolerance, so it must be the whole that lost too much.
        if (shapeFits && candidate.isComplete() && candidate.faults.empty() && candidate.spareBytes == 0 &&
            sameBytes(candidate.layout, input.claimed))
            candidate.faults.push_back(Fault::Precision);
    }
    return explanation;
}

}  // namespace layoutscope::search
