#include "ui/explain/pair_pane.h"

#include <QApplication>
#include <QMouseEvent>
#include <utility>

#include "ui/theme.h"

namespace layoutscope {

PairPane::PairPane(PairState& state, PairPart part, std::function<void()> changed, LatestJob::Failure failed)
    : CellView(std::move(failed)), m_state(state), m_part(part), m_changed(std::move(changed)) {
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
}

void PairPane::setPart(PairPart part) {
    m_part = part;
    forgetCells();
    refresh();
}

void PairPane::refresh() {
    const PairState last = std::exchange(m_drawn, m_state);
    if (!m_drawn.pair) return showNothing();
    if (last.pair != m_drawn.pair) forgetCells();
    showCells(m_drawn.pair->axes, defaultArrangement(m_drawn.pair->axes, false), m_drawn.camera);
    if (last.magnifiesError != m_drawn.magnifiesError) recolour();
}

RasterSource PairPane::sourceOf(std::vector<Grid> planes) const {
    return {(*m_drawn.pair)[m_part], std::move(planes)};
}

ColourScale PairPane::colourScale() const {
    return m_drawn.pair->scaleOf(m_part, m_drawn.magnifiesError, theme().dark);
}

std::vector<CellView::Frame> PairPane::frames() const {
    std::vector<Frame> framed;
    if (m_drawn.selection) framed.push_back({*m_drawn.selection, true});
    if (m_drawn.hover) framed.push_back({*m_drawn.hover, false});
    return framed;
}

void PairPane::moveCamera(const Camera& camera) {
    m_state.camera = camera;
    m_changed();
}

void PairPane::mousePressEvent(QMouseEvent* event) {
    m_pressedAt = m_panFrom = event->position();
}

void PairPane::mouseMoveEvent(QMouseEvent* event) {
    if (!projection()) return;
    if (m_pressedAt && (event->position() - *m_pressedAt).manhattanLength() >= QApplication::startDragDistance())
        m_pressedAt.reset();
    if (m_panFrom && !m_pressedAt) return panBy(event->position() - *std::exchange(m_panFrom, event->position()));
    m_state.hover = slotAt(event->position());
    m_changed();
}

void PairPane::mouseReleaseEvent(QMouseEvent* event) {
    if (m_pressedAt && event->button() == Qt::LeftButton) m_state.selection = slotAt(*m_pressedAt);
    m_pressedAt = m_panFrom = std::nullopt;
    m_changed();
}

void PairPane::leaveEvent(QEvent* /*event*/) {
    m_state.hover.reset();
    m_changed();
}

}  // namespace layoutscope
