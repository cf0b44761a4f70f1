#pragma once

#include "core/session/diagnosis.h"
#include "ui/document/tasks.h"

namespace layoutscope {

/// The audit of the two checkpoints, or the trace of the two runs, that the settings name, while it runs and after.
class AuditRun {
public:
    /// `changed` is called whenever list() or failure() may have changed.
    AuditRun(Tasks& tasks, std::function<void()> changed);

    /// Starts afresh if the files, the convention or the user's own pairs are others now.
    void follow(const Settings& settings, const Sources& sources);

    /// Null without an audit, and until the tensors are paired.
    [[nodiscard]] const std::shared_ptr<const PairList>& list() const { return m_list; }
    /// Why there is no audit; usually empty.
    [[nodiscard]] const std::string& failure() const { return m_failure; }
    [[nodiscard]] Outcome outcome() const;

private:
    /// Freeing a long list takes longer than a frame, so the last one is let go of in the background.
    void replaceList(std::shared_ptr<const PairList> list);

    Tasks& m_tasks;
    std::function<void()> m_changed;
    std::pair<Sources, ComparisonSettings> m_subject;
    std::shared_ptr<const PairList> m_list;
    std::string m_failure;
    LatestJob m_freeing;
};

}  // namespace layoutscope
