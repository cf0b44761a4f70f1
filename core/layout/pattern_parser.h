#pragma once

// The syntax of one `left -> right, sizes` stage. What it means for a shape is in rearrangement.h.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/layout/layout_error.h"
#include "core/layout/stage.h"

namespace layoutscope {

struct PatternTerm {
    static constexpr std::string_view kEllipsis = "...";

    std::string name;  ///< Or kEllipsis.
    TextSpan where;
    Placement::Order order = Placement::Order::Same;
    std::vector<std::int64_t> list;  ///< Listed.
    std::vector<std::string> keys;   ///< Swizzled.
};

/// One axis: a name, a parenthesised group, or `1`, which has no terms.
struct PatternGroup {
    std::vector<PatternTerm> terms;
    TextSpan where;
    bool parenthesised = false;
};

struct PatternSize {
    std::string name;
    std::int64_t value = 1;
    bool exact = false;  ///< Written `==`.
    TextSpan where;
};

struct Pattern {
    std::vector<PatternGroup> left;
    std::vector<PatternGroup> right;
    std::vector<PatternSize> sizes;
    TextSpan leftSide;
};

/// Whether a stage is meant as a pattern, and not as a name, tag, tiling or border.
[[nodiscard]] bool hasArrow(std::string_view text);

/// Throws a LayoutError that points into `text`.
[[nodiscard]] Pattern parsePattern(std::string_view text);

}  // namespace layoutscope
