#pragma once

#include <QImage>
#include <QWidget>
#include <functional>
#include <memory>

#include "core/view/tensor_pair.h"
#include "ui/panes/annotations.h"
#include "ui/panes/cell_layer.h"

namespace layoutscope {

/// What the panes of one pair have in common.
struct PairState {
    std::shared_ptr<const TensorPair> pair;  ///< Null while there is nothing to show.
    Camera camera;
    std::optional<std::int64_t> hover;  ///< These two are row-major positions.
    std::optional<std::int64_t> selection;
    bool magnifiesError = false;
};

/// Draws one part of a pair. The mouse changes the shared state, and `changed` is then called.
class PairPane : public QWidget {
public:
    PairPane(PairState& state, PairPart part, std::function<void()> changed, LatestJob::Failure failed);

    [[nodiscard]] PairPart part() const { return m_part; }
    void setPart(PairPart part);
    /// Follows the state.
    void refresh();

    /// In this widget's coordinates; empty if the element is out of view.
    [[nodiscard]] std::optional<QRectF> areaOfElement(std::int64_t position) const;
    /// The camera that has the element in view, in cells large enough to see. @pre There is a pair.
    [[nodiscard]] Camera cameraFor(std::int64_t position) const;
    [[nodiscard]] Camera cameraZoomed(double factor) const;

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void changeEvent(QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;

private:
    void invalidate();
    void redraw();
    [[nodiscard]] std::optional<std::int64_t> elementAt(QPointF point) const;
    [[nodiscard]] Cell cellOf(std::int64_t position) const;

    PairState& m_state;
    PairPart m_part;
    std::function<void()> m_changed;
    LatestJob::Failure m_failed;
    PairState m_drawn;  ///< The state that the projection and the image follow.
    std::optional<Projection> m_projection;
    CellLayer m_cells;
    QImage m_image;  ///< All but the frames. Null when it is out of date.
    std::optional<QPointF> m_pressedAt;
    std::optional<QPointF> m_panFrom;
};

}  // namespace layoutscope
