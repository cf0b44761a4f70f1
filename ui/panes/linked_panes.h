#pragma once

#include <QLineF>
#include <QWidget>
#include <optional>

#include "ui/document/document.h"

namespace layoutscope {

class Canvas;
class LinkOverlay;
class Pane;

/// The source and the result side by side, with the link from an element in one to its place in the other. A
/// comparison adds the error.
class LinkedPanes : public QWidget {
public:
    explicit LinkedPanes(Document& document);

    [[nodiscard]] Canvas& canvas(Side side) const;
    /// Those in view, from left to right.
    [[nodiscard]] std::vector<Canvas*> canvases() const;
    /// From the left one's cell to the next one's, in this widget's coordinates. Empty unless both are in view.
    [[nodiscard]] std::optional<QLineF> link() const;
    /// The pane that has the keyboard, or all if none has.
    void zoom(double factor) const;
    /// The first two change places, so that a difference blinks.
    void flip();

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void shareWidth();

    Document& m_document;
    LinkOverlay* m_overlay;
    BothSides<Pane*> m_panes{};
    Pane* m_error = nullptr;
    Side m_left = Side::Source;
};

}  // namespace layoutscope
