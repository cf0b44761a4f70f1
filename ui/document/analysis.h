#pragma once

#include <memory>
#include <optional>

#include "core/analysis/cast_report.h"
#include "core/session/shown.h"
#include "ui/document/tasks.h"

namespace layoutscope {

/// What is counted, in the background, about the scene that is shown. Each result is empty until it is there.
class Analysis {
public:
    /// `changed` is called when the report or the padding's count arrives, and `guessed` when the guesses change.
    Analysis(Tasks& tasks, std::function<void()> changed, std::function<void()> guessed);

    /// Drops what does not hold for the new scene, and counts it again.
    void follow(const std::shared_ptr<const Shown>& shown);
    /// Guesses at an entry's bytes, unless it is null.
    void guess(const std::shared_ptr<const TensorEntry>& entry, const InputDescription& description);

    [[nodiscard]] const Readings& guesses() const { return m_guesses; }
    [[nodiscard]] const std::optional<CastReport>& castReport() const { return m_castReport; }
    [[nodiscard]] const std::optional<BothSides<std::int64_t>>& dirtyPadding() const { return m_dirtyPadding; }

private:
    Tasks& m_tasks;
    std::function<void()> m_changed;
    std::function<void()> m_guessed;
    std::shared_ptr<const Shown> m_shown;
    std::pair<std::shared_ptr<const TensorEntry>, InputDescription> m_guessedAt;
    Readings m_guesses;
    std::optional<CastReport> m_castReport;
    std::optional<BothSides<std::int64_t>> m_dirtyPadding;
};

}  // namespace layoutscope
