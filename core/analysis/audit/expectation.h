#pragma once

#include <optional>
#include <string>

#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// What a convention asks of one pair.
struct Expectation {
    std::optional<Layout> layout;  ///< Empty if the convention's rule cannot be applied.
    std::string objection;         ///< Why the pair is wrong whatever its values; usually empty.
};

/// Applies a convention's layouts and sizes to pairs, however they were found.
class Expectations {
public:
    /// `convention` must outlive this. Sizes come from the other's metadata, and failing that from the reference's.
    Expectations(const Convention& convention, const Listing& reference, const Listing& other);

    /// Of the rules for the reference's name, the first that best suits the other's name and shape. With no rule, the
    /// tensor is to be unchanged.
    [[nodiscard]] Expectation of(const Pair& pair) const;

private:
    const Convention& m_convention;
    RuleIndex m_index;
    Captures m_sizes;
};

}  // namespace layoutscope::auditing
