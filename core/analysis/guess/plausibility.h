#pragma once

// A reading is plausible if it would compress the bytes well: padding costs nothing if it is constant, and an element
// costs what it takes to code it given its neighbours. That puts all dtypes and layouts on one scale.

#include <string>
#include <vector>

#include "core/analysis/measure/slot_values.h"
#include "core/layout/layout.h"

namespace layoutscope {

inline constexpr std::int64_t kMostColours = 4;  ///< As in RGBA. A longer axis is not taken for colours.

/// The longest header that is looked for in a file of `bytes`.
[[nodiscard]] std::int64_t mostHeaderBytes(std::int64_t bytes);

/// The slots at which a layout is judged.
struct LayoutSample {
    explicit LayoutSample(const Layout& sampled);

    Layout layout;
    std::vector<std::int64_t> positions;                ///< Row-major, in the logical shape.
    std::vector<std::int64_t> elements;                 ///< Their slots.
    std::vector<std::vector<std::int64_t>> neighbours;  ///< Of each element, along each axis of its plane.
    /// The same elements and neighbours in another colour. Empty if no axis may be of colours.
    std::vector<std::int64_t> otherColour;
    std::vector<std::vector<std::int64_t>> otherColourNeighbours;
    std::vector<std::int64_t> padding;
};

struct Plausibility {
    double bitsPerElement = 0;  ///< With its share of the padding, and a penalty for unusual magnitudes.
    std::string reason;
};

[[nodiscard]] Plausibility plausibilityOf(const LayoutSample& sample, const SlotValues& values);

}  // namespace layoutscope
