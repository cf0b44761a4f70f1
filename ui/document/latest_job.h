#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "core/analysis/element_stream.h"

namespace layoutscope {

/// Runs work in the background, of which only the newest counts. For the GUI thread only, while there is an
/// application.
class LatestJob {
public:
    /// Hands a result over, on the GUI thread.
    using Delivery = std::function<void()>;
    /// Runs on another thread, so it owns its inputs and touches its owner only in the Delivery that it returns.
    using Work = std::function<Delivery(const PassControl&)>;
    using Failure = std::function<void(const std::string& message)>;

    /// `changed` is called whenever isBusy() or progress() may have changed.
    explicit LatestJob(std::function<void()> changed = {});
    LatestJob(const LatestJob&) = delete;
    LatestJob& operator=(const LatestJob&) = delete;
    /// Stops the work and waits for it.
    ~LatestJob();

    /// Replaces any earlier work, whose result will never be delivered. What `work` throws goes to `failed`.
    void start(Work work, Failure failed);
    void cancel();
    /// For the work's own threads: hands over a part of the result, unless the work is stopped before that arrives.
    static void deliver(const std::stop_token& stop, Delivery delivery);

    [[nodiscard]] bool isBusy() const { return m_busy; }
    /// Whether any job in the program is busy.
    [[nodiscard]] static bool anyBusy();
    /// From 0 to 1; 0 for work that does not say.
    [[nodiscard]] double progress() const { return m_progress; }

private:
    class Workers;

    void setBusy(bool busy);
    void announceChange() const;

    std::function<void()> m_changed;
    bool m_busy = false;
    double m_progress = 0;
    std::stop_source m_stop;
    std::unique_ptr<Workers> m_workers;
};

}  // namespace layoutscope
