#include "ui/document/tasks.h"

#include <algorithm>
#include <utility>

namespace layoutscope {

Tasks::Tasks(std::function<void()> changed, LatestJob::Failure failed)
    : m_changed(std::move(changed)), m_failed(std::move(failed)) {}

void Tasks::run(const std::string& name, LatestJob::Work work, const LatestJob::Failure& failed) {
    auto found = std::ranges::find(m_tasks, name, &Task::name);
    if (found == m_tasks.end()) found = m_tasks.insert(found, {name, std::make_unique<LatestJob>(m_changed)});
    std::rotate(m_tasks.begin(), found, found + 1);
    m_tasks.front().job->start(std::move(work), failed ? failed : m_failed);
}

bool Tasks::isRunning(const std::string& name) const {
    return std::ranges::any_of(m_tasks, [&](const Task& task) { return task.name == name && task.job->isBusy(); });
}

void Tasks::cancel(const std::string& name) {
    if (const auto found = std::ranges::find(m_tasks, name, &Task::name); found != m_tasks.end()) found->job->cancel();
}

void Tasks::cancelAll() {
    for (const Task& task : m_tasks) task.job->cancel();
}

std::optional<Tasks::Activity> Tasks::current() const {
    for (const Task& task : m_tasks) {
        if (task.job->isBusy()) return Activity{task.name, task.job->progress()};
    }
    return std::nullopt;
}

}  // namespace layoutscope
