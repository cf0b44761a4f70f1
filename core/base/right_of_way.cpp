#include "core/base/right_of_way.h"

#include <atomic>
#include <thread>

#include "core/base/parallel.h"

namespace layoutscope {
namespace {

using Instant = std::chrono::steady_clock::time_point;

// There is no lock here, as the urgent thread would have to wait for it.
std::atomic<Instant> claimEnd;  ///< Also tells one claim from the next.
std::atomic<int> freeCores;
thread_local Instant admittedUntil;

bool isHeldBack() {
    const Instant end = claimEnd;
    return end != Instant() && end != admittedUntil && std::chrono::steady_clock::now() < end;
}

}  // namespace

RightOfWay::RightOfWay(std::chrono::milliseconds limit) {
    freeCores = workerCount() - 1;
    admittedUntil = std::chrono::steady_clock::now() + limit;
    claimEnd = admittedUntil;
}

RightOfWay::~RightOfWay() {
    claimEnd = Instant();
}

void giveWay() {
    while (isHeldBack()) {
        // Sleeping first lets those who waited through the last claim have their turn.
        std::this_thread::sleep_for(std::chrono::microseconds(500));
        if (freeCores.fetch_sub(1) > 0) admittedUntil = claimEnd;
    }
}

}  // namespace layoutscope
