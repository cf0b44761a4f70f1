#pragma once

// What the readers of pasted text have in common.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/layout/pasted.h"

namespace layoutscope {

/// Throws a LayoutError past kMaxPastedBytes.
void checkPastedSize(std::string_view text);

/// An element type as XLA or MLIR spells it: `s8`, `i8`, `f8E4M3FN`. Empty if it is none of our dtypes.
[[nodiscard]] std::optional<DType> compilerDType(std::string_view name);

/// Its width, also for a type that is none of our dtypes, such as `f8E3M4`. 0 unless that is a power of two.
[[nodiscard]] int compilerTypeBits(std::string_view name);

/// Throws unless the tensor has the shape that the text states.
void checkStatedShape(const Shape& stated, const Shape& tensor);

/// Adds a note if the text is for elements of another width. It is followed all the same. 0 bits is no statement.
void noteOtherWidth(int statedBits, DType dtype, std::vector<std::string>& notes);

/// A distinct name for a piece of an axis: "h0", or "b1_0".
[[nodiscard]] std::string pieceName(const std::string& axis, std::size_t piece);

[[nodiscard]] bool isPowerOfTwo(std::int64_t value);
/// Rounded down. @pre value > 0.
[[nodiscard]] int log2Of(std::int64_t value);

}  // namespace layoutscope
