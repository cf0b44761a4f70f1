#pragma once

// Triton's encodings as Gluon's Python writes and prints them: `gl.BlockedLayout([1, 4], [4, 8], [4, 1], order=[1,
// 0])`. Each is read into the encoding that Triton makes of it.

#include "core/layout/pasted/triton_text.h"
#include "core/layout/text_scanner.h"

namespace layoutscope {

/// "blocked" for "BlockedLayout" or "gl.BlockedLayout". Empty for any other name.
[[nodiscard]] std::string_view encodingOfGluonClass(std::string_view name);

/// Where the first call of such a class begins, from `from` on.
[[nodiscard]] std::optional<std::size_t> findGluonLayout(std::string_view text, std::size_t from = 0);

/// A call, or a variable, which has a name and no fields.
[[nodiscard]] TritonEncoding readGluonLayout(TextScanner& scanner);

/// What follows the `<` of `shared_memory_descriptor<fp16, [8, 32], L, [8, 64]>` or of `<['8', '32'], fp16, L>`.
[[nodiscard]] TritonType readGluonType(TextScanner& scanner);

}  // namespace layoutscope
