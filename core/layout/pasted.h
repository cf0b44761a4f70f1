#pragma once

// Layouts as CuTe, Triton and XLA print them. Each expands to a chain in our own notation, as a name does.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/layout/layout.h"

namespace layoutscope {

inline constexpr std::size_t kMaxPastedBytes = std::size_t{1} << 20;

/// What a text says of its tensor, so that it need not be typed.
struct StatedTensor {
    std::optional<Shape> shape;
    std::optional<DType> dtype;
    int elementBits = 0;  ///< Where it gives a width and no dtype, as `smem_ptr[16b]` does.
};

struct Expansion {
    std::string chain;
    std::vector<std::string> notes;  ///< Which reading was taken, where the text has several.
};

[[nodiscard]] bool isPasted(std::string_view text);

/// Throws a LayoutError that points into `text`, or an Error if it does not suit the shape. @pre isPasted(text).
[[nodiscard]] Expansion expandPasted(std::string_view text, const Shape& shape, DType dtype);

/// Takes any layout's text: the first stage gives the shape, and the last that has one the dtype.
/// Throws a LayoutError if pasted text is malformed.
[[nodiscard]] StatedTensor statedByLayout(std::string_view text);

/// The notes of the layout's expansions. Show them wherever the layout was typed.
[[nodiscard]] std::vector<std::string> readingNotes(const Layout& layout);

/// Where the layout's text is one swizzle that could also act on bytes, the text for that reading; otherwise empty.
[[nodiscard]] std::string otherReadingOf(const Layout& layout, DType dtype);

/// For a title: "CuTe", "Triton" or "XLA" in place of pasted text, "pattern" in place of one, and else the text.
[[nodiscard]] std::string shortNameOf(const Layout& layout);

}  // namespace layoutscope
