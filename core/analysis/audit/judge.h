#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/analysis/audit/check.h"
#include "core/analysis/audit/expectation.h"

namespace layoutscope::auditing {

enum class PairVerdict {
    Match,        ///< The same order, and every value is accounted for.
    Explained,    ///< Another order, and every value is accounted for.
    Partial,      ///< The order is known, but values are wrong.
    Unexplained,  ///< No order fits.
    Unreadable,
};

[[nodiscard]] std::string_view nameOf(PairVerdict verdict);

/// One value from each cell.
struct Thumbnail {
    Cells cells;
    std::vector<float> values;
};

struct Judgement {
    PairVerdict verdict = PairVerdict::Unreadable;
    bool ok = false;
    std::optional<Layout> layout;    ///< What was done to the reference; empty if that is unknown.
    std::optional<Layout> expected;  ///< What a convention asks for.
    std::string order;               ///< `layout` in words.
    std::string headline;            ///< What happened, in words that like tensors share.
    std::string detail;              ///< What is particular to this one; often empty.
    Check check;                     ///< Under `layout`, or else as stored.
    Thumbnail referenceThumbnail;
    Thumbnail otherThumbnail;

    [[nodiscard]] std::string summary() const { return detail.empty() ? headline : headline + ": " + detail; }
};

struct Brief {
    std::optional<Expectation> expectation;
    std::optional<Layout> hint;           ///< Tried early, and preferred in a tie: what a sibling had.
    const Entries* references = nullptr;  ///< Where values that are not the partner's may have come from.
    bool thumbnails = false;
};

/// Reads every element, unless the sizes rule all orders out. A tensor that cannot be read is a verdict and no
/// error. Throws Cancelled.
[[nodiscard]] Judgement judge(const Pair& pair, const Brief& brief, RearrangementCache& cache,
                              const PassControl& control);

/// How the other will be read by whoever uses it: as expected, or else as found, or else as stored. Empty if the two
/// tensors cannot be laid side by side.
[[nodiscard]] std::optional<Layout> layoutToCompareIn(const Pair& pair, const Judgement& judgement);

}  // namespace layoutscope::auditing
