#pragma once

#include "core/analysis/trace/trace.h"

namespace layoutscope::tracing {

/// Goes through the pairs in order, and gives the trace those that are real, their states and its culprit.
void judgePairs(Trace& trace, const std::vector<TracedPair>& measured, const ContentMatch& content,
                const TraceOptions& options, const std::stop_token& stop);

}  // namespace layoutscope::tracing
