#pragma once

#include "core/report/output.h"

namespace layoutscope::cli {

/// One line of ASCII.
void printJson(const Json& json);
void printText(const TextReport& text);

}  // namespace layoutscope::cli
