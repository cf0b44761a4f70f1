#include "ui/widgets/notice.h"

#include <QHBoxLayout>
#include <QPushButton>
#include <algorithm>
#include <utility>

#include "ui/widgets/basics.h"

namespace layoutscope {

Notice::Notice(Kind kind, const char* objectName, QWidget* parent)
    : QFrame(parent), m_message(makeLabel()), m_remedyButton(new QPushButton) {
    setObjectName(objectName);
    setProperty("kind", kind == Kind::Problem ? "problem" : "note");
    m_message->setWordWrap(true);
    m_message->setTextInteractionFlags(Qt::TextSelectableByMouse);

    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(10, 6, 6, 6);
    row->addWidget(m_message, 1);
    row->addWidget(m_remedyButton);
    row->addWidget(makeDismissButton(*this));
    // The remedy will replace the message, and itself with it, so a copy is called.
    connect(m_remedyButton, &QPushButton::clicked, this, [this] {
        const std::function<void()> remedy = m_remedy;
        remedy();
    });
    hide();
}

void Notice::say(const QString& message, const QString& remedyLabel, std::function<void()> remedy) {
    m_message->setText(message);
    m_remedyButton->setText(QString(remedyLabel).replace("&", "&&"));
    m_remedyButton->setVisible(remedy != nullptr);
    m_remedy = std::move(remedy);
    setVisible(!message.isEmpty());
}

void Notice::floatBeside(const QWidget& anchor) {
    constexpr int kWidestTextPx = 460;
    constexpr int kGapPx = 5;
    const QRect room = parentWidget()->rect().adjusted(kGapPx, 0, -kGapPx, 0);
    const int textPx = std::min(m_message->fontMetrics().horizontalAdvance(m_message->text()) + 4, kWidestTextPx);
    const int buttonsPx = 54 + (m_remedy ? m_remedyButton->sizeHint().width() + layout()->spacing() : 0);
    const int widthPx = std::min(textPx + buttonsPx, room.width());
    layout()->invalidate();
    resize(widthPx, heightForWidth(widthPx));

    const QRect beside(anchor.mapTo(parentWidget(), QPoint()), anchor.size());
    const bool fitsBelow = beside.bottom() + kGapPx + height() <= room.bottom();
    move(std::min(beside.left(), room.right() - width()),
         fitsBelow ? beside.bottom() + kGapPx : beside.top() - kGapPx - height());
    raise();
}

}  // namespace layoutscope
