#include "ui/panes/cell_view.h"

#include <QPaintEvent>
#include <QPainter>
#include <QWheelEvent>
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/view/framing.h"
#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"

namespace layoutscope {
namespace {

/// Of the viewport, in the widget.
constexpr QPointF kOrigin(kRowRulerPx, 3);
constexpr int kRightMarginPx = 8;

PointPx inViewport(QPointF point) {
    return {point.x() - kOrigin.x(), point.y() - kOrigin.y()};
}

}  // namespace

CellView::CellView(LatestJob::Failure failed)
    : m_failed(std::move(failed)), m_cells([this] { invalidate(); }, m_failed) {
    setAttribute(Qt::WA_OpaquePaintEvent);
    setMouseTracking(true);
    setMinimumSize(150, 100);
}

SizePx CellView::viewport() const {
    return {std::max(1.0, width() - kOrigin.x() - kRightMarginPx),
            std::max(1.0, height() - kOrigin.y() - kColumnRulerPx)};
}

void CellView::showCells(const std::vector<DeviceAxis>& axes, const Arrangement& arrangement, const Camera& camera) {
    m_axes = axes;
    m_shape.clear();
    for (const DeviceAxis& axis : axes) m_shape.push_back(axis.extent);
    m_arrangement = arrangement;
    const bool still = std::exchange(m_camera, camera) == camera;
    // Pointing elsewhere moves the pins, which only a slider's position makes visible.
    const double aspect = viewport().width / viewport().height;
    const bool same = still && m_cells.source() && m_cells.source()->planes == planesOf(m_shape, arrangement, aspect);
    m_projection.emplace(Grid(m_shape, arrangement, aspect), camera, viewport());
    same ? moveFrames() : layOut();
}

void CellView::showNothing(const QString& caption) {
    m_caption = caption;
    m_projection.reset();
    m_labels.clear();
    forgetCells();
    invalidate();
}

void CellView::layOut() {
    m_pixelRatio = devicePixelRatioF();
    if (!m_projection) return invalidate();
    const SizePx room = viewport();
    m_projection.emplace(Grid(m_shape, m_arrangement, room.width / room.height), m_camera, room);
    m_labels = layOutLabels(*m_projection, m_axes);
    try {
        std::vector<Grid> planes = planesOf(m_shape, m_arrangement, room.width / room.height);
        if (!m_cells.source() || m_cells.source()->planes != planes) {
            forgetCells();
            RasterSource source = sourceOf(std::move(planes));
            const PictureStyle style = pictureStyle(source.selection.has_value());
            m_cells.setSource(std::move(source), colourScale(), style);
        }
        m_cells.cover(Bins::inView(m_projection->y(), room.height, m_pixelRatio),
                      Bins::inView(m_projection->x(), room.width, m_pixelRatio));
    } catch (const Error& error) {
        m_failed(error.what());
    }
    invalidate();
}

void CellView::recolour() {
    if (m_cells.source()) m_cells.recolour(colourScale(), pictureStyle(dimsUnselected()));
}

void CellView::invalidate() {
    m_imageIsStale = true;
    update();
    cellsChanged();
}

void CellView::moveFrames() {
    updateAround(m_painted);
    if (m_projection) updateAround(frames());
}

void CellView::updateAround(const std::vector<Frame>& framed) {
    for (const Frame& frame : framed) {
        if (const std::optional<QRectF> area = areaOfSlot(frame.slot)) update(boundsOfFrame(*area));
    }
}

void CellView::redraw() {
    m_imageIsStale = false;
    if (m_image.size() != size() * m_pixelRatio) m_image = QImage(size() * m_pixelRatio, QImage::Format_RGB32);
    m_image.setDevicePixelRatio(m_pixelRatio);
    m_image.fill(theme().card);
    QPainter painter(&m_image);
    if (!m_projection) {
        painter.setPen(theme().muted);
        painter.drawText(rect().adjusted(16, 0, -12, 0), Qt::AlignCenter | Qt::TextWordWrap, m_caption);
        return;
    }
    painter.translate(kOrigin);
    drawCells(painter, *m_projection, m_cells.rasters(),
              {.pixelRatio = m_pixelRatio, .dimsUnselected = dimsUnselected()}, m_picture);
    drawBlockEdges(painter, *m_projection, m_axes);
    drawOverCells(painter);
    drawLabels(painter, m_labels);
}

void CellView::paintEvent(QPaintEvent* event) {
    if (m_pixelRatio != devicePixelRatioF()) layOut();
    if (m_imageIsStale) redraw();
    QPainter painter(this);
    // Within one rectangle this is a plain copy. Within several, Qt would wait for its thread pool.
    for (const QRect& part : event->region()) {
        painter.setClipRect(part);
        painter.drawImage(0, 0, m_image);
    }
    if (hasFocus() && window()->testAttribute(Qt::WA_KeyboardFocusChange)) {
        painter.setClipping(false);
        painter.setPen(theme().accent);
        painter.drawRect(rect().adjusted(3, 0, -1, -1));
    }
    m_painted = m_projection ? frames() : std::vector<Frame>{};
    painter.setClipRect(areaOf(viewport()).translated(kOrigin).adjusted(-6, -3, 6, 3));
    for (const Frame& frame : m_painted) {
        if (const std::optional<QRectF> area = areaOfSlot(frame.slot)) drawFrame(painter, *area, frame.strong);
    }
}

void CellView::resizeEvent(QResizeEvent* /*event*/) {
    layOut();
}

void CellView::changeEvent(QEvent* event) {
    if (event->type() == QEvent::StyleChange) {
        layOut();
        recolour();
    }
    QWidget::changeEvent(event);
}

std::optional<QRectF> CellView::areaOfSlot(std::int64_t slot) const {
    if (!m_projection) return std::nullopt;
    const std::optional<QRectF> area = areaInView(*m_projection, m_shape, m_arrangement, slot);
    return area ? std::optional(area->translated(kOrigin)) : std::nullopt;
}

std::optional<QRectF> CellView::areaOfLabel(std::size_t axis, std::int64_t position) const {
    const auto found = std::ranges::find_if(
        m_labels, [&](const AxisLabel& label) { return label.axis == axis && label.position == position; });
    if (found == m_labels.end()) return std::nullopt;
    return found->area.translated(kOrigin);
}

std::optional<std::int64_t> CellView::slotOf(Cell cell) const {
    const std::int64_t slot = m_projection->grid().runAt(cell).slot;
    return slot < 0 ? std::nullopt : std::optional(slot);
}

std::optional<std::int64_t> CellView::slotAt(QPointF point) const {
    if (!m_projection || !areaOf(viewport()).contains(point - kOrigin)) return std::nullopt;
    const std::optional<Cell> cell = m_projection->cellAt(inViewport(point));
    return cell ? slotOf(*cell) : std::nullopt;
}

Cell CellView::nearestCell(QPointF point) const {
    return m_projection->nearestCell(inViewport(point));
}

const AxisLabel* CellView::labelAt(QPointF point) const {
    const auto found = std::ranges::find_if(
        m_labels, [&](const AxisLabel& label) { return label.area.adjusted(-2, 0, 2, 0).contains(point - kOrigin); });
    return found == m_labels.end() ? nullptr : &*found;
}

Camera CellView::cameraZoomed(double factor, std::optional<std::int64_t> slot) const {
    const std::optional<QRectF> area = slot ? areaOfSlot(*slot) : std::nullopt;
    return m_projection->zoomed(factor, inViewport(area.value_or(rect()).center()));
}

Camera CellView::cameraRevealing(std::int64_t slot, bool closeUp) const {
    const Cell cell = m_projection->grid().cellOf(unflatten(m_shape, slot));
    return closeUp ? m_projection->closeUpOn(cell) : m_projection->revealing(cell);
}

void CellView::panBy(QPointF distance) {
    moveCamera(m_projection->panned(distance.x(), distance.y()));
}

void CellView::wheelEvent(QWheelEvent* event) {
    const double notches = event->angleDelta().y() / 120.0;
    if (m_projection) moveCamera(m_projection->zoomed(std::pow(1.3, notches), inViewport(event->position())));
}

}  // namespace layoutscope
