#include "ui/widgets/basics.h"

#include <QGridLayout>
#include <QKeyEvent>
#include <QPainter>
#include <QPushButton>
#include <QSplitter>
#include <QStyle>
#include <QToolButton>
#include <algorithm>

#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {

void setStyleProperty(QWidget& widget, const char* name, const QVariant& value) {
    if (widget.property(name) == value) return;
    widget.setProperty(name, value);
    if (!widget.testAttribute(Qt::WA_WState_Polished)) return;
    // Polishing goes back to the font that the widget had when it was first styled.
    const QFont font = widget.font();
    widget.style()->unpolish(&widget);
    widget.style()->polish(&widget);
    widget.setFont(font);
    widget.update();
}

void setTone(QLabel& label, Tone tone) {
    constexpr const char* kNames[] = {"normal", "muted", "warning", "danger"};
    setStyleProperty(label, "tone", kNames[static_cast<int>(tone)]);
}

QLabel* makeLabel(const QString& text, Tone tone) {
    auto* label = new QLabel(text);
    label->setTextFormat(Qt::PlainText);
    setTone(*label, tone);
    return label;
}

QLabel* makeHeading(const QString& text) {
    QLabel* label = makeLabel(text);
    label->setFont(textFont(1.05, QFont::Bold));
    return label;
}

QFrame* makeRule(Qt::Orientation orientation) {
    auto* rule = new QFrame;
    rule->setProperty("kind", "rule");
    orientation == Qt::Horizontal ? rule->setFixedHeight(1) : rule->setFixedWidth(1);
    return rule;
}

QPushButton* makeButton(const char* objectName, const QString& text, const std::function<void()>& clicked) {
    auto* button = new QPushButton(text);
    button->setObjectName(objectName);
    QObject::connect(button, &QPushButton::clicked, button, clicked);
    return button;
}

QToolButton* makeCloseButton(const QString& title, const std::function<void()>& clicked) {
    auto* button = new QToolButton;
    button->setText("✕");
    button->setAccessibleName(title);
    button->setToolTip(title);
    QObject::connect(button, &QToolButton::clicked, button, clicked);
    return button;
}

QWidget* makeDismissButton(QWidget& owner) {
    return makeCloseButton("Dismiss", [&owner] { owner.hide(); });
}

QSplitter* makeSplitter(Qt::Orientation orientation, const char* objectName, const QList<QWidget*>& parts,
                        const QList<int>& sizesPx) {
    auto* splitter = new QSplitter(orientation);
    splitter->setObjectName(objectName);
    splitter->setHandleWidth(kCardGapPx);
    for (int i = 0; i < parts.size(); ++i) {
        splitter->addWidget(parts[i]);
        splitter->setStretchFactor(i, sizesPx[i] == 0 ? 1 : 0);
        splitter->setCollapsible(i, sizesPx[i] != 0);
    }
    QList<int> initial = sizesPx;
    std::ranges::replace(initial, 0, 1);
    splitter->setSizes(initial);
    return splitter;
}

QGridLayout* makeFigureGrid() {
    auto* grid = new QGridLayout;
    const int tallerByPx = QFontMetrics(codeFont()).height() - QFontMetrics(textFont()).height();
    grid->setVerticalSpacing(3 - std::clamp(tallerByPx, 0, 3));
    return grid;
}

QLabel* addFigure(QGridLayout& grid, QLabel* name, const char* objectName) {
    QLabel* figure = makeLabel();
    figure->setObjectName(objectName);
    figure->setFont(codeFont());
    figure->setAlignment(Qt::AlignRight | Qt::AlignTop);
    figure->setWordWrap(true);
    figure->setTextInteractionFlags(Qt::TextSelectableByMouse);
    // The system's two fonts may differ in height, yet they share a baseline.
    const int lowerByPx = figure->fontMetrics().ascent() - name->fontMetrics().ascent();
    (lowerByPx > 0 ? name : figure)->setContentsMargins(0, std::abs(lowerByPx), 0, 0);
    const int row = grid.rowCount();
    grid.addWidget(name, row, 0, Qt::AlignTop);
    grid.addWidget(figure, row, 1);
    grid.setColumnStretch(1, 1);
    return figure;
}

bool LineBox::event(QEvent* event) {
    const auto* key = event->type() == QEvent::ShortcutOverride ? static_cast<QKeyEvent*>(event) : nullptr;
    const bool isMenus = key != nullptr && key->modifiers() == Qt::ControlModifier &&
                         QList{Qt::Key_B, Qt::Key_D, Qt::Key_E, Qt::Key_K}.contains(key->key());
    return !isMenus && QLineEdit::event(event);
}

ElidedLabel::ElidedLabel() {
    setTextFormat(Qt::PlainText);
    setTone(*this, Tone::Muted);
}

void ElidedLabel::setLine(const QString& line) {
    if (line == text()) return;
    setText(line);
    setToolTip(plainTooltip(line));
}

QSize ElidedLabel::minimumSizeHint() const {
    return {0, QLabel::minimumSizeHint().height()};
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    const QRect area = contentsRect();
    painter.drawText(area, static_cast<int>(alignment()),
                     fontMetrics().elidedText(text(), Qt::ElideRight, area.width()));
}

}  // namespace layoutscope
