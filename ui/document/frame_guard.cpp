#include "ui/document/frame_guard.h"

#include <QCoreApplication>
#include <QEvent>

namespace layoutscope {

FrameGuard& FrameGuard::instance() {
    static auto* const guard = new FrameGuard;
    return *guard;
}

FrameGuard::FrameGuard() : QObject(QCoreApplication::instance()) {
    parent()->installEventFilter(this);
}

bool FrameGuard::eventFilter(QObject* /*watched*/, QEvent* event) {
    const QEvent::Type type = event->type();
    if (!m_claim && (type == QEvent::MouseMove || type == QEvent::Wheel || type == QEvent::UpdateRequest)) {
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
