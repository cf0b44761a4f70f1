#pragma once

// Mends that no list can hold, because the file has lost what they need. They are worked out from the reference.

#include <stop_token>

#include "core/analysis/search/weight_terms.h"

namespace layoutscope::search {

/// A reference, in the order of the weight that was made of it.
struct ReferenceInOrder {
    const Values& values;
    const Layout& layout;

    /// Zero for padding.
    [[nodiscard]] double at(std::int64_t position) const;
};

/// Whether, within a few blocks, the levels rise and fall with the reference. Without that, no fit can succeed.
[[nodiscard]] bool levelsFollow(const WeightTerms& terms, const ReferenceInOrder& reference);

/// The group of each column, from a sample of the rows. Empty if another index would not do much better.
[[nodiscard]] std::optional<Mend> fittedGroups(const WeightTerms& terms, const ReferenceInOrder& reference);

/// From one pass: whole zero points or lost biases that suit the codes, and an order of the stored scales that does.
/// Each is left out if it would not do much better, and both if there are too many blocks to hold.
[[nodiscard]] std::vector<Mend> fittedBlocks(const WeightTerms& terms, const ReferenceInOrder& reference,
                                             bool mayHaveZeros, const std::stop_token& stop);

}  // namespace layoutscope::search
