#pragma once

// Quick tests of a layout on the start of a sample. They can rule it out, but never confirm it.

#include <span>

#include "core/analysis/measure/sampling.h"

namespace layoutscope::search {

inline constexpr std::size_t kQuickSample = 128;
/// At this likeness two tensors are related, though one may be scaled or damaged. At the second they are nearly equal.
inline constexpr double kRelated = 0.75;
inline constexpr double kNearlyEqual = 1.5;

/// Of the first `count` elements of the sample.
[[nodiscard]] std::vector<std::int64_t> slotsOf(const Layout& layout, const Sample& sample, std::size_t count);

/// How far neighbours in the sample keep their order in `found`, or all reverse it: 0 to 1. No scale or stray value
/// disturbs it.
[[nodiscard]] double concordance(const Sample& sample, std::span<const double> found);

/// 2 for equal values, falling with their distance to kNearlyEqual. For values farther apart, their concordance.
[[nodiscard]] double likeness(const Sample& sample, std::span<const double> found);

struct LikeliestLayout {
    const Layout* layout = nullptr;  ///< Null if there was none to try.
    double likeness = 0;
};

/// The first of the layouts under which `other` is most like the sample. @pre Each has other.count() slots.
[[nodiscard]] LikeliestLayout likeliestOf(std::span<const Layout> layouts, const Sample& sample, const Values& other);

}  // namespace layoutscope::search
