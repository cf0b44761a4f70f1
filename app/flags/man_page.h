#pragma once

#include <string>
#include <string_view>

#include "app/flags/outline.h"

namespace layoutscope {

/// The program's page in roff, with the built-in layouts, the dtypes and the file formats.
[[nodiscard]] std::string manPage(const Outline& program, std::string_view version);

}  // namespace layoutscope
