// The search, which runs these in turn:
//   search_input  makes both tensors quick to reach into, and draws a sample
//   mend_search   reads a quantised suspect's codes, scales and zero points in other ways, and may end the search
//   screen        tries known layouts on the sample, with value_model for what happened to the values
//   recover/      finds layouts from the order of the values, or from the values alone, if no known one fits cleanly
//   changes/      does both again for a reference that a function, a move or a resize has changed
//   verify        measures a proposal on every element, and names its faults

#include "core/analysis/search/search.h"

#include <algorithm>

#include "core/analysis/search/changes/cause_search.h"
#include "core/analysis/search/changes/moved_runs.h"
#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/mend_search.h"
#include "core/analysis/search/verify.h"
#include "core/base/fail.h"
#include "core/convert/equivalence.h"
#include "core/io/shape_fit.h"

namespace layoutscope::search {
namespace {

std::optional<Candidate> mendUnder(const SearchInput& input, const std::vector<std::string>& texts) {
    if (!input.other.weight()) return std::nullopt;
    std::vector<Layout> layouts;
    for (const std::string& text : texts) {
        if (auto layout = tryLayout(text, input.shape(), input.other.dtype())) layouts.push_back(std::move(*layout));
    }
    return findMending(input.reference, input.other, layouts,
                       {.relative = input.options.relative, .absolute = input.options.absolute}, input.control.stop);
}

/// What is quick comes first. A layout that can say a move comes before that move as a change.
Explanation searchAll(const SearchInput& input) {
    LayoutSearch plain(input);
    const std::vector<std::string> layouts = plain.layouts();
    if (std::optional<Candidate> mended = mendUnder(input, layouts))
        return {.verdict = Verdict::Explained, .candidates = {std::move(*mended)}, .tied = 1};
    plain.screenKnown(layouts);
    if (plain.onlyEndsEarly()) return plain.conclude();
    CauseSearch causes(input, plain);
    causes.tryValues(layouts);
    const auto isOpen = [&] { return causes.best() == nullptr || !causes.isSettled(); };
    if (const std::optional<Transform> ordered = isOpen() ? plain.recoverByOrder() : std::nullopt)
        causes.tryValuesUnder(*ordered);
    if (isOpen()) {
        const std::string screened = plain.best() != nullptr ? plain.best()->layout.text() : "";
        plain.recover();
        if (plain.best() != nullptr && plain.best()->layout.text() != screened) causes.tryValues({});
        causes.tryPlaces();
        causes.tryPictures();
        causes.tryGuesses();
    }
    return (causes.best() != nullptr ? *causes.best() : plain).conclude();
}

}  // namespace

Explanation search(const Values& reference, const Suspect& suspect, const ExplainOptions& options,
                   const PassControl& control) {
    const SearchInput input(reference, suspect, options, control);
    const bool shapeFits = !suspect.labelled || input.claimed.text() != "plain" ||
                           areRegroupings(reference.shape(), suspect.tensor.shape());
    if (std::optional<Candidate> match = shapeFits ? verifyAsClaimed(input) : std::nullopt)
        return {.verdict = Verdict::Match, .candidates = {std::move(*match)}, .tied = 1};
    if (reference.count() == 0) fail("the reference has no elements");

    Explanation explanation = searchAll(input);
    if (control.progress) control.progress(1);
    for (Candidate& candidate : explanation.candidates) {
        if (options.admitsChanges && !candidate.has(Fault::MovedRuns) && movedRunsOf(candidate.layout))
            candidate.faults.push_back(Fault::MovedRuns);
        // Each value is within the tolerance, so it must be the whole that lost too much.
        if (shapeFits && candidate.isComplete() && candidate.faults.empty() && candidate.spareBytes == 0 &&
            sameBytes(candidate.layout, input.claimed))
            candidate.faults.push_back(Fault::Precision);
    }
    return explanation;
}

std::optional<Candidate> findCause(const Values& reference, const Suspect& suspect, const Layout& layout,
                                   const std::stop_token& stop) {
    const SearchInput input(reference, suspect, {.firstFit = true, .trustLabel = true}, {stop});
    LayoutSearch plain(input);
    plain.screenKnown({layout.text()});
    CauseSearch causes(input, plain);
    causes.tryValues({layout.text()});
    if (layout.text() == "plain") causes.tryPlaces();
    const Candidate* cause = causes.best() != nullptr ? causes.best()->best() : nullptr;
    return cause != nullptr && cause->isComplete() ? std::optional(*cause) : std::nullopt;
}

}  // namespace layoutscope::search
