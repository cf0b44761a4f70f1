#pragma once

// Samples that are the same on every run.

#include <cstdint>
#include <utility>
#include <vector>

#include "core/analysis/measure/slot_values.h"
#include "core/values/values.h"

namespace layoutscope {

/// Distinct positions in random order, spread over [0, total): all of them if there are at most `count`.
[[nodiscard]] std::vector<std::int64_t> drawPositions(std::int64_t total, std::int64_t count);

/// The same, except that in a large total they lie in a few clusters, at the same shares of any total. Samples of one
/// file under many readings then touch the same few pages.
[[nodiscard]] std::vector<std::int64_t> drawClusteredPositions(std::int64_t total, std::int64_t count);

/// All values if there are at most `count`, else a random choice. Those that are not finite are left out. Sorted.
[[nodiscard]] std::vector<double> sortedSample(const SlotValues& slots, std::int64_t count);

/// The value that is most common in `sorted`, and how often it occurs.
[[nodiscard]] std::pair<double, std::int64_t> modeOf(const std::vector<double>& sorted);

/// Elements of a tensor in random order, so that any first few are a sample too. If most of it is one
/// value, the others get more than their share.
struct Sample {
    std::vector<Index> indices;
    std::vector<double> values;
    double mode = 0;       ///< The most common value.
    double modeShare = 0;  ///< Of the whole tensor.
    double centre = 0;     ///< The median, or a dominant value nearer to zero, as after a ReLU. Never a mask.
    double spread = 0;     ///< The mean distance of the other values from it.
};

[[nodiscard]] Sample sampleOf(const Values& values, std::int64_t count);

}  // namespace layoutscope
