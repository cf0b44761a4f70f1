#include "core/base/parallel.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "core/base/right_of_way.h"

namespace layoutscope {
namespace {

// Debian's oneTBB is not instrumented, so ThreadSanitizer would report races that its barriers rule out.
#ifdef __SANITIZE_THREAD__
constexpr bool kSerial = true;
#else
constexpr bool kSerial = false;
#endif

}  // namespace

void parallelFor(std::int64_t count, std::int64_t grain, const std::function<void(std::int64_t, std::int64_t)>& body) {
    if (count <= 0) return;
    giveWay();
    if (kSerial || count <= grain) {
        body(0, count);
        return;
    }
    using Range = tbb::blocked_range<std::int64_t>;
    // Without isolation a waiting caller would take on pieces of an outer loop, and deadlock on any lock that it holds.
    tbb::this_task_arena::isolate([&] {
        tbb::parallel_for(Range(0, count, std::max<std::int64_t>(grain, 1)),
                          [&](const Range& range) { body(range.begin(), range.end()); });
    });
}

int workerCount() {
    return kSerial ? 1 : tbb::this_task_arena::max_concurrency();
}

}  // namespace layoutscope
