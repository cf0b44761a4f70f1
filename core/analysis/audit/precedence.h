#pragma once

// Which constants of a graph must come before which, and which two have changed places if some do not.

#include <set>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Whether they are equal on one side, so that content may have paired them either way.
[[nodiscard]] bool areIndistinguishable(const Pair& a, const Pair& b);

/// The pairs whose constants break the order that the reference sets, and keep it once they are exchanged two by two.
/// A graph sets it by what feeds what. A checkpoint does by its numbered modules, and by a bias following its weight.
[[nodiscard]] std::set<std::size_t> exchangedConstants(const std::vector<Pair>& pairs, const Checkpoint& reference);

}  // namespace layoutscope::auditing
