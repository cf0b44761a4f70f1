#pragma once

// Text that spells out bits, not values: $readmemh and $readmemb files, 0x words, and hex dumps.

#include <algorithm>

#include "core/base/text.h"
#include "core/io/reader.h"

namespace layoutscope {

/// An address or a `*` line lets a few bytes of text stand for any number. The file may span so many more than its own.
inline constexpr std::int64_t kMaxImpliedBytes = 1'000'000'000;

/// -1 for anything else.
[[nodiscard]] constexpr int hexDigitValue(char c) {
    return isDigit(c) ? c - '0' : toLower(c) >= 'a' && toLower(c) <= 'f' ? toLower(c) - 'a' + 10 : -1;
}

[[nodiscard]] inline bool isHexDigits(std::string_view word) {
    return !word.empty() && std::ranges::all_of(word, [](char c) { return hexDigitValue(c) >= 0; });
}

/// Throws a FieldError if the file is words that make sense in more than one base, and its name does not tell which.
void rejectAmbiguousDigits(const SourceFile& file);

}  // namespace layoutscope
