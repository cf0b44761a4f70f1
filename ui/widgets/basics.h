#pragma once

// The small parts that panels are made of. Labels here never take their text for markup.

#include <QLabel>

class QGridLayout;

namespace layoutscope {

enum class Tone { Normal, Muted, Warning, Danger };

void setTone(QLabel& label, Tone tone);
/// Sets a property that the style sheet selects on, and applies the sheet again.
void setStyleProperty(QWidget& widget, const char* name, const QVariant& value);

[[nodiscard]] QLabel* makeLabel(const QString& text = {}, Tone tone = Tone::Normal);
[[nodiscard]] QLabel* makeHeading(const QString& text = {});
/// A thin line between sections.
[[nodiscard]] QFrame* makeRule(Qt::Orientation orientation = Qt::Horizontal);

/// Adds a row of a name and a figure to a grid, and returns the figure's label, which gets `objectName`.
QLabel* addFigure(QGridLayout& grid, QLabel* name, const char* objectName);

/// A rounded panel.
class Card : public QFrame {
public:
    Card() { setProperty("kind", "card"); }
};

/// A muted line that is cut short where there is no room, and has the whole as its tooltip.
class ElidedLabel : public QLabel {
public:
    ElidedLabel();

    void setLine(const QString& line);
    [[nodiscard]] QSize minimumSizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;
};

}  // namespace layoutscope
