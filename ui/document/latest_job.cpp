// Every hand-over between the window's threads is in this file. They use the standard library's locks rather than Qt's,
// which ThreadSanitizer cannot see.

#include "ui/document/latest_job.h"

#include <malloc.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <QCoreApplication>
#include <QSocketNotifier>
#include <future>
#include <mutex>
#include <utility>
#include <vector>

#include "ui/document/frame_guard.h"

namespace layoutscope {
namespace {

int busyJobs = 0;

/// Calls on the GUI thread, in order, what any thread posts.
class Mailbox : public QSocketNotifier {
public:
    /// The first call is from the GUI thread. The application owns it.
    static Mailbox& instance() {
        static auto* const mailbox = new Mailbox(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        return *mailbox;
    }

    void post(std::function<void()> call) {
        {
            const std::scoped_lock lock(m_mutex);
            m_calls.push_back(std::move(call));
        }
        eventfd_write(m_bell, 1);  // Unlocked, or the GUI thread would wake only to wait.
    }

private:
    explicit Mailbox(int bell) : QSocketNotifier(bell, Read, QCoreApplication::instance()), m_bell(bell) {
        connect(this, &QSocketNotifier::activated, this, [this] {
            for (const std::function<void()>& call : takeAll()) call();
        });
    }

    std::vector<std::function<void()>> takeAll() {
        eventfd_t rings = 0;
        eventfd_read(m_bell, &rings);
        const std::scoped_lock lock(m_mutex);
        return std::exchange(m_calls, {});
    }

    int m_bell;
    std::mutex m_mutex;
    std::vector<std::function<void()>> m_calls;
};

/// Left alone, the C library raises these limits to the size of a freed raster, and each thread's heap then keeps one.
void returnLargeBlocksAtOnce() {
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

}  // namespace

/// Threads that last as long as there is work. Destruction waits for them.
class LatestJob::Workers {
public:
    /// Replaces what has not begun. Null only drops that.
    void offer(std::function<void()> task) {
        // The second lets new work begin while the old has yet to notice that it was stopped.
        constexpr int kMostThreads = 2;
        const std::scoped_lock lock(m_mutex);
        m_waiting.swap(task);
        if (!m_waiting || m_serving == kMostThreads) return;
        std::erase_if(m_threads, [](const std::future<void>& thread) {
            return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
        });
        m_threads.push_back(std::async(std::launch::async, [this] { serve(); }));
        ++m_serving;
    }

private:
    void serve() {
        // This thread, and those that it starts, then never take a core from the window when they wake. A lower
        // priority would do that too, but would leave them a tenth of a core beside a busy program.
        const sched_param noPriority{};
        sched_setscheduler(0, SCHED_BATCH, &noPriority);
        while (const std::function<void()> task = next()) task();
    }

    std::function<void()> next() {
        const std::scoped_lock lock(m_mutex);
        if (!m_waiting) --m_serving;
        return std::exchange(m_waiting, nullptr);
    }

    std::mutex m_mutex;
    std::function<void()> m_waiting;
    int m_serving = 0;
    std::vector<std::future<void>> m_threads;  ///< Last, so that they end before the rest is destroyed.
};

LatestJob::LatestJob(std::function<void()> changed)
    : m_changed(std::move(changed)), m_workers(std::make_unique<Workers>()) {
    static std::once_flag prepared;
    std::call_once(prepared, [] {
        Mailbox::instance();
        FrameGuard::instance();
        returnLargeBlocksAtOnce();
    });
}

LatestJob::~LatestJob() {
    m_changed = nullptr;
    cancel();
}

bool LatestJob::anyBusy() {
    return busyJobs > 0;
}

void LatestJob::setBusy(bool busy) {
    if (std::exchange(m_busy, busy) != busy) busyJobs += busy ? 1 : -1;
}

void LatestJob::announceChange() const {
    if (m_changed) m_changed();
}

void LatestJob::cancel() {
    m_stop.request_stop();
    if (!m_busy) return;
    m_workers->offer(nullptr);
    setBusy(false);
    announceChange();
}

void LatestJob::start(Work work, Failure failed) {
    m_stop.request_stop();
    m_stop = {};
    m_progress = 0;
    setBusy(true);
    m_workers->offer([this, work = std::move(work), failed = std::move(failed), stop = m_stop.get_token()] {
        double reported = 0;
        const auto report = [&](double share) {
            if (share - reported < 0.01) return;
            reported = share;
            deliver(stop, [this, share] {
                m_progress = share;
                announceChange();
            });
        };
        Delivery result;
        try {
            result = work({stop, report});
        } catch (const std::exception& error) {
            result = [failed, message = std::string(error.what())] { failed(message); };
        }
        deliver(stop, [this, result = std::move(result)] {
            setBusy(false);
            result();
            announceChange();
        });
    });
    announceChange();
}

void LatestJob::deliver(const std::stop_token& stop, Delivery delivery) {
    // Checked on arrival: while this waits, newer work may start or the job may be destroyed.
    Mailbox::instance().post([stop, delivery = std::move(delivery)] {
        if (!stop.stop_requested()) delivery();
    });
}

}  // namespace layoutscope
