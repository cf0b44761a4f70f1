#pragma once

// Where many elements lie on both sides.

#include <string>
#include <vector>

#include "core/view/framing.h"

namespace layoutscope {

/// Elements that follow one another in both buffers.
struct Ribbon {
    BothSides<std::int64_t> first{};
    std::int64_t length = 1;

    friend bool operator==(const Ribbon&, const Ribbon&) = default;
};

/// Where a box's elements lie in memory.
struct MemoryTrace {
    std::vector<Ribbon> ribbons;  ///< In the order of the side that the box is on.
    std::int64_t elementCount = 0;
    BothSides<std::int64_t> runCount{};  ///< Stretches of neighbouring slots.
    bool sampled = false;  ///< The box is too large: the ribbons are single elements, and nothing is counted.
};

/// One position from each of `count` equal parts of [0, total). Even steps would fall in with a layout's own period.
[[nodiscard]] std::int64_t samplePosition(std::int64_t number, std::int64_t count, std::int64_t total);

/// The slot at a row-major position of a box.
[[nodiscard]] std::int64_t slotIn(const Box& box, const Shape& shape, std::int64_t position);

/// Looks at `limit` slots at most, spread over the box. Throws Cancelled.
[[nodiscard]] MemoryTrace traceBox(const Scene& scene, Side side, const Box& box, std::int64_t limit,
                                   const std::stop_token& stop = {});

/// The slots of about `limit` of a trace's elements at most, evenly spread.
[[nodiscard]] std::vector<BothSides<std::int64_t>> spreadOver(const MemoryTrace& trace, std::int64_t limit);

/// Follows the first 16,384 slots at most. @pre The scene is a conversion's.
[[nodiscard]] MemoryPath memoryPathOf(const Scene& scene);

/// "24 elements: one run on the host, 24 separate slots on the device".
[[nodiscard]] std::string describeTrace(const Scene& scene, const MemoryTrace& trace);

/// "host[0, 17, 2, 3] → device[0, 1, 2, 3, 1]", or why the slot is padding.
[[nodiscard]] std::string describeSpot(const Scene& scene, Spot spot);

/// "host[0, 0, 2:4, :]: 12 slots selected".
[[nodiscard]] std::string describeBox(const Scene& scene, Side side, const Box& box);

}  // namespace layoutscope
