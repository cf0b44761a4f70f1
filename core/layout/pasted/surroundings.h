#pragma once

// What comes along when a layout is copied from a log, a comment or a web page.

#include <optional>
#include <string_view>
#include <vector>

#include "core/layout/text_scanner.h"

namespace layoutscope {

/// Where the first layout begins that `startsLayout` knows, at the start or behind a label such as `[rank0] sA:`.
/// A label never holds a part of a composition, since the layout would be another without it.
[[nodiscard]] std::optional<std::size_t> findLabelledLayout(std::string_view text, bool (*startsLayout)(TextScanner));

/// Moves to the end of the line that the next token is in.
void skipLine(TextScanner& scanner);

/// Moves past closing quotes, punctuation and comments.
void skipClosingRemarks(TextScanner& scanner);

/// The stages of a chain. The bars of a table that CuTe has printed divide nothing.
[[nodiscard]] std::vector<std::string_view> stageTexts(std::string_view text);

}  // namespace layoutscope
