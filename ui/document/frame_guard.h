#pragma once

#include <QObject>
#include <optional>

#include "core/base/right_of_way.h"

namespace layoutscope {

/// Gives the GUI thread the right of way over background work, from a move of the mouse or the arrival of a result
/// until it has been painted.
class FrameGuard : public QObject {
public:
    /// The first call, from the GUI thread, starts it for all windows. The application owns it.
    static FrameGuard& instance();

    [[nodiscard]] bool isInFrame() const { return m_claim.has_value(); }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void customEvent(QEvent* event) override;

private:
    FrameGuard();

    std::optional<RightOfWay> m_claim;
};

}  // namespace layoutscope
