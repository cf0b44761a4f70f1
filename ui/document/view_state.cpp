#include "ui/document/view_state.h"

#include <algorithm>
#include <utility>

namespace layoutscope {
namespace {

bool hasSameAxes(const Scene& a, const Scene& b, Side side) {
    const Layout& first = a.buffers[side].layout;
    const Layout& second = b.buffers[side].layout;
    return first.text() == second.text() && first.deviceShape() == second.deviceShape();
}

Arrangement defaultFor(const Scene& scene, Side side) {
    return defaultArrangement(scene.axes[side], side == scene.host);
}

}  // namespace

void ViewState::adopt(std::shared_ptr<const Scene> scene, bool sameTensor) {
    for (const Side side : kSides) {
        if (sameTensor && hasSameAxes(*m_scene, *scene, side)) continue;
        m_arrangements[side] = defaultFor(*scene, side);
        m_cameras[side] = {};
    }
    m_selection = sameTensor ? selectionIn(*scene) : std::nullopt;
    m_hover.reset();
    m_scene = std::move(scene);
}

std::optional<Selection> ViewState::selectionIn(const Scene& next) const {
    if (!m_selection) return std::nullopt;
    const Spot focus = m_selection->focus;
    if (hasSameAxes(*m_scene, next, focus.side)) return m_selection;
    const Layout& before = m_scene->buffers[focus.side].layout;
    const Layout& after = next.buffers[focus.side].layout;
    const std::optional<Index> element = before.indexAt(focus.slot);
    if (!element || before.shape() != after.shape()) return std::nullopt;
    return Selection{{focus.side, after.slotOf(*element)}};
}

void ViewState::setArrangement(Side side, const Arrangement& arrangement) {
    if (arrangement == m_arrangements[side]) return;
    if (arrangement.roles != m_arrangements[side].roles) m_cameras[side] = {};
    m_arrangements[side] = arrangement;
    Q_EMIT framingChanged(side);
}

void ViewState::resetArrangement(Side side) {
    setArrangement(side, defaultFor(*m_scene, side));
}

void ViewState::setCamera(Side side, const Camera& camera) {
    if (std::exchange(m_cameras[side], camera) != camera) Q_EMIT framingChanged(side);
}

void ViewState::setHover(const std::optional<Spot>& spot) {
    if (std::exchange(m_hover, spot) == spot) return;
    if (spot) reveal(counterpartOf(*m_scene, *spot));
    Q_EMIT activeSpotChanged();
}

void ViewState::setSelection(const std::optional<Selection>& selection) {
    if (std::exchange(m_selection, selection) == selection) return;
    m_hover.reset();
    Q_EMIT selectionChanged();
    if (selection) {
        if (!selection->box) reveal(selection->focus);
        reveal(counterpartOf(*m_scene, selection->focus));
    }
    Q_EMIT activeSpotChanged();
}

void ViewState::selectElement(std::int64_t position) {
    const Layout& layout = m_scene->buffers.source.layout;
    setSelection(Selection{{Side::Source, layout.slotOf(unflatten(layout.shape(), position))}});
}

void ViewState::selectWholeIndex(Side side, std::size_t axis, std::int64_t position) {
    const Shape& shape = m_scene->buffers[side].layout.deviceShape();
    const Arrangement& arrangement = m_arrangements[side];
    Index focus(shape.size(), 0);
    for (std::size_t other = 0; other < shape.size(); ++other) {
        if (arrangement.roles[other] == AxisRole::Slider) focus[other] = arrangement.pinned[other];
    }
    focus[axis] = position;
    setSelection(Selection{{side, flatten(shape, focus)}, Box::wholeIndex(shape, axis, position)});
}

std::optional<Spot> ViewState::activeSpot() const {
    if (m_hover || !m_selection) return m_hover;
    return m_selection->focus;
}

void ViewState::reveal(const std::optional<Spot>& spot) {
    if (!spot) return;
    Arrangement arrangement = m_arrangements[spot->side];
    arrangement.pinned = unflatten(m_scene->buffers[spot->side].layout.deviceShape(), spot->slot);
    setArrangement(spot->side, arrangement);
    Q_EMIT revealRequested(*spot);
}

}  // namespace layoutscope
