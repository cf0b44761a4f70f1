#include "ui/document/frame_guard.h"

#include <QCoreApplication>
#include <QEvent>
#include <algorithm>
#include <array>

namespace layoutscope {

FrameGuard& FrameGuard::instance() {
    static auto* const guard = new FrameGuard;
    return *guard;
}

FrameGuard::FrameGuard() : QObject(QCoreApplication::instance()) {
    parent()->installEventFilter(this);
}

bool FrameGuard::eventFilter(QObject* /*watched*/, QEvent* event) {
    // Results of background work arrive through a socket notifier.
    constexpr std::array kFrameStarts{QEvent::MouseMove, QEvent::Wheel, QEvent::SockAct, QEvent::UpdateRequest};
    if (!m_claim && std::ranges::count(kFrameStarts, event->type()) > 0) {
        m_claim.emplace(std::chrono::milliseconds(16));
        // Qt posts its painting at the low priority, so this comes after it.
        QCoreApplication::postEvent(this, new QEvent(QEvent::User), Qt::LowEventPriority - 1);
    }
    return false;
}

void FrameGuard::customEvent(QEvent* /*event*/) {
    m_claim.reset();
}

}  // namespace layoutscope
