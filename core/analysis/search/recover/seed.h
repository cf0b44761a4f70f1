#pragma once

// Finds a seed: a small box of the reference that matches some place in the suspect too well to be chance.

#include <functional>

#include "core/analysis/search/recover/slot_finder.h"

namespace layoutscope::search {

/// An element that is checked along with another, given by its distance from it in the reference and in the suspect.
struct Neighbour {
    std::int64_t positionStep = 0;
    std::int64_t slotStep = 0;
};

/// An anchor element, its slot, and for each axis a run of indices around it that lie evenly spaced.
struct Seed {
    struct Run {
        std::int64_t below = 0;
        std::int64_t above = 0;
        std::int64_t stride = 0;
    };

    Index anchor;
    std::int64_t slot = 0;
    std::vector<Run> runs;
};

/// The elements to look for first: the reference's extremes, and its sample.
[[nodiscard]] std::vector<std::int64_t> anchorPositions(const SearchInput& input);

/// Offers seeds, likeliest first, until `take` returns true or the finder's budget is spent. `shape` is the
/// reference's, or a regrouping of it.
void findSeeds(SlotFinder& finder, const Shape& shape, const std::vector<std::int64_t>& anchors,
               const std::function<bool(const Seed&)>& take);

}  // namespace layoutscope::search
