#pragma once

#include <cstdint>
#include <functional>

namespace layoutscope {

/// Calls `body(begin, end)` on all cores for disjoint pieces that cover [0, count). Work of `grain` items or fewer is
/// not split further. Safe to nest and to call from any thread. An exception from `body` reaches the caller.
void parallelFor(std::int64_t count, std::int64_t grain, const std::function<void(std::int64_t, std::int64_t)>& body);

/// How many threads parallelFor uses.
[[nodiscard]] int workerCount();

}  // namespace layoutscope
