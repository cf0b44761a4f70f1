#pragma once

#include <chrono>

namespace layoutscope {

/// Keeps a core clear for a short, urgent job: while this exists, giveWay() lets only one thread through for each of
/// the other cores. A low priority cannot do that, as Linux still gives such a thread whole ticks, and may stop it
/// while it holds a lock that the urgent job needs. At most one exists at a time.
class RightOfWay {
public:
    /// It lapses after `limit`, so the urgent job may safely wait for the other threads.
    explicit RightOfWay(std::chrono::milliseconds limit);
    RightOfWay(const RightOfWay&) = delete;
    RightOfWay& operator=(const RightOfWay&) = delete;
    ~RightOfWay();
};

/// May wait while another thread has the right of way. Long work calls this often; parallelFor() does so on entry.
void giveWay();

}  // namespace layoutscope
