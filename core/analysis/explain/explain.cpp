// The search, which runs these in turn:
//   values/   makes a SearchInput of the two tensors, and models how a value of one became a value of the other
//   screen    tries known layouts on a sample, and gives Proposals
//   recover/  gives Proposals from the values alone, if no known layout fits cleanly
//   verify    checks a Proposal on every element, and gives a Candidate
//   wording   says what a Candidate means
// Around it, suspect and investigation open the files, and undo_code writes the NumPy that reverses a Candidate.

#include "core/analysis/explain/explain.h"

#include <tuple>

#include "core/analysis/explain/verify.h"
#include "core/analysis/explain/wording.h"
#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/recover/recover.h"
#include "core/convert/equivalence.h"

namespace layoutscope {
namespace {

using namespace search;

/// Proposals checked on every element in one round.
constexpr std::size_t kChecksPerRound = 4;
constexpr std::size_t kMostCandidates = 6;

struct Finding {
    Proposal proposal;
    Candidate candidate;

    [[nodiscard]] int flaws() const {
        return static_cast<int>(candidate.faults.size()) + (candidate.spareBytes != 0 ? 1 : 0);
    }
    [[nodiscard]] double error() const { return candidate.rmse / std::max(candidate.referenceRms, 1e-300); }
};

class Search {
public:
    explicit Search(const SearchInput& input) : m_input(input) {}

    Explanation run() && {
        const ExplainOptions& options = m_input.options;
        std::vector<std::string> layouts = options.layouts;
        if (!options.onlyTheseLayouts) layouts.insert(layouts.end(), {m_input.claimed.text(), "plain"});
        const std::vector<ByteReading> readings = m_input.readings();
        if (options.firstFit || options.onlyTheseLayouts) check(screen(m_input, layouts, readings), 0, 1);
        if (options.onlyTheseLayouts || isSettled()) return conclude();

        std::ranges::move(knownLayouts(m_input.shape()), std::back_inserter(layouts));
        check(screen(m_input, layouts, readings), 0, 0.3);
        if (m_findings.empty() || !isClean(m_findings.front())) {
            const Proposal* best = m_findings.empty() ? nullptr : &m_findings.front().proposal;
            std::vector<Proposal> proposals = recoverProposals(m_input, best, within(0.3, 0.8));
            std::ranges::reverse(proposals);
            check(proposals, 0.8, 0.9);
        }
        if (!m_findings.empty() && m_findings.front().candidate.isComplete() && !options.firstFit) checkSymmetries();
        return conclude();
    }

private:
    [[nodiscard]] PassControl within(double from, double to) {
        return {.stop = m_input.control.stop, .progress = [this, from, to](double share) {
                    m_progress = std::max(m_progress, from + share * (to - from));
                    if (m_input.control.progress) m_input.control.progress(m_progress);
                }};
    }

    /// Whether no other mapping could do better.
    [[nodiscard]] static bool isClean(const Finding& finding) {
        const Candidate& candidate = finding.candidate;
        return candidate.isComplete() && !finding.proposal.fit.noisy && candidate.spareBytes == 0 &&
               !candidate.has(Fault::Scale) && !candidate.has(Fault::Header);
    }

    [[nodiscard]] bool isSettled() const {
        return m_input.options.firstFit && !m_findings.empty() && isClean(m_findings.front());
    }

    void check(const std::vector<Proposal>& proposals, double from, double to) {
        std::size_t checks = 0;
        for (const Proposal& proposal : proposals) {
            const auto covers = [&](const Finding& known) {
                return known.proposal.sameMapping(proposal) && known.proposal.flaws <= proposal.flaws &&
                       (known.proposal.fit.error <= proposal.fit.error ||
                        areComparable(known.proposal.fit.error, proposal.fit.error));
            };
            if (isSettled() || checks == kChecksPerRound) break;
            if (std::ranges::any_of(m_findings, covers)) continue;
            const double start = from + (to - from) * (1 - std::ldexp(1.0, -static_cast<int>(checks++)));
            std::optional<Candidate> candidate = verify(m_input, proposal, within(start, (start + to) / 2));
            if (!candidate) continue;
            m_findings.push_back({proposal, std::move(*candidate)});
            rank();
        }
    }

