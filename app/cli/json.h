#pragma once

#include "core/report/output.h"

namespace layoutscope::cli {

/// One line of ASCII.
[[nodiscard]] std::string jsonText(const Json& json);
/// Printable lines, each with its newline.
[[nodiscard]] std::string terminalText(const TextReport& report);

void printJson(const Json& json);
void printText(const TextReport& text);

}  // namespace layoutscope::cli
