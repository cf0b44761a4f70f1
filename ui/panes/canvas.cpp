#include "ui/panes/canvas.h"

#include <QKeyEvent>
#include <QPainter>
#include <algorithm>
#include <cmath>
#include <utility>

#include "ui/panes/cell_drawing.h"
#include "ui/theme.h"

namespace layoutscope {
namespace {

/// Of the viewport, in the widget.
constexpr QPointF kOrigin(kRowRulerPx, 3);
constexpr int kRightMarginPx = 8;

PointPx inViewport(QPointF position) {
    return {position.x() - kOrigin.x(), position.y() - kOrigin.y()};
}

}  // namespace

Canvas::Canvas(Document& document, Side side, std::function<void()> redrawn)
    : m_document(document),
      m_view(document.view()),
      m_side(side),
      m_redrawn(std::move(redrawn)),
      m_cells([this] { invalidate(); }, [this](const std::string& message) { m_document.reportFailure(message); }) {
    setObjectName(side == Side::Source ? "sourceCanvas" : "resultCanvas");
    setAttribute(Qt::WA_OpaquePaintEvent);
    setMouseTracking(true);
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(160, 110);
    connect(&document, &Document::sceneChanged, this, [this] {
        m_dragStart.reset();
        refresh(true);
    });
    connect(&document, &Document::analysisChanged, this, [this] {
        const Colouring& colouring = m_document.settings().colouring;
        colouring.by == m_colouring.by&& colouring.axis == m_colouring.axis ? invalidate() : refresh(true);
    });
    connect(&m_view, &ViewState::closeUpRequested, this, [this] {
        constexpr double kSmallestToldApartPx = 2;
        constexpr double kCloseUpPx = 16;
        if (!m_projection || std::min(m_projection->x().cellPx(), m_projection->y().cellPx()) >= kSmallestToldApartPx)
            return;
        m_view.setCamera(m_side, {.cellPx = kCloseUpPx});
    });
    connect(&m_view, &ViewState::selectionChanged, this, [this] { refresh(false); });
    connect(&m_view, &ViewState::activeSpotChanged, this, qOverload<>(&QWidget::update));
    connect(&m_view, &ViewState::framingChanged, this, [this](Side changed) {
        // Hovering in the other pane moves this one's pins, which only a slider's position makes visible.
        if (changed != m_side || !m_projection) return;
        const Arrangement& arrangement = m_view.arrangement(m_side);
        const SizePx viewport = m_projection->viewport();
        const bool moved = m_view.camera(m_side) != m_camera || arrangement.colourAxis() ||
                           Grid(shape(), arrangement, viewport.width / viewport.height) != m_projection->grid() ||
                           !m_cells.source() || m_cells.source()->planes.size() > 1;
        if (moved) refresh(false);
    });
    connect(&m_view, &ViewState::revealRequested, this, [this](Spot spot) {
        if (spot.side != m_side || !m_projection) return;
        m_view.setCamera(m_side, m_projection->revealing(m_projection->grid().cellOf(unflatten(shape(), spot.slot))));
    });
}

void Canvas::refresh(bool contentChanged) {
    const Scene* scene = m_document.scene();
    m_camera = m_view.camera(m_side);
    m_colouring = m_document.settings().colouring;
    if (scene == nullptr || scene->buffers[m_side].layout.slotCount() == 0) {
        m_projection.reset();
        m_labels.clear();
        m_cells.setSource(std::nullopt);
        invalidate();
        return;
    }
    const SizePx viewport{std::max(1.0, width() - kOrigin.x() - kRightMarginPx),
                          std::max(1.0, height() - kOrigin.y() - kColumnRulerPx)};
    const double aspect = viewport.width / viewport.height;
    m_projection.emplace(Grid(shape(), m_view.arrangement(m_side), aspect), m_view.camera(m_side), viewport);
    m_labels = layOutLabels(*m_projection, scene->axes[m_side]);

    std::vector<Grid> planes = planesOf(shape(), m_view.arrangement(m_side), aspect);
    const std::optional<Selection> boxed =
        m_view.selection() && m_view.selection()->box ? m_view.selection() : std::nullopt;
    try {
        if (contentChanged || !m_cells.source() || m_cells.source()->planes != planes || boxed != m_maskedSelection) {
            m_cells.setSource(std::nullopt);
            m_maskedSelection = boxed;
            m_cells.setSource(rasterSourceOf(*scene, m_side, std::move(planes), m_colouring, boxed));
        }
        m_cells.cover(Bins::inView(m_projection->y(), viewport.height, devicePixelRatioF()),
                      Bins::inView(m_projection->x(), viewport.width, devicePixelRatioF()));
    } catch (const Error& error) {
        m_document.reportFailure(error.what());
    }
    invalidate();
}

void Canvas::invalidate() {
    m_image = {};
    update();
    m_redrawn();
}

void Canvas::redraw() {
    const double ratio = devicePixelRatioF();
    m_image = QImage(size() * ratio, QImage::Format_RGB32);
    m_image.setDevicePixelRatio(ratio);
    m_image.fill(theme().card);
    QPainter painter(&m_image);
    if (!m_projection) {
        painter.setPen(theme().muted);
        if (m_document.scene() != nullptr) painter.drawText(rect(), Qt::AlignCenter, "This tensor has no elements.");
        return;
    }

    painter.translate(kOrigin);
    drawCells(painter, *m_projection, m_cells.rasters(), m_document.colourScale(m_side, theme().dark),
              {.pixelRatio = ratio, .dimsUnselected = m_maskedSelection.has_value()});
    drawLabels(painter, m_labels);
}

void Canvas::paintEvent(QPaintEvent* /*event*/) {
    if (!m_image.isNull() && m_image.devicePixelRatio() != devicePixelRatioF()) refresh(false);
    if (m_image.isNull()) redraw();
    QPainter painter(this);
    painter.drawImage(0, 0, m_image);
    if (!m_projection) return;
    painter.setClipRect(areaOf(m_projection->viewport()).translated(kOrigin).adjusted(-6, -3, 6, 3));
    drawFrames(painter);
}

void Canvas::drawFrames(QPainter& painter) const {
    const auto frame = [&](Spot spot, bool strong) {
        const std::optional<Spot> here = spot.side == m_side ? spot : counterpartOf(*m_document.scene(), spot);
        const std::optional<QRectF> area = here ? areaOfSlot(here->slot) : std::nullopt;
        if (area) drawFrame(painter, *area, strong);
    };
    if (m_view.selection()) frame(m_view.selection()->focus, true);
    if (!m_view.hover()) return;

    // A cell of a colour picture stands for three elements.
    const Spot hover = *m_view.hover();
    if (const std::optional<std::size_t> colour = m_view.arrangement(hover.side).colourAxis()) {
        const Shape& hovered = m_document.scene()->buffers[hover.side].layout.deviceShape();
        Index index = unflatten(hovered, hover.slot);
        for (index[*colour] = 0; index[*colour] < 3; ++index[*colour])
            frame({hover.side, flatten(hovered, index)}, false);
    }
    frame(hover, !m_view.selection());
}

std::optional<QRectF> Canvas::areaOfSlot(std::int64_t slot) const {
    if (!m_projection) return std::nullopt;
    const std::optional<QRectF> area = areaInView(*m_projection, shape(), m_view.arrangement(m_side), slot);
    return area ? std::optional(area->translated(kOrigin)) : std::nullopt;
}

std::optional<QRectF> Canvas::areaOfLabel(std::size_t axis, std::int64_t position) const {
    const auto found = std::ranges::find_if(
        m_labels, [&](const AxisLabel& label) { return label.axis == axis && label.position == position; });
    if (found == m_labels.end()) return std::nullopt;
    return found->area.translated(kOrigin);
}

void Canvas::resizeEvent(QResizeEvent* /*event*/) {
    refresh(false);
}

void Canvas::changeEvent(QEvent* event) {
    if (event->type() == QEvent::StyleChange) refresh(false);
    QWidget::changeEvent(event);
}

std::optional<Spot> Canvas::spotOf(std::optional<Cell> cell) const {
    const std::int64_t slot = cell ? m_projection->grid().runAt(*cell).slot : -1;
    return slot < 0 ? std::nullopt : std::optional(Spot{m_side, slot});
}

std::optional<Spot> Canvas::spotAt(QPointF position) const {
    if (!m_projection || !areaOf(m_projection->viewport()).contains(position - kOrigin)) return std::nullopt;
    return spotOf(m_projection->cellAt(inViewport(position)));
}

const AxisLabel* Canvas::labelAt(QPointF position) const {
    const auto found = std::ranges::find_if(m_labels, [&](const AxisLabel& label) {
        return label.area.adjusted(-2, 0, 2, 0).contains(position - kOrigin);
    });
    return found == m_labels.end() ? nullptr : &*found;
}

void Canvas::mousePressEvent(QMouseEvent* event) {
    if (!m_projection) return;
    if (event->button() != Qt::LeftButton || event->modifiers().testFlag(Qt::ShiftModifier)) {
        m_panFrom = event->position();
        m_view.setHover(std::nullopt);
        setCursor(Qt::ClosedHandCursor);
    } else if (const AxisLabel* label = labelAt(event->position())) {
        m_view.selectWholeIndex(m_side, label->axis, label->position);
    } else {
        m_dragStart = spotAt(event->position());
        m_view.setSelection(m_dragStart ? std::optional(Selection{*m_dragStart}) : std::nullopt);
    }
}

void Canvas::mouseMoveEvent(QMouseEvent* event) {
    if (!m_projection) return;
    if (m_panFrom) {
        const QPointF by = event->position() - *std::exchange(m_panFrom, event->position());
        m_view.setCamera(m_side, m_projection->panned(by.x(), by.y()));
    } else if (m_dragStart) {
        dragTo(event->position());
    } else {
        setCursor(labelAt(event->position()) != nullptr ? Qt::PointingHandCursor : Qt::ArrowCursor);
        m_view.setHover(spotAt(event->position()));
    }
}

void Canvas::dragTo(QPointF position) {
    const std::optional<Spot> end = spotOf(m_projection->nearestCell(inViewport(position)));
    if (!end) return;
    const Box box = Box::dragged(shape(), m_view.arrangement(m_side), unflatten(shape(), m_dragStart->slot),
                                 unflatten(shape(), end->slot));
    m_view.setSelection(Selection{*m_dragStart, box.slotCount() > 1 ? std::optional(box) : std::nullopt});
}

void Canvas::mouseReleaseEvent(QMouseEvent* /*event*/) {
    m_dragStart.reset();
    m_panFrom.reset();
    unsetCursor();
}

void Canvas::mouseDoubleClickEvent(QMouseEvent* event) {
    if (const std::optional<Spot> spot = spotAt(event->position())) m_view.jumpTo(*spot);
}

void Canvas::leaveEvent(QEvent* /*event*/) {
    m_view.setHover(std::nullopt);
}

void Canvas::wheelEvent(QWheelEvent* event) {
    if (!m_projection) return;
    const double notches = event->angleDelta().y() / 120.0;
    m_view.setCamera(m_side, m_projection->zoomed(std::pow(1.3, notches), inViewport(event->position())));
    m_view.setHover(spotAt(event->position()));
}

void Canvas::zoom(double factor) {
    if (!m_projection) return;
    std::optional<Spot> spot = m_view.activeSpot();
    if (spot && spot->side != m_side) spot = counterpartOf(*m_document.scene(), *spot);
    const std::optional<QRectF> area = spot ? areaOfSlot(spot->slot) : std::nullopt;
    m_view.setCamera(m_side, m_projection->zoomed(factor, inViewport(area.value_or(rect()).center())));
}

void Canvas::keyPressEvent(QKeyEvent* event) {
    const int down = static_cast<int>(event->key() == Qt::Key_Down) - static_cast<int>(event->key() == Qt::Key_Up);
    const int right = static_cast<int>(event->key() == Qt::Key_Right) - static_cast<int>(event->key() == Qt::Key_Left);
    if (!m_projection || (down == 0 && right == 0)) {
        QWidget::keyPressEvent(event);
        return;
    }
    std::optional<Spot> from = m_view.selection() ? std::optional(m_view.selection()->focus) : std::nullopt;
    if (from && from->side != m_side) from = counterpartOf(*m_document.scene(), *from);
    const Grid& grid = m_projection->grid();
    Cell cell = m_projection->nearestCell({});
    if (from) {
        cell = grid.cellOf(unflatten(shape(), from->slot));
        cell = {std::clamp<std::int64_t>(cell.row + down, 0, grid.rowCount() - 1),
                std::clamp<std::int64_t>(cell.column + right, 0, grid.columnCount() - 1)};
    }
    if (const std::optional<Spot> to = spotOf(cell)) m_view.setSelection(Selection{*to});
}

}  // namespace layoutscope