    /// Best first, with one finding for each mapping. Among equals the earlier stays ahead, for it is the simpler.
    void rank() {
        const Finding* closest = nullptr;
        const auto distance = [](const Finding& f) { return std::pair(f.candidate.mismatched > 0, f.error()); };
        for (const Finding& finding : m_findings) {
            if (closest == nullptr || distance(finding) < distance(*closest)) closest = &finding;
        }
        const double least = closest->error();
        const auto key = [&](const Finding& f) {
            if (f.candidate.isComplete())
                return std::tuple(0, areComparable(f.error(), least) ? 0 : f.error(), f.flaws());
            return std::tuple(1, -partialMerit(f.candidate.matched, f.proposal), f.flaws());
        };
        std::ranges::stable_sort(m_findings, {}, key);
        for (auto kept = m_findings.begin(); kept != m_findings.end(); ++kept) {
            const auto repeats = [&](const Finding& later) { return later.proposal.sameMapping(kept->proposal); };
            m_findings.erase(std::remove_if(kept + 1, m_findings.end(), repeats), m_findings.end());
        }
    }

    /// If the reference is symmetric, the best mapping has a twin that no search for the simplest would offer.
    void checkSymmetries() {
        const Proposal best = m_findings.front().proposal;
        std::vector<Proposal> twins;
        for (const std::string& symmetry : symmetriesOf(m_input.shape())) {
            const std::string text = best.layout.text() == "plain" ? symmetry : symmetry + " | " + best.layout.text();
            const std::optional<Layout> layout = tryLayout(text, m_input.shape(), best.reading.dtype);
            std::optional<Proposal> twin = layout ? tryProposal(m_input, *layout, best.reading, 0) : std::nullopt;
            if (twin && twin->fit.complete) twins.push_back(std::move(*twin));
        }
        check(twins, 0.9, 1);
    }

    [[nodiscard]] std::size_t tiedCount() const {
        const Finding& best = m_findings.front();
        return std::ranges::count_if(m_findings, [&](const Finding& rival) {
            return rival.candidate.isComplete() && rival.flaws() <= best.flaws() &&
                   areComparable(rival.error(), best.error());
        });
    }

    [[nodiscard]] Verdict verdict() const {
        if (m_findings.empty()) return Verdict::Unexplained;
        const Finding& best = m_findings.front();
        if (!best.candidate.isComplete()) return Verdict::Partial;
        if (tiedCount() > 1) return Verdict::Ambiguous;
        if (best.flaws() == 0 && sameBytes(best.candidate.layout, m_input.claimed)) return Verdict::Match;
        const bool asked = m_input.options.firstFit || m_input.options.onlyTheseLayouts;
        return best.proposal.convincing || asked ? Verdict::Explained : Verdict::Ambiguous;
    }

    Explanation conclude() {
        Explanation explanation{.verdict = verdict()};
        for (const Finding& finding : m_findings) {
            const bool outclassed = m_findings.front().candidate.isComplete() && !finding.candidate.isComplete();
            if (outclassed || explanation.candidates.size() == kMostCandidates) break;
            explanation.candidates.push_back(finding.candidate);
            explanation.candidates.back().summary = summaryOf(finding.candidate, m_input);
        }
        explanation.summary = summaryOf(explanation, m_findings.empty() ? 0 : tiedCount(), m_input);
        within(1, 1).progress(1);
        return explanation;
    }

    const SearchInput& m_input;
    std::vector<Finding> m_findings;
    double m_progress = 0;
};

}  // namespace

std::string_view nameOf(Verdict verdict) {
    constexpr auto kNames =
        std::to_array<std::string_view>({"match", "explained", "partial", "ambiguous", "unexplained"});
    return kNames[static_cast<std::size_t>(verdict)];
}

std::string_view nameOf(Fault fault) {
    constexpr auto kNames = std::to_array<std::string_view>(
        {"dirty_padding", "missing_values", "scale", "byte_order", "header", "dtype", "rounding", "overflow"});
    return kNames[static_cast<std::size_t>(fault)];
}

bool Candidate::has(Fault fault) const {
    return std::ranges::find(faults, fault) != faults.end();
}

Explanation explain(const Tensor& reference, const Suspect& suspect, const ExplainOptions& options,
                    const PassControl& control) {
    const SearchInput input(reference, suspect, options, control);
    return Search(input).run();
}

}  // namespace layoutscope
