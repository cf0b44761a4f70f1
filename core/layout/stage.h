#pragma once

// The three primitives that every layout is a chain of, with all sizes resolved.

#include <cstdint>
#include <memory>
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
    /// Swizzled: the placements whose positions are XORed in, modulo this one's extent. None is swizzled itself.
    std::vector<int> keys;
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

/// All the axes become one, where an element lies at start + Σ stride·index. There may be gaps, and elements may share
/// an offset. Strides have any sign.
struct Strides {
    std::vector<std::int64_t> strideElems;
    std::int64_t start = 0;

    // For the way back, which counts from the lowest offset. Axes of size 1 or stride 0 take no part.
    std::int64_t lowest = 0;
    std::vector<int> nestedAxes;       ///< By falling stride. Each stride passes all that the later axes reach.
    std::vector<int> interleavedAxes;  ///< The rest.
    Shape interleavedExtents;
    /// For each offset that they span, the row-major position in interleavedExtents; in a gap, one past the last.
    std::shared_ptr<const std::vector<std::int64_t>> interleavedAt;
    std::int64_t offsetCount = 0;  ///< How many offsets hold an element.
};

/// A shape whose axes have names.
struct Axes {
    Shape shape;
    std::vector<std::string> names;  ///< "c0"; "(c1 h w)" for a merged axis; "1" for an added one.
};

struct Stage {
    Axes input;
    Axes output;
    std::variant<Rearrangement, Border, Strides> step;
    std::string text;                ///< In the pattern notation, with all its sizes.
    std::vector<std::string> notes;  ///< How the pasted text that ends with this stage was read.

    [[nodiscard]] bool sharesSlots() const;
};

/// Where an element of the stage's input lies in its output. @pre contains(stage.input.shape, index).
[[nodiscard]] Index applyStage(const Stage& stage, const Index& index);

/// Where an element lies along each placement. @pre `index` is inside the input.
[[nodiscard]] Index placementPositions(const Rearrangement& step, const Index& index);

/// The input position that a reflected or replicated border repeats. `position` counts from the first element.
[[nodiscard]] std::int64_t repeatedPosition(Border::Mode mode, std::int64_t position, std::int64_t extent);

/// What a position of a stage's output holds.
struct StageOrigin {
    enum class Kind { Element, Copy, PaddedAxis, OffDiagonal, Border, Gap };

    Kind kind = Kind::Element;
    Index index;    ///< Element and Copy: its place in the input.
    int axis = -1;  ///< But for Element and Gap: the input axis that is the cause.
};

/// @pre contains(stage.output.shape, index).
[[nodiscard]] StageOrigin invertStage(const Stage& stage, const Index& index);

}  // namespace layoutscope
