#pragma once

// What every cell holds before and after each step.

#include <cstdint>
#include <string>
#include <vector>

#include "core/teach/miniature.h"
#include "core/teach/steps.h"

namespace layoutscope::teach {

/// The array between two steps. Cells are in memory order.
struct Frame {
    static constexpr std::int32_t kNone = -1;

    std::string title;
    std::string sentence;
    NamedAxes axes;
    std::vector<std::int32_t> elements;  ///< Row-major positions in the logical shape; kNone for padding.
    std::vector<std::int32_t> origins;   ///< Cells of the frame before; kNone for new padding. Empty in the first.
};

struct Storyboard {
    Shape shape;  ///< Logical: the tensor's own, or a miniature's.
    std::vector<Step> steps;
    std::vector<Frame> frames;  ///< One more than steps.
    bool drawable = true;       ///< If not, the frames have words and axes but no cells.
    int keyAxis = -1;           ///< The logical axis whose colours show the steps best; -1 if none is longer than 1.
    std::string keyName;
};

[[nodiscard]] Storyboard makeStoryboard(const Conversion& conversion);

}  // namespace layoutscope::teach
