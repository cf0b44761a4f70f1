#pragma once

#include "core/analysis/trace/trace.h"

namespace layoutscope::tracing {

/// Pairs the trace's runs, and measures each pair. One that cannot be read goes to the trace's `unreadable`.
[[nodiscard]] std::vector<TracedPair> measurePairs(Trace& trace, const ContentMatch& content,
                                                   const TraceOptions& options, const PassControl& control);

/// Fills in its figures under its reading. @pre It has one.
void measurePair(TracedPair& pair, const Trace& trace, const TraceOptions& options, const std::stop_token& stop);

}  // namespace layoutscope::tracing
