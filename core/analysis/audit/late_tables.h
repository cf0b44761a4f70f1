#pragma once

#include "core/analysis/audit/piece.h"
#include "core/analysis/audit/rope.h"

namespace layoutscope::auditing {

/// The constants of a graph that hold this rope's angles, or both its sines and its cosines, for a run of positions
/// that may start anywhere. A graph for one length of cache has such tables, which do not show their frequencies by
/// themselves.
[[nodiscard]] Entries lateTablesOf(const Frequencies& frequencies, double gain, const Listing& graph);

}  // namespace layoutscope::auditing
