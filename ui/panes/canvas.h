#pragma once

#include <functional>

#include "ui/document/document.h"
#include "ui/panes/cell_view.h"

namespace layoutscope {

/// Shows one side of the document, and turns the mouse and the arrow keys into changes of its view state.
class Canvas : public CellView {
public:
    /// One that `showsError` colours the side's cells by it. `redrawn` is called whenever cells have moved or arrived.
    Canvas(Document& document, Side side, bool showsError, std::function<void()> redrawn);

    [[nodiscard]] Side side() const { return m_side; }
    [[nodiscard]] bool showsError() const { return m_showsError; }
    [[nodiscard]] Colouring colouring() const;
    /// About the element in hand if it is in view, else about the middle.
    void zoom(double factor);

protected:
    [[nodiscard]] RasterSource sourceOf(std::vector<Grid> planes) const override;
    [[nodiscard]] ColourScale colourScale() const override;
    [[nodiscard]] std::vector<Frame> frames() const override;
    void moveCamera(const Camera& camera) override { m_view.setCamera(m_side, camera); }
    void drawOverCells(QPainter& painter) const override;
    void cellsChanged() override { m_redrawn(); }

    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    /// Follows the document.
    void refresh();
    /// This side's slot for a spot of either side.
    [[nodiscard]] std::optional<std::int64_t> ownSlot(const std::optional<Spot>& spot) const;
    [[nodiscard]] std::optional<Spot> spotAt(QPointF point) const;
    void dragTo(QPointF point);

    Document& m_document;
    ViewState& m_view;
    Side m_side;
    bool m_showsError;
    std::function<void()> m_redrawn;
    Colouring m_colouring;  ///< These two are what the cells are pooled with.
    std::optional<Selection> m_boxed;

    std::optional<Spot> m_dragStart;
    std::optional<QPointF> m_panFrom;
};

}  // namespace layoutscope
