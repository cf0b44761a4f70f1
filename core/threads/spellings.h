#pragma once

// A layout as CuTe or Triton would write it. The text can be pasted back, and gives each element the same place.

#include <optional>
#include <string>

#include "core/layout/pasted/cute_layout.h"
#include "core/threads/thread_layout.h"

namespace layoutscope {

/// Empty unless strides and one swizzle can say it. A block that the shape fills only in part cannot be said, and
/// padding behind the last element is not.
[[nodiscard]] std::optional<CuteLayout> asCute(const Layout& layout);

/// These are empty where the notation cannot say the layout.
[[nodiscard]] std::string cuteText(const Layout& layout);
/// `#ttg.shared_linear<...>`, which needs extents that are powers of two, and no padding.
[[nodiscard]] std::string linearText(const Layout& layout);
/// A thread-value layout.
[[nodiscard]] std::string cuteText(const ThreadLayout& threads);
/// `#ttg.linear<...>`.
[[nodiscard]] std::string linearText(const ThreadLayout& threads);

}  // namespace layoutscope
