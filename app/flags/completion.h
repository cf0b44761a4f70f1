#pragma once

#include <string>
#include <vector>

#include "app/flags/outline.h"

namespace layoutscope {

/// What the last of `words` could become. They are the arguments so far, without the shell's quotes.
/// The first line is `files` if a file's name would do too, and otherwise `words`. Each further line is a whole word,
/// a tab and a description, neither with a control character. Quoting the word is up to the shell.
[[nodiscard]] std::string completionsOf(const Outline& program, std::vector<std::string> words);

}  // namespace layoutscope
