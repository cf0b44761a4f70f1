#pragma once

// A layout taken apart into operations that each do one thing to an array. The animation and the generated code both
// follow them.

#include <optional>
#include <string>
#include <vector>

#include "core/layout/description.h"
#include "core/layout/stage.h"

namespace layoutscope::teach {

using NamedAxes = std::vector<DeviceAxis>;

[[nodiscard]] Shape shapeOf(const NamedAxes& axes);

struct Step {
    enum class Kind {
        Pad,
        Crop,
        Split,
        Merge,
        Permute,
        Flip,
        Shuffle,
        Swizzle,
        Diagonal,
        TakeDiagonal,
        Scatter,
        Gather
    };

    Kind kind = Kind::Pad;
    NamedAxes before;
    NamedAxes after;
    Border border;    ///< Pad and Crop.
    Strides strides;  ///< Scatter and Gather.
    /// Split and Merge: how many pieces each whole axis has; none for one of size 1 that is dropped or added.
    /// Permute: the old axis at each new place. Shuffle: the old position at each new one.
    std::vector<std::int64_t> list;
    std::size_t axis = 0;  ///< Flip, Shuffle and Swizzle. A diagonal spans this axis and the next.
    std::size_t key = 0;   ///< Swizzle: the axis whose position is XORed in, modulo the extent of `axis`.

    /// Swizzle: whether that modulo changes the key.
    [[nodiscard]] bool wrapsKey() const { return before[key].extent > before[axis].extent; }
    /// Where a cell of the result comes from. Empty for new padding. @pre contains(shapeOf(after), index).
    [[nodiscard]] std::optional<Index> originOf(const Index& index) const;
    /// Split and Merge: the pieces of each whole axis, as numbers of axes on the other side.
    [[nodiscard]] std::vector<std::vector<std::size_t>> groups() const;
};

/// From the logical tensor to the device buffer. Steps that would change nothing are left out.
[[nodiscard]] std::vector<Step> stepsInto(const Layout& layout);
/// From a buffer in `source` back to the logical tensor, and on into `target`.
[[nodiscard]] std::vector<Step> stepsBetween(const Layout& source, const Layout& target);

/// The target's names for the logical axes, unless it is row-major and the source is not.
[[nodiscard]] std::vector<std::string> logicalAxisNames(const Layout& source, const Layout& target);

/// "Split c".
[[nodiscard]] std::string titleOf(const Step& step);
/// "Split c into c1 × c0 (2 × 16). Nothing moves in memory."
[[nodiscard]] std::string sentenceOf(const Step& step);

}  // namespace layoutscope::teach
