#pragma once

// Tries layouts and readings on the sample. Nothing here is a verdict.

#include <string>
#include <tuple>
#include <vector>

#include "core/analysis/search/value_model.h"

namespace layoutscope::search {

/// How well a mapping does, on the sample or on every element.
struct Merit {
    bool complete = false;
    double matched = 0;
    double error = 0;  ///< As in Fit.
    int flaws = 0;     ///< The faults that it needs, and one for a size that does not fit.

    /// Lower is better. `leastError` is that of the closest complete mapping.
    [[nodiscard]] std::tuple<int, double, int> place(double leastError) const;
};

/// Best first. Among equals the earlier stays ahead, for it is the simpler.
template <typename Mapping>
void sortByMerit(std::vector<Mapping>& mappings) {
    double least = std::numeric_limits<double>::infinity();
    for (const Mapping& each : mappings) least = each.merit.complete ? std::min(least, each.merit.error) : least;
    std::ranges::stable_sort(mappings, {}, [&](const Mapping& each) { return each.merit.place(least); });
}

/// A layout and a reading under which much of the sample fits.
struct Proposal {
    Layout layout;
    ByteReading reading;
    Fit fit;
    std::vector<std::int64_t> slots;  ///< Of the sample's elements.
    Merit merit;
    bool convincing = true;  ///< The sample has too many matches for them to be chance.

    /// What all the sample's slots are a multiple of.
    [[nodiscard]] std::int64_t spacing() const;
    /// Whether both put every sampled element at the same byte.
    [[nodiscard]] bool sameMapping(const Proposal& other) const;
};

/// Tries each layout under each reading, from the start of the bytes and flush with their end. Returns the best few
/// distinct mappings, best first; among equals, the earlier layout and reading.
[[nodiscard]] std::vector<Proposal> screen(const SearchInput& input, const std::vector<std::string>& layouts);

/// Tries one layout at one offset. It took `descriptionBits` to single it out from all that could have been found.
[[nodiscard]] std::optional<Proposal> tryProposal(const SearchInput& input, const Layout& layout,
                                                  const ByteReading& reading, double descriptionBits);

/// The distinct layouts under each usual reading that holds all their slots, from the start of the bytes and flush with
/// their end.
[[nodiscard]] std::vector<Transform> wholePlacements(const SearchInput& input, const std::vector<std::string>& layouts);

/// The reading that is most like the reference. If none is more so than chance allows, the claimed layout: in a dtype
/// that fills it exactly, or else the reference's if there are enough bytes, or else the widest for which there are.
/// @pre The first layout is the claimed one.
[[nodiscard]] Transform nearestTransform(const SearchInput& input, const std::vector<std::string>& layouts);

/// Whether two errors of Fit are too close to choose by.
[[nodiscard]] bool areComparable(double errorA, double errorB);

}  // namespace layoutscope::search
