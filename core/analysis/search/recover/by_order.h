#pragma once

#include "core/analysis/search/search_input.h"

namespace layoutscope::search {

/// A layout with no name, under which the suspect is large where the reference is, whatever its values became.
struct OrderedLayout {
    Transform placement;  ///< Any dtype of this one's width and kind would have found it.
    double descriptionBits = 0;
};

/// Finds splits, orders, pitches, a flip and a header, with a fixed amount of work. It needs no scale, so scales for
/// parts, functions, lost values and dirty padding do not disturb it.
[[nodiscard]] std::optional<OrderedLayout> layoutByOrder(const SearchInput& input);

}  // namespace layoutscope::search
