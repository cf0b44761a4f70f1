#pragma once

// Turns measured offsets into a pattern.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/search/recover/offsets.h"
#include "core/layout/stage.h"

namespace layoutscope::search {

struct Factored {
    std::string pattern;
    std::int64_t firstSlot = 0;  ///< The slots before it are no part of the layout.
    double descriptionBits = 0;
};

/// Whether slots [begin, end) of the buffer all hold one value.
using IsUniform = std::function<bool(std::int64_t begin, std::int64_t end)>;

/// The simplest pattern with these offsets in a buffer of `slotCount`, with the axes called `names`. Unknown offsets
/// are continued from their neighbours. Empty if it would take a list that is long, or whose entries move few elements.
/// With a `border` that copies, the gaps around the axes are taken for one, whatever they hold; empty if there are
/// none.
[[nodiscard]] std::optional<Factored> factorTables(const SlotTables& tables, const std::vector<std::string>& names,
                                                   std::int64_t slotCount, const IsUniform& isUniform,
                                                   Border::Mode border);

}  // namespace layoutscope::search
