#include "ui/explain/pair_pane.h"

#include <QApplication>
#include <QPainter>
#include <QWheelEvent>
#include <utility>

#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"

namespace layoutscope {
namespace {

/// Where the viewport starts, beside the row ruler.
constexpr QPointF kCorner(kRowRulerPx, 3);
constexpr double kVisibleCellPx = 10;

PointPx fromCorner(QPointF point) {
    return {point.x() - kCorner.x(), point.y() - kCorner.y()};
}

}  // namespace

PairPane::PairPane(PairState& state, PairPart part, std::function<void()> changed, LatestJob::Failure failed)
    : m_state(state),
      m_part(part),
      m_changed(std::move(changed)),
      m_failed(std::move(failed)),
      m_cells([this] { invalidate(); }, m_failed) {
    setMouseTracking(true);
    setMinimumSize(140, 120);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
}

void PairPane::setPart(PairPart part) {
    m_part = part;
    m_drawn = {};
    refresh();
}

void PairPane::refresh() {
    const PairState last = std::exchange(m_drawn, m_state);
    update();
    if (last.pair == m_state.pair && last.camera == m_state.camera && last.magnifiesError == m_state.magnifiesError &&
        m_projection)
        return;
    m_projection.reset();
    invalidate();
    if (!m_state.pair) return m_cells.setSource(std::nullopt);

    const SizePx viewport{std::max(1.0, width() - kCorner.x() - 4),
                          std::max(1.0, height() - kCorner.y() - kColumnRulerPx)};
    const Grid grid(m_state.pair->shape(), defaultArrangement(m_state.pair->axes, false),
                    viewport.width / viewport.height);
    m_projection.emplace(grid, m_state.camera, viewport);
    try {
        if (last.pair != m_state.pair || !m_cells.source() || m_cells.source()->planes.front() != grid) {
            m_cells.setSource(RasterSource{(*m_state.pair)[m_part], {grid}});
        }
        m_cells.cover(Bins::inView(m_projection->y(), viewport.height, devicePixelRatioF()),
                      Bins::inView(m_projection->x(), viewport.width, devicePixelRatioF()));
    } catch (const Error& error) {
        m_failed(error.what());
    }
}

void PairPane::invalidate() {
    m_image = {};
    update();
}

void PairPane::redraw() {
    const double ratio = devicePixelRatioF();
    m_image = QImage(size() * ratio, QImage::Format_RGB32);
    m_image.setDevicePixelRatio(ratio);
    m_image.fill(theme().card);
    if (!m_projection) return;
    QPainter painter(&m_image);
    painter.translate(kCorner);
    const ColourScale scale = m_drawn.pair->scaleOf(m_part, m_drawn.magnifiesError, theme().dark);
    drawCells(painter, *m_projection, m_cells.rasters(), scale, {.pixelRatio = ratio});
    drawLabels(painter, layOutLabels(*m_projection, m_drawn.pair->axes));
}

void PairPane::paintEvent(QPaintEvent* /*event*/) {
    if (m_image.isNull()) redraw();
    QPainter painter(this);
    painter.drawImage(0, 0, m_image);
    for (const auto& [position, strong] : {std::pair(m_drawn.selection, true), {m_drawn.hover, false}}) {
        if (const auto area = position ? areaOfElement(*position) : std::nullopt) drawFrame(painter, *area, strong);
    }
}

Cell PairPane::cellOf(std::int64_t position) const {
    return m_projection->grid().cellOf(unflatten(m_drawn.pair->shape(), position));
}

std::optional<QRectF> PairPane::areaOfElement(std::int64_t position) const {
    if (!m_projection) return std::nullopt;
    const QRectF area = areaOf(*m_projection, cellOf(position));
    const auto [width, height] = m_projection->viewport();
    return area.intersects({0, 0, width, height}) ? std::optional(area.translated(kCorner)) : std::nullopt;
}

Camera PairPane::cameraFor(std::int64_t position) const {
    const Cell cell = cellOf(position);
    const double cellPx = std::min(m_projection->x().cellPx(), m_projection->y().cellPx());
    if (cellPx >= kVisibleCellPx / 2) return m_projection->revealing(cell);
    const Camera closer{.cellPx = kVisibleCellPx};
    return Projection(m_projection->grid(), closer, m_projection->viewport()).revealing(cell);
}

Camera PairPane::cameraZoomed(double factor) const {
    const std::optional<QRectF> area = m_drawn.selection ? areaOfElement(*m_drawn.selection) : std::nullopt;
    return m_projection->zoomed(factor, fromCorner(area.value_or(rect()).center()));
}

std::optional<std::int64_t> PairPane::elementAt(QPointF point) const {
    const std::optional<Cell> cell =
        m_projection && point.x() >= kCorner.x() ? m_projection->cellAt(fromCorner(point)) : std::nullopt;
    const std::int64_t position = cell ? m_projection->grid().runAt(*cell).slot : -1;
    return position < 0 ? std::nullopt : std::optional(position);
}

void PairPane::resizeEvent(QResizeEvent* /*event*/) {
    m_projection.reset();
    refresh();
}

void PairPane::changeEvent(QEvent* event) {
    if (event->type() == QEvent::StyleChange) invalidate();
    QWidget::changeEvent(event);
}

void PairPane::mousePressEvent(QMouseEvent* event) {
    m_pressedAt = m_panFrom = event->position();
}

void PairPane::mouseMoveEvent(QMouseEvent* event) {
    if (!m_projection) return;
    if (m_pressedAt && (event->position() - *m_pressedAt).manhattanLength() >= QApplication::startDragDistance())
        m_pressedAt.reset();
    if (m_panFrom && !m_pressedAt) {
        const QPointF by = event->position() - *std::exchange(m_panFrom, event->position());
        m_state.camera = m_projection->panned(by.x(), by.y());
    } else {
        m_state.hover = elementAt(event->position());
    }
    m_changed();
}

void PairPane::mouseReleaseEvent(QMouseEvent* event) {
    if (m_pressedAt && event->button() == Qt::LeftButton) m_state.selection = elementAt(*m_pressedAt);
    m_pressedAt = m_panFrom = std::nullopt;
    m_changed();
}

void PairPane::leaveEvent(QEvent* /*event*/) {
    m_state.hover.reset();
    m_changed();
}

void PairPane::wheelEvent(QWheelEvent* event) {
    if (!m_projection) return;
    m_state.camera =
        m_projection->zoomed(std::pow(1.3, event->angleDelta().y() / 120.0), fromCorner(event->position()));
    m_changed();
}

}  // namespace layoutscope
