#pragma once

#include <optional>
#include <string>

#include "core/layout/layout.h"

namespace layoutscope {

/// What a layout does to the axes: "c is cut into blocks of 16; the order in memory is n c1 h w c0". Empty for plain.
[[nodiscard]] std::string describeLayout(const Layout& layout);
/// The same, but as people speak of pictures and of swizzles: BGR, a row pitch, and bits of an offset.
[[nodiscard]] std::string describeFoundLayout(const Layout& layout);

/// The same in the few words that suit weights: "unchanged", "transposed", "permuted for 8 heads".
[[nodiscard]] std::string orderWords(const Layout& layout);

/// For how many heads the layout interleaves rotary rows; negative if it undoes that. Empty if it does anything else.
[[nodiscard]] std::optional<std::int64_t> rotaryHeadsOf(const Layout& layout);

}  // namespace layoutscope
