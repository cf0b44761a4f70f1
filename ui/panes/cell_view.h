#pragma once

#include <QImage>
#include <QWidget>
#include <optional>

#include "ui/panes/annotations.h"
#include "ui/panes/cell_layer.h"

namespace layoutscope {

/// A buffer's cells with their labels, seen through a camera that the mouse moves. Points are in this widget's
/// coordinates. A subclass says what the cells hold and which are framed.
class CellView : public QWidget {
public:
    /// Empty when there are no cells.
    [[nodiscard]] const std::optional<Projection>& projection() const { return m_projection; }
    [[nodiscard]] bool hasPicture() const { return !m_cells.rasters().empty(); }
    [[nodiscard]] bool isSampled() const { return m_cells.isSampled(); }

    /// Empty if the slot is out of view, or at another position of a slider.
    [[nodiscard]] std::optional<QRectF> areaOfSlot(std::int64_t slot) const;
    /// The same for a label of a tile or a ruler.
    [[nodiscard]] std::optional<QRectF> areaOfLabel(std::size_t axis, std::int64_t position) const;

    /// The cameras need a projection. This one zooms about a slot if it is in view, else about the middle.
    [[nodiscard]] Camera cameraZoomed(double factor, std::optional<std::int64_t> slot) const;
    /// With `closeUp`, it also zooms in if cells are too small to tell apart.
    [[nodiscard]] Camera cameraRevealing(std::int64_t slot, bool closeUp) const;

protected:
    struct Frame {
        std::int64_t slot = 0;
        bool strong = false;
    };

    /// `failed` is called when the buffer cannot be read.
    explicit CellView(LatestJob::Failure failed);

    /// Draws again only if other cells come into view. @pre The axes have slots.
    void showCells(const std::vector<DeviceAxis>& axes, const Arrangement& arrangement, const Camera& camera);
    void showNothing(const QString& caption = {});
    /// What the cells hold has changed, so the next showCells() pools them afresh.
    void forgetCells() { m_cells.clear(); }
    /// After colourScale() has changed.
    void recolour();
    /// After frames() has changed.
    void moveFrames();

    [[nodiscard]] virtual RasterSource sourceOf(std::vector<Grid> planes) const = 0;
    [[nodiscard]] virtual ColourScale colourScale() const = 0;
    [[nodiscard]] virtual std::vector<Frame> frames() const = 0;
    /// The mouse asks for this camera.
    virtual void moveCamera(const Camera& camera) = 0;
    /// In the projection's coordinates.
    virtual void drawOverCells(QPainter& /*painter*/) const {}
    /// Cells have moved or arrived.
    virtual void cellsChanged() {}

    [[nodiscard]] const Shape& shape() const { return m_shape; }
    /// Empty past the last tile. @pre projection().
    [[nodiscard]] std::optional<std::int64_t> slotOf(Cell cell) const;
    [[nodiscard]] std::optional<std::int64_t> slotAt(QPointF point) const;
    /// @pre projection().
    [[nodiscard]] Cell nearestCell(QPointF point) const;
    [[nodiscard]] const AxisLabel* labelAt(QPointF point) const;
    /// @pre projection().
    void panBy(QPointF distance);

    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void changeEvent(QEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;

private:
    [[nodiscard]] SizePx viewport() const;
    [[nodiscard]] bool dimsUnselected() const { return m_cells.source() && m_cells.source()->selection; }
    void layOut();
    void invalidate();
    void redraw();
    void updateAround(const std::vector<Frame>& framed);

    LatestJob::Failure m_failed;
    std::vector<DeviceAxis> m_axes;
    Shape m_shape;
    Arrangement m_arrangement;
    Camera m_camera;
    QString m_caption;  ///< In place of cells.

    std::optional<Projection> m_projection;
    std::vector<AxisLabel> m_labels;
    CellLayer m_cells;
    double m_pixelRatio = 1;  ///< The one that m_cells was covered for.
    QImage m_image;           ///< All but the frames, so that hovering costs a small copy.
    bool m_imageIsStale = true;
    Picture m_picture;
    std::vector<Frame> m_painted;
};

}  // namespace layoutscope
