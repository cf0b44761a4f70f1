#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ui/document/latest_job.h"

namespace layoutscope {

/// The background work that the status bar names, shows the progress of, and can cancel.
class Tasks {
public:
    /// `changed` is called whenever current() may have changed; `failed` gets what any work throws.
    Tasks(std::function<void()> changed, LatestJob::Failure failed);

    /// Replaces any work of the same name, such as "Converting". Without `failed`, the usual one is called.
    void run(const std::string& name, LatestJob::Work work, const LatestJob::Failure& failed = {});
    [[nodiscard]] bool isRunning(const std::string& name) const;
    void cancel(const std::string& name);
    void cancelAll();

    struct Activity {
        std::string name;
        double progress = 0;
    };
    /// The newest that is running.
    [[nodiscard]] std::optional<Activity> current() const;

private:
    struct Task {
        std::string name;
        std::unique_ptr<LatestJob> job;
    };

    std::function<void()> m_changed;
    LatestJob::Failure m_failed;
    std::vector<Task> m_tasks;  ///< Newest first.
};

}  // namespace layoutscope
