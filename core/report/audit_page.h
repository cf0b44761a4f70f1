#pragma once

#include <string>

#include "core/analysis/audit/audit.h"

namespace layoutscope::auditing {

/// One HTML page that needs no other file and runs no script. Names from the files stay text in it.
/// @pre The audit is finished.
[[nodiscard]] std::string auditPage(const Audit& audit);

}  // namespace layoutscope::auditing
