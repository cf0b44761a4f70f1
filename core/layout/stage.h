#pragma once

// The two primitives that every layout is a chain of, with all sizes resolved.

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope {

/// A name on the left of a pattern: an input axis, or one piece of a split axis.
struct Factor {
    std::string name;
    std::int64_t extent = 1;
};

/// A name on the right of a pattern: a factor, and the order of its elements there.
struct Placement {
    enum class Order { Same, Flipped, Listed, Swizzled };

    int factor = 0;  ///< Into Rearrangement::factors. A factor that is placed twice forms a diagonal.
    Order order = Order::Same;
    std::vector<std::int64_t> elementAt;   ///< Listed: the element at each position.
    std::vector<std::int64_t> positionOf;  ///< Listed: the inverse.
    int key = 0;  ///< Swizzled: the placement whose position is XORed in. It is not swizzled itself.
};

/// Pad each input axis to the product of its factors, split it, reorder the pieces and merge them.
struct Rearrangement {
    std::vector<Factor> factors;            ///< In the order of the left side.
    std::vector<Placement> placements;      ///< In the order of the right side, which is memory order.
    std::vector<std::vector<int>> inputs;   ///< The factors of each input axis, outermost first; none for `1`.
    std::vector<std::vector<int>> outputs;  ///< The placements of each output axis, likewise.

    [[nodiscard]] std::int64_t extentOf(int placement) const { return factors[placements[placement].factor].extent; }
};

/// Extra positions before and after each axis.
struct Border {
    enum class Mode { Constant, Reflect, Replicate };

    Mode mode = Mode::Constant;
    std::vector<std::int64_t> before;
    std::vector<std::int64_t> after;
};

/// A shape whose axes have names.
struct Axes {
    Shape shape;
    std::vector<std::string> names;  ///< "c0"; "(c1 h w)" for a merged axis; "1" for an added one.
};

struct Stage {
    Axes input;
    Axes output;
    std::variant<Rearrangement, Border> step;
    std::string text;  ///< In the pattern notation, with all its sizes.
};

/// Where an element of the stage's input lies in its output. @pre contains(stage.input.shape, index).
[[nodiscard]] Index applyStage(const Stage& stage, const Index& index);

/// Where an element lies along each placement. @pre `index` is inside the input.
[[nodiscard]] Index placementPositions(const Rearrangement& step, const Index& index);

/// The input position that a reflected or replicated border repeats. `position` counts from the first element.
[[nodiscard]] std::int64_t repeatedPosition(Border::Mode mode, std::int64_t position, std::int64_t extent);

/// What a position of a stage's output holds.
struct StageOrigin {
    enum class Kind { Element, Copy, PaddedAxis, OffDiagonal, Border };

    Kind kind = Kind::Element;
    Index index;    ///< Element and Copy: its place in the input.
    int axis = -1;  ///< Otherwise, and for Copy: the input axis that is the cause.
};

/// @pre contains(stage.output.shape, index).
[[nodiscard]] StageOrigin invertStage(const Stage& stage, const Index& index);

}  // namespace layoutscope
