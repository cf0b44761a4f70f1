#pragma once

#include <QLineF>
#include <QWidget>
#include <optional>

#include "ui/document/document.h"

namespace layoutscope {

class Canvas;
class LinkOverlay;
class Pane;

/// The source and the result side by side, with the link from an element in one to its place in the other.
class LinkedPanes : public QWidget {
public:
    explicit LinkedPanes(Document& document);

    [[nodiscard]] Canvas& canvas(Side side) const;
    /// From the source's cell to the result's, in this widget's coordinates. Empty unless both are in view.
    [[nodiscard]] std::optional<QLineF> link() const;
    /// The pane that has the keyboard, or both if neither has.
    void zoom(double factor) const;

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    Document& m_document;
    LinkOverlay* m_overlay;
    BothSides<Pane*> m_panes{};
};

}  // namespace layoutscope
