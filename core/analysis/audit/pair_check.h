#pragma once

#include "core/analysis/audit/expectation.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/explain/explain.h"
#include "core/analysis/measure/tolerance_rules.h"

namespace layoutscope::auditing {

struct PairResult {
    /// Match in the same order, Explained in another, Partial if values are wrong, and Unexplained if no order fits.
    Verdict verdict = Verdict::Unexplained;
    bool ok = false;
    bool inExpectedOrder = false;
    std::optional<std::string> unreadable;  ///< Why.
    /// Under the order that was found, or else the likeliest; empty if the sizes rule all out. It is measured without
    /// its rescale and its changes, which only say what went wrong.
    std::optional<Candidate> reading;
    /// The relative error in the expected order, if that was measured and is not the one that was found.
    std::optional<double> errorAsExpected;
    /// Faults of a quantised reference, without which it would agree with the other tensor.
    std::shared_ptr<const Mending> referenceMending;
    const TensorEntry* source = nullptr;  ///< Another tensor of the reference, whose values the other holds.
    std::optional<Piece> sourceShard;     ///< The same for another part of this one.
    bool swapped = false;                 ///< The source's partner holds this one's values in turn.
    bool corrected = false;               ///< A bias that was measured as one that a quantiser has shifted.
    bool truncated = false;               ///< Its quantiser cut each value off, where it should have rounded.
    std::optional<double> fill;           ///< Set if it failed, and the other holds this one value throughout.
    /// Set if the other shows only this share of the change that a computation makes: 0 if it was not done.
    std::optional<double> computedShare;
    bool hasTransposedChange = false;  ///< An adapter's change was added the wrong way round.

    /// The relative error that whoever uses the tensor will meet. Empty if it has no figure, as when all values are
    /// NaN.
    [[nodiscard]] std::optional<double> error() const {
        if (errorAsExpected || !reading) return errorAsExpected;
        return reading->rmse > 0 || reading->mismatched == 0 ? std::optional(reading->relativeError()) : std::nullopt;
    }
    /// What was done to the reference; null if that is unknown.
    [[nodiscard]] const Layout* layout() const { return verdict == Verdict::Unexplained ? nullptr : &reading->layout; }
};

struct AuditedPair : Pair {
    Expectation expectation;
    std::optional<PairResult> result;  ///< Empty until it has been checked.
    std::string siblingStorage;        ///< Set if it is the only one of its role that is not stored so.
};

/// What the checks of one audit share.
struct CheckContext {
    ToleranceRequest tolerance;
    SourceFinder references;
    LayoutCache layouts;
    int fruitlessSearches = 0;
    int fruitlessCauses = 0;
};

/// Gives a result to each that has none. It measures their expected orders side by side, and then searches in turn
/// where those fail. A tensor that cannot be read is a result and no error. Only a lone pair reports progress. Throws
/// Cancelled.
void checkPairs(std::span<AuditedPair> pairs, CheckContext& context, const PassControl& control);

}  // namespace layoutscope::auditing
