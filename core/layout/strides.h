#pragma once

// The stage `strides:72,1`, which turns all the axes into one offset.

#include <optional>
#include <string_view>

#include "core/layout/layout.h"
#include "core/layout/stage.h"

namespace layoutscope {

[[nodiscard]] bool isStrides(std::string_view text);

/// Throws a LayoutError that points into `text`, or an Error if the strides pass a limit.
[[nodiscard]] Stage makeStrides(std::string_view text, const Axes& input);

/// @pre `index` is inside the input.
[[nodiscard]] std::int64_t stridedOffset(const Strides& step, const Index& index);
/// The element at an offset, or one of them if several share it. Empty for a gap.
[[nodiscard]] std::optional<Index> stridedElement(const Strides& step, const Shape& input, std::int64_t offset);

/// Whether some elements have the same slot. Such a layout can be read, but not written.
[[nodiscard]] bool sharesSlots(const Layout& layout);
/// Throws if sharesSlots(), and names two such elements where it can.
void checkWritable(const Layout& layout);

}  // namespace layoutscope
