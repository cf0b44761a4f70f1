#include "core/base/right_of_way.h"

#include <gtest/gtest.h>

#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "core/base/parallel.h"

namespace layoutscope {
namespace {

using namespace std::chrono_literals;

TEST(RightOfWay, LeavesOneCoreClearUntilItEnds) {
    const int cores = workerCount();
    std::atomic<int> arrived = 0;
    std::atomic<int> passed = 0;
    std::vector<std::jthread> threads;
    std::optional<RightOfWay> claim(1h);
    threads.reserve(cores + 2);
    for (int i = 0; i < cores + 2; ++i) {
        threads.emplace_back([&] {
            ++arrived;
            giveWay();  // A thread that was let through once is not stopped again.
            parallelFor(1, 1, [&](std::int64_t, std::int64_t) { ++passed; });
        });
    }
    while (arrived < cores + 2 || passed < cores - 1) std::this_thread::yield();
    std::this_thread::sleep_for(50ms);
    giveWay();  // Nor is its holder.
    EXPECT_EQ(passed, cores - 1);

    claim.reset();
    threads.clear();
    EXPECT_EQ(passed, cores + 2);
}

TEST(RightOfWay, LapsesSoThatItsHolderCanWaitForOthers) {
    const RightOfWay claim(5ms);
    int passed = 0;
    for (int i = 0; i <= workerCount(); ++i) {
        std::jthread([&] { parallelFor(1, 1, [&](std::int64_t, std::int64_t) { ++passed; }); }).join();
    }
    EXPECT_EQ(passed, workerCount() + 1);
}

}  // namespace
}  // namespace layoutscope
