#include "ui/document/latest_job.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

namespace layoutscope {
namespace {

std::set<const LatestJob*>& allJobs() {
    static std::set<const LatestJob*> jobs;
    return jobs;
}

}  // namespace

LatestJob::LatestJob(std::function<void()> changed) : m_changed(std::move(changed)) {
    allJobs().insert(this);
}

bool LatestJob::anyBusy() {
    return std::ranges::any_of(allJobs(), &LatestJob::isBusy);
}

LatestJob::~LatestJob() {
    allJobs().erase(this);
    m_stop.request_stop();
    m_pool.clear();
    m_pool.waitForDone();
}

void LatestJob::cancel() {
    m_stop.request_stop();
    m_pool.clear();
    if (std::exchange(m_busy, false) && m_changed) m_changed();
}

void LatestJob::start(Work work, Failure failed) {
    m_stop.request_stop();
    m_pool.clear();
    m_stop = {};
    m_busy = true;
    m_progress = 0;
    m_pool.start([this, work = std::move(work), failed = std::move(failed), stop = m_stop.get_token()] {
        // On Linux this lowers one thread, and those that it starts, so the window draws first when all cores are busy.
        [[maybe_unused]] thread_local const int kNiceness = nice(10);
        double posted = 0;
        const auto report = [&](double share) {
            if (share - posted < 0.01) return;
            posted = share;
            post(stop, [this, share] { m_progress = share; });
        };
        Delivery delivery;
        try {
            delivery = work({stop, report});
        } catch (const std::exception& error) {
            delivery = [failed, message = std::string(error.what())] { failed(message); };
        }
        post(stop, [this, delivery = std::move(delivery)] {
            m_busy = false;
            delivery();
        });
    });
    if (m_changed) m_changed();
}

void LatestJob::post(const std::stop_token& stop, Delivery delivery) {
    // Checked on arrival: newer work may start while this waits in the queue.
    auto arrive = [this, stop, delivery = std::move(delivery)] {
        if (stop.stop_requested()) return;
        delivery();
        if (m_changed) m_changed();
    };
    QMetaObject::invokeMethod(this, std::move(arrive), Qt::QueuedConnection);
}

}  // namespace layoutscope
