#pragma once

#include "core/analysis/trace/trace.h"

namespace layoutscope::tracing {

/// Bare bytes that were cut short fit no layer, and would pass for a spare dump beside a layer that was fused away.
/// Moves each spare dump that holds just the start of such a layer to the unreadable ones.
void findDumpsCutShort(Trace& trace);

}  // namespace layoutscope::tracing
