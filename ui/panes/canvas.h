#pragma once

#include <QImage>
#include <QWidget>
#include <functional>
#include <optional>

#include "ui/document/document.h"
#include "ui/panes/annotations.h"
#include "ui/panes/cell_layer.h"

namespace layoutscope {

/// Draws the cells of one side of the document, and turns the mouse and the arrow keys into changes of its view state.
class Canvas : public QWidget {
public:
    /// `redrawn` is called whenever cells have moved or arrived.
    Canvas(Document& document, Side side, std::function<void()> redrawn);

    /// In this widget's coordinates. Empty if the slot is out of view, or at another position of a slider.
    [[nodiscard]] std::optional<QRectF> areaOfSlot(std::int64_t slot) const;
    /// The same for a label of a tile or a ruler.
    [[nodiscard]] std::optional<QRectF> areaOfLabel(std::size_t axis, std::int64_t position) const;
    /// About the selection if it is in view, else about the middle.
    void zoom(double factor);
    /// Empty when there are no cells.
    [[nodiscard]] const std::optional<Projection>& projection() const { return m_projection; }
    [[nodiscard]] bool hasPicture() const { return !m_cells.rasters().empty(); }
    [[nodiscard]] bool isBusy() const { return m_cells.isSampled(); }

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void changeEvent(QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    /// Follows the document. The cells are pooled afresh if the grid changed, or if `contentChanged`.
    void refresh(bool contentChanged);
    void invalidate();
    void redraw();
    void drawFrames(QPainter& painter) const;

    [[nodiscard]] const Shape& shape() const { return m_document.scene()->buffers[m_side].layout.deviceShape(); }
    [[nodiscard]] std::optional<Spot> spotOf(std::optional<Cell> cell) const;
    [[nodiscard]] std::optional<Spot> spotAt(QPointF position) const;
    [[nodiscard]] const AxisLabel* labelAt(QPointF position) const;
    void dragTo(QPointF position);

    Document& m_document;
    ViewState& m_view;
    Side m_side;
    std::function<void()> m_redrawn;
    std::optional<Projection> m_projection;
    Camera m_camera;        ///< The one that m_projection was made with.
    Colouring m_colouring;  ///< The one that m_cells was pooled with.
    std::vector<AxisLabel> m_labels;
    std::optional<Selection> m_maskedSelection;  ///< The one that m_cells was pooled with.
    CellLayer m_cells;
    QImage m_image;  ///< All but the frames, so that hovering costs one copy. Null when it is out of date.

    std::optional<Spot> m_dragStart;
    std::optional<QPointF> m_panFrom;
};

}  // namespace layoutscope
