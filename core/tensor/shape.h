#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace layoutscope {

/// Extents, outermost first.
using Shape = std::vector<std::int64_t>;
/// One coordinate for each axis of a Shape.
using Index = std::vector<std::int64_t>;

inline constexpr std::size_t kMaxLogicalRank = 12;
inline constexpr std::size_t kMaxDeviceRank = 32;

/// Throws if an extent is negative, or if the product of those that are not zero passes kMaxSize.
[[nodiscard]] std::int64_t elementCount(const Shape& shape);
/// Row-major strides, in elements.
[[nodiscard]] std::vector<std::int64_t> denseStrides(const Shape& shape);
[[nodiscard]] bool contains(const Shape& shape, const Index& index);
/// Row-major position. @pre contains(shape, index).
[[nodiscard]] std::int64_t flatten(const Shape& shape, const Index& index);
/// The inverse of flatten(). @pre 0 <= position < elementCount(shape).
[[nodiscard]] Index unflatten(const Shape& shape, std::int64_t position);

/// Reads a shape, an index or strides as people paste them: `1,3,8,8`, `1x3x8x8`, `(1, 3, 8, 8)`, `[1 3 8 8]`,
/// `torch.Size([1, 3])`, `()`. Signs are kept. Throws, naming `what` ("shape"), on anything else.
[[nodiscard]] std::vector<std::int64_t> parseIntegerList(std::string_view text, std::string_view what);
/// A list of extents, of which one may be -1 ("infer this one"). Throws on other negatives and past the rank limit.
[[nodiscard]] Shape parseShape(std::string_view text);

/// "[1, 3, 8, 8]".
[[nodiscard]] std::string shapeText(const Shape& shape);

}  // namespace layoutscope
