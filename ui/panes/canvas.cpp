#include "ui/panes/canvas.h"

#include <QKeyEvent>
#include <algorithm>
#include <utility>

#include "core/view/thread_view.h"
#include "ui/theme.h"
#include "ui/widgets/text.h"

namespace layoutscope {

Canvas::Canvas(Document& document, Side side, bool showsError, std::function<void()> redrawn)
    : CellView([&document](const std::string& message) { document.reportSceneFailure(message); }),
      m_document(document),
      m_view(document.view()),
      m_side(side),
      m_showsError(showsError),
      m_redrawn(std::move(redrawn)) {
    setObjectName(showsError ? "errorCanvas" : side == Side::Source ? "sourceCanvas" : "resultCanvas");
    setFocusPolicy(Qt::StrongFocus);
    connect(&document, &Document::sceneChanged, this, [this] {
        m_dragStart.reset();
        forgetCells();
        refresh();
    });
    connect(&document, &Document::analysisChanged, this, [this] {
        refresh();
        recolour();
    });
    connect(&m_view, &ViewState::selectionChanged, this, &Canvas::refresh);
    connect(&m_view, &ViewState::activeSpotChanged, this, &Canvas::moveFrames);
    connect(&m_view, &ViewState::framingChanged, this, [this](Side changed) {
        if (changed == m_side) refresh();
    });
    connect(&m_view, &ViewState::revealRequested, this, [this](Spot spot, bool closeUp) {
        if (spot.side == m_side && projection()) moveCamera(cameraRevealing(spot.slot, closeUp));
    });
}

Colouring Canvas::colouring() const {
    return m_showsError ? errorColouring(m_document.settings().colouring) : m_document.settings().colouring;
}

void Canvas::refresh() {
    const Scene* scene = m_document.scene();
    if (scene == nullptr) return;
    if (m_showsError && !(scene->compared && scene->isLinked())) return showNothing("Nothing was measured.");
    if (scene->buffers[m_side].layout.slotCount() == 0) {
        const std::string absence = scene->compared ? scene->compared->sides[m_side].absence : "";
        return showNothing(absence.empty() ? "This tensor has no elements." : qText(absence));
    }
    const std::optional<Selection> boxed =
        m_view.selection() && m_view.selection()->box ? m_view.selection() : std::nullopt;
    if (!colouring().coloursSameNumbers(m_colouring) || boxed != m_boxed) forgetCells();
    m_colouring = colouring();
    m_boxed = boxed;
    showCells(scene->axes[m_side], m_view.arrangement(m_side), m_view.camera(m_side));
}

RasterSource Canvas::sourceOf(std::vector<Grid> planes) const {
    return rasterSourceOf(*m_document.scene(), m_side, std::move(planes), m_colouring, m_boxed);
}

ColourScale Canvas::colourScale() const {
    return m_document.colourScale(m_side, colouring(), theme().dark);
}

void Canvas::drawOverCells(QPainter& painter) const {
    const Scene& scene = *m_document.scene();
    if (m_side == scene.host) drawPath(painter, *projection(), shape(), m_view.arrangement(m_side), scene.path);
}

std::optional<std::int64_t> Canvas::ownSlot(const std::optional<Spot>& spot) const {
    const std::optional<Spot> own = !spot || spot->side == m_side ? spot : counterpartOf(*m_document.scene(), *spot);
    return own ? std::optional(own->slot) : std::nullopt;
}

std::vector<CellView::Frame> Canvas::frames() const {
    std::vector<Frame> framed;
    const auto add = [&](Spot spot, bool strong) {
        if (const std::optional<std::int64_t> slot = ownSlot(spot)) framed.push_back({*slot, strong});
    };
    // A few wrong elements would be lost among cells too small to tell apart, even a whole quantised block.
    constexpr std::int64_t kMostFramedErrors = 128;
    const Scene& scene = *m_document.scene();
    const std::int64_t wrong =
        m_showsError && scene.compared && scene.isLinked() ? scene.compared->measurement->mismatched : 0;
    for (std::int64_t rank = 0; rank < wrong && wrong <= kMostFramedErrors; ++rank)
        add({m_side, scene.buffers[m_side].slotOf(scene.compared->measurement->worst[rank].index)}, false);
    if (const std::optional<Spot> active = m_view.activeSpot(); active && (m_view.hover() || !m_boxed)) {
        for (const std::int64_t slot : companionsOf(scene, *active, m_side)) framed.push_back({slot, false});
    }
    if (m_view.selection()) add(m_view.selection()->focus, true);
    if (!m_view.hover()) return framed;

    // A cell of a colour picture stands for all its channels.
    const Spot hover = *m_view.hover();
    if (const std::optional<std::size_t> colour = m_view.arrangement(hover.side).colourAxis()) {
        const Shape& hovered = m_document.scene()->buffers[hover.side].layout.deviceShape();
        Index index = unflatten(hovered, hover.slot);
        for (index[*colour] = 0; index[*colour] < hovered[*colour]; ++index[*colour])
            add({hover.side, flatten(hovered, index)}, false);
    }
    add(hover, !m_view.selection());
    return framed;
}

std::optional<Spot> Canvas::spotAt(QPointF point) const {
    const std::optional<std::int64_t> slot = slotAt(point);
    return slot ? std::optional(Spot{m_side, *slot}) : std::nullopt;
}

void Canvas::mousePressEvent(QMouseEvent* event) {
    if (!projection()) return;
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
    if (!projection()) return;
    if (m_panFrom) {
        panBy(event->position() - *std::exchange(m_panFrom, event->position()));
    } else if (m_dragStart) {
        dragTo(event->position());
    } else {
        setCursor(labelAt(event->position()) != nullptr ? Qt::PointingHandCursor : Qt::ArrowCursor);
        m_view.setHover(spotAt(event->position()));
    }
}

void Canvas::dragTo(QPointF point) {
    const std::optional<std::int64_t> end = slotOf(nearestCell(point));
    if (!end) return;
    const Box box = Box::dragged(shape(), m_view.arrangement(m_side), unflatten(shape(), m_dragStart->slot),
                                 unflatten(shape(), *end));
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
    CellView::wheelEvent(event);
    m_view.setHover(spotAt(event->position()));
}

void Canvas::zoom(double factor) {
    if (projection()) moveCamera(cameraZoomed(factor, ownSlot(m_view.activeSpot())));
}

void Canvas::keyPressEvent(QKeyEvent* event) {
    const int down = static_cast<int>(event->key() == Qt::Key_Down) - static_cast<int>(event->key() == Qt::Key_Up);
    const int right = static_cast<int>(event->key() == Qt::Key_Right) - static_cast<int>(event->key() == Qt::Key_Left);
    if (!projection() || (down == 0 && right == 0)) {
        QWidget::keyPressEvent(event);
        return;
    }
    const Grid& grid = projection()->grid();
    Cell cell = projection()->nearestCell({});
    if (const auto from = m_view.selection() ? ownSlot(m_view.selection()->focus) : std::nullopt) {
        cell = grid.cellOf(unflatten(shape(), *from));
        cell = {std::clamp<std::int64_t>(cell.row + down, 0, grid.rowCount() - 1),
                std::clamp<std::int64_t>(cell.column + right, 0, grid.columnCount() - 1)};
    }
    if (const std::optional<std::int64_t> to = slotOf(cell)) m_view.setSelection(Selection{{m_side, *to}});
}

}  // namespace layoutscope
