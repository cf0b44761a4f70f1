#pragma once

// What the two teaching diagrams share. They draw only shapes and text, so they stay sharp in any format.

#include <QWidget>

namespace layoutscope::teach {

class Diagram : public QWidget {
public:
    explicit Diagram(const char* objectName);

    /// From the origin, on the colour of a card.
    virtual void draw(QPainter& painter, QSizeF size) = 0;

protected:
    void paintEvent(QPaintEvent* event) final;
};

/// Writes pieces of text one after another along a line, and cuts short what does not fit.
class TextLine {
public:
    TextLine(QPainter& painter, const QRectF& line) : m_painter(painter), m_rest(line) {}

    TextLine& write(const QString& text, const QColor& colour, const QFont& font);
    /// On a rounded, tinted ground.
    TextLine& chip(const QString& text, const QColor& colour);
    /// A small square, for a legend.
    TextLine& swatch(const QBrush& brush, double widthPx = 10);
    [[nodiscard]] const QRectF& rest() const { return m_rest; }

private:
    QPainter& m_painter;
    QRectF m_rest;
};

/// Removes a band from the top, or the bottom, of an area, and returns it.
QRectF takeTop(QRectF& area, double heightPx);
QRectF takeBottom(QRectF& area, double heightPx);

[[nodiscard]] double lineHeightOf(const QFont& font);

}  // namespace layoutscope::teach
