#pragma once

#include <set>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// The pairs whose weights a graph runs in the turn of another layer of their shape: by the reference's graph, by their
/// numbers, by their sibling blocks, or by what their names allow.
[[nodiscard]] std::set<std::size_t> outOfTurn(const std::vector<Pair>& pairs, const Checkpoint& reference);

}  // namespace layoutscope::auditing
