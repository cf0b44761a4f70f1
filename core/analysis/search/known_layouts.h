#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/layout/layout.h"

namespace layoutscope {

/// The layouts that are worth trying on a shape, most usual first: the catalog with its common block sizes, every
/// order of the axes, and rotary rows. Some do not suit the shape, and many mean the same bytes.
[[nodiscard]] std::vector<std::string> knownLayouts(const Shape& shape);

/// Those of them in which a device may keep a tensor: all but rotary rows and BGR, which change what it means.
[[nodiscard]] std::vector<std::string> storageLayouts(const Shape& shape);

/// What comes before a name that knownLayouts() applies to a matrix's transpose.
inline constexpr std::string_view kOfTranspose = "h w -> w h | ";

/// For a picture in colour: its channels moved to the other end, as BGR, and both. For any other shape, none.
[[nodiscard]] std::vector<std::string> pictureLayouts(const Shape& shape);

/// Each flip of one axis, and each swap of two of equal extent: what symmetric data would hide.
[[nodiscard]] std::vector<std::string> symmetriesOf(const Shape& shape);

/// Empty if the text does not suit the shape.
[[nodiscard]] std::optional<Layout> tryLayout(std::string_view text, const Shape& shape, DType dtype);

}  // namespace layoutscope
