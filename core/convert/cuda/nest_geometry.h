#pragma once

// Measuring and cutting nests, for both GPU backends.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/convert/plan.h"

namespace layoutscope::gpu {

/// Both ends belong to it.
struct Interval {
    std::int64_t lowest = 0;
    std::int64_t highest = -1;

    [[nodiscard]] bool empty() const { return highest < lowest; }
    [[nodiscard]] std::int64_t size() const { return empty() ? 0 : highest - lowest + 1; }
};

[[nodiscard]] LinearForm sourceForm(const Nest& nest);
[[nodiscard]] LinearForm targetForm(const Nest& nest);
/// The values that a form takes over a nest.
[[nodiscard]] Interval rangeOf(const LinearForm& form, const Nest& nest);
/// Holds every source offset that the nest reads. With bounds it may pass the ends of the source.
[[nodiscard]] Interval sourceSpan(const Nest& nest);

/// The same points without loops of extent 1, with neighbouring loops merged where they can be, and without the bounds
/// that always hold. If one never holds, it is the only one left, and nothing depends on the source.
[[nodiscard]] Nest simplified(const Nest& nest);
/// @pre The nest is simplified.
[[nodiscard]] bool isAllPadding(const Nest& nest);

/// Cuts one loop where a bound starts and stops holding, into simplified nests. If the bound is undecided all along the
/// loop, each of its few counters gets a nest; if they are many, the result is empty. @pre The bound depends on the
/// loop.
[[nodiscard]] std::vector<Nest> cutAtBound(const Nest& nest, const Bound& bound, std::size_t loop);

/// Loop numbers by rising distance in the source. Loops that stay on one element come last.
[[nodiscard]] std::vector<std::size_t> loopsInSourceOrder(const Nest& nest);

}  // namespace layoutscope::gpu
