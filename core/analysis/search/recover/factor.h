#pragma once

// Turns measured offsets into a pattern.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/search/recover/offsets.h"
#include "core/layout/stage.h"

namespace layoutscope::search {

struct Factored {
    std::string pattern;
    std::int64_t firstSlot = 0;  ///< The slots before it are no part of the layout.
    double descriptionBits = 0;  ///< A more complicated pattern needs more matching values to be accepted.
};

/// The simplest pattern with these offsets in the finder's slots, with the axes called `names`. Unknown offsets
/// are filled in. Empty if it needs a list that is long or moves few elements. If `border` reflects or replicates, the
/// gaps around the axes count as that border whatever they hold, and the result is empty if there are no gaps.
[[nodiscard]] std::optional<Factored> factorTables(const SlotTables& tables, const std::vector<std::string>& names,
                                                   const SlotFinder& finder, Border::Mode border);

}  // namespace layoutscope::search
