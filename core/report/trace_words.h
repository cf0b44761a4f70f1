#pragma once

#include "core/analysis/trace/trace.h"
#include "core/view/plot.h"

namespace layoutscope::tracing {

/// "ok", "bad" or "downstream".
[[nodiscard]] std::string_view nameOf(LayerState state);
[[nodiscard]] std::string_view nameOf(PairedBy how);
[[nodiscard]] std::string_view nameOf(OrderSource order);

/// The verdict: the first bad layer and its jump, or that only noise accumulates.
[[nodiscard]] std::string headlineOf(const Trace& trace);
/// Sentences on what happened to that layer, and on whatever else fails the trace.
[[nodiscard]] std::vector<std::string> findingsOf(const Trace& trace);
/// Sentences on how the runs were ordered, read and paired.
[[nodiscard]] std::vector<std::string> methodsOf(const Trace& trace);

/// A few words, with no full stop.
[[nodiscard]] std::string summaryOf(const Trace& trace, std::size_t index);
/// "0.54%" or "exact"; empty if there is no figure.
[[nodiscard]] std::string errorText(const TracedPair& pair);
/// "float16, NC1HWC0".
[[nodiscard]] std::string readingText(const TracedPair& pair);

/// The error of each pair by its place. Only a bad layer is marked as wrong; those downstream are rings.
[[nodiscard]] Plot errorByLayer(const Trace& trace);

/// The whole report as one page. It reads the layers that it draws.
[[nodiscard]] std::string tracePage(const Trace& trace);

}  // namespace layoutscope::tracing
