#pragma once

// Questions about stages that follow each other.

#include <cstdint>
#include <optional>
#include <span>

#include "core/layout/stage.h"

namespace layoutscope {

/// The element, or copy of one, at an index of the last stage's output; empty for padding.
[[nodiscard]] std::optional<Index> traceBack(std::span<const Stage> stages, Index index);

/// The positions of the last stage's output that hold an element or a copy. The time does not grow with the tensor.
/// Throws if borders repeat padding at too many places to count.
[[nodiscard]] std::int64_t countFilled(std::span<const Stage> stages);

}  // namespace layoutscope
