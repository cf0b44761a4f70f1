#pragma once

// In a big-endian GGUF file, bfloat16 may lie either way round. gguf-convert-endian swaps it, but GGUFWriter is usually
// handed it as bytes and leaves those as they are. Nothing records which, so the values have to tell.

#include <bit>
#include <optional>
#include <string_view>
#include <vector>

namespace layoutscope {

/// The byte order of each of one file's bfloat16 tensors; empty where the values do not tell. A tensor with too few
/// different values, or with none of an ordinary size, follows the others.
[[nodiscard]] std::vector<std::optional<std::endian>> bfloat16OrdersOf(const std::vector<std::string_view>& tensors);

}  // namespace layoutscope
