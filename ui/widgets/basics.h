#pragma once

// The small parts that panels are made of. Labels here never take their text for markup.

#include <QLabel>
#include <QLineEdit>
#include <functional>

class QGridLayout;
class QPushButton;
class QSplitter;
class QToolButton;

namespace layoutscope {

/// Between cards, and around them.
inline constexpr int kCardGapPx = 8;

enum class Tone { Normal, Muted, Warning, Danger };

void setTone(QLabel& label, Tone tone);
/// Sets a property that the style sheet selects on, and applies the sheet again.
void setStyleProperty(QWidget& widget, const char* name, const QVariant& value);

[[nodiscard]] QLabel* makeLabel(const QString& text = {}, Tone tone = Tone::Normal);
[[nodiscard]] QLabel* makeHeading(const QString& text = {});
/// A thin line between sections.
[[nodiscard]] QFrame* makeRule(Qt::Orientation orientation = Qt::Horizontal);

[[nodiscard]] QPushButton* makeButton(const char* objectName, const QString& text,
                                      const std::function<void()>& clicked);
[[nodiscard]] QToolButton* makeCloseButton(const QString& title, const std::function<void()>& clicked);
/// One that hides `owner`.
[[nodiscard]] QWidget* makeDismissButton(QWidget& owner);
/// The one part whose size is 0 takes what the others leave.
[[nodiscard]] QSplitter* makeSplitter(Qt::Orientation orientation, const char* objectName, const QList<QWidget*>& parts,
                                      const QList<int>& sizesPx);

/// A grid for addFigure(), whose rows are as far apart with a tall code font as with any other.
[[nodiscard]] QGridLayout* makeFigureGrid();
/// Adds a row of a name and a figure to a grid, and returns the figure's label, which gets `objectName`.
QLabel* addFigure(QGridLayout& grid, QLabel* name, const char* objectName);

/// A box that leaves Ctrl+E, Ctrl+K and the like to the window's menus. X11 would take them for editing.
class LineBox : public QLineEdit {
protected:
    bool event(QEvent* event) override;
};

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
