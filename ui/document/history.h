#pragma once

#include <QElapsedTimer>
#include <QUndoCommand>
#include <functional>

#include "core/session/settings.h"

namespace layoutscope {

/// One step of undo. Changes of the same settings in quick succession, as from typing or dragging, make one step.
class SettingsChange : public QUndoCommand {
public:
    SettingsChange(Settings before, Settings after, std::function<void(const Settings&)> load);

    void undo() override { m_load(m_before); }
    void redo() override { m_load(m_after); }
    [[nodiscard]] int id() const override { return m_changed; }
    bool mergeWith(const QUndoCommand* later) override;

private:
    Settings m_before;
    Settings m_after;
    std::function<void(const Settings&)> m_load;
    int m_changed;  ///< A bit for each setting; -1 for a step that stands alone.
    QElapsedTimer m_age;
};

}  // namespace layoutscope
