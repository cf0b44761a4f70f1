#pragma once

// The order of axes that a graph's operator needs of its weight.

#include "core/analysis/audit/expectation.h"

namespace layoutscope::auditing {

/// For each pair, the order that turns the reference's axes into the other's; empty where that cannot be told. A side
/// without a graph is taken to keep a matrix called `weight` as its other such matrices show, or else as PyTorch does.
[[nodiscard]] std::vector<std::optional<Expectation>> graphExpectations(const std::vector<Pair>& pairs);

}  // namespace layoutscope::auditing
