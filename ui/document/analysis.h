#pragma once

#include <memory>
#include <optional>

#include "core/analysis/cast_report.h"
#include "ui/document/preparation.h"
#include "ui/document/tasks.h"

namespace layoutscope {

/// What is counted, in the background, about the scene that is shown. Each result is empty until it is there.
class Analysis {
public:
    /// `changed` is called when the report or the padding's count arrives.
    Analysis(Tasks& tasks, std::function<void()> changed);

    /// Drops what does not hold for the new scene, and counts it again.
    void follow(const std::shared_ptr<const Shown>& shown);

    [[nodiscard]] const std::optional<CastReport>& castReport() const { return m_castReport; }
    [[nodiscard]] const std::optional<BothSides<std::int64_t>>& dirtyPadding() const { return m_dirtyPadding; }

private:
    Tasks& m_tasks;
    std::function<void()> m_changed;
    std::shared_ptr<const Shown> m_shown;
    std::optional<CastReport> m_castReport;
    std::optional<BothSides<std::int64_t>> m_dirtyPadding;
};

}  // namespace layoutscope
