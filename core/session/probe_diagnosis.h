#pragma once

#include "core/analysis/probe/probe_code.h"
#include "core/session/settings.h"

namespace layoutscope {

/// Throws a ReferenceFieldError. @pre The settings compare with a probe.
[[nodiscard]] ProbeCode probeCodeOf(const Settings& settings);
/// Empty if the user names none. Throws a FieldError.
[[nodiscard]] std::optional<Layout> intendedLayoutOf(const Settings& settings, const ProbeCode& code);

}  // namespace layoutscope
