#include "ui/teach/diagram.h"

#include <QPainter>

#include "ui/panes/annotations.h"
#include "ui/theme.h"

namespace layoutscope::teach {

Diagram::Diagram(const char* objectName) {
    setObjectName(objectName);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
}

void Diagram::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().card);
    draw(painter, size());
}

TextLine& TextLine::write(const QString& text, const QColor& colour, const QFont& font) {
    const QFontMetricsF metrics(font);
    m_painter.setFont(font);
    m_painter.setPen(colour);
    const double baseline = m_rest.center().y() + QFontMetricsF(textFont()).capHeight() / 2;
    if (m_rest.width() > 0)
        m_painter.drawText(QPointF(m_rest.left(), baseline), metrics.elidedText(text, Qt::ElideRight, m_rest.width()));
    m_rest.adjust(metrics.horizontalAdvance(text), 0, 0, 0);
    return *this;
}

TextLine& TextLine::chip(const QString& text, const QColor& colour) {
    const QFont font = textFont(0.92, QFont::Bold);
    const QRectF pill(m_rest.topLeft(), QSizeF(QFontMetricsF(font).horizontalAdvance(text) + 16, m_rest.height()));
    m_rest.adjust(pill.width() + 4, 0, 0, 0);
    if (pill.right() > m_rest.right()) return *this;
    m_painter.setFont(font);
    drawChip(m_painter, pill, text, colour, false);
    return *this;
}

TextLine& TextLine::swatch(const QBrush& brush, double widthPx) {
    if (widthPx < m_rest.width())
        m_painter.fillRect(QRectF(m_rest.left(), m_rest.center().y() - 5, widthPx, 10), brush);
    m_rest.adjust(widthPx, 0, 0, 0);
    return *this;
}

QRectF takeTop(QRectF& area, double heightPx) {
    area.adjust(0, heightPx, 0, 0);
    return {area.left(), area.top() - heightPx, area.width(), heightPx};
}

QRectF takeBottom(QRectF& area, double heightPx) {
    area.adjust(0, 0, 0, -heightPx);
    return {area.left(), area.bottom(), area.width(), heightPx};
}

double lineHeightOf(const QFont& font) {
    return QFontMetricsF(font).lineSpacing();
}

}  // namespace layoutscope::teach
