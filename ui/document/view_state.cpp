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

/// The selection itself if its side is as it was, else its focus's element.
std::optional<Selection> carried(const Selection& selection, const Scene& last, const Scene& next) {
    const Spot focus = selection.focus;
    if (hasSameAxes(last, next, focus.side)) return selection;
    const ShownBuffer& before = last.buffers[focus.side];
    const ShownBuffer& after = next.buffers[focus.side];
    const std::optional<Index> element = before.indexAt(focus.slot);
    if (!element || before.shape() != after.shape()) return std::nullopt;
    // The other side always has an element that no register holds.
    return Selection{
        spotOn(next, focus.side, *element).value_or(spotOfElement(next, flatten(after.shape(), *element)))};
}

}  // namespace

void ViewState::adopt(std::shared_ptr<const Scene> scene, bool sameTensor, const Framing* saved) {
    const std::shared_ptr<const Scene> last = std::exchange(m_scene, std::move(scene));
    const Framing wanted = saved != nullptr ? *saved : m_framing;
    const auto shapeOf = [&](Side side) -> const Shape& { return m_scene->buffers[side].layout.deviceShape(); };
    for (const Side side : kSides) {
        const Arrangement& arrangement = wanted.arrangements[side];
        const bool keeps = (saved != nullptr || (sameTensor && hasSameAxes(*last, *m_scene, side))) &&
                           suits(arrangement, shapeOf(side)) && (m_showsValues || !arrangement.colourAxis());
        m_framing.arrangements[side] = keeps ? arrangement : defaultArrangement(*m_scene, side, m_showsValues);
        m_framing.cameras[side] = keeps ? wanted.cameras[side] : Camera{};
    }
    if (m_scene->isAligned) {
        m_framing.arrangements.result = m_framing.arrangements.source;
        m_framing.cameras.result = m_framing.cameras.source;
    }
    m_framing.selection.reset();
    if (wanted.selection && saved != nullptr) {
        if (suits(*wanted.selection, shapeOf(wanted.selection->focus.side))) m_framing.selection = wanted.selection;
    } else if (wanted.selection && sameTensor) {
        m_framing.selection = carried(*wanted.selection, *last, *m_scene);
    }
    m_hover.reset();
    retrace();
}

void ViewState::setShowsValues(bool showsValues) {
    if (std::exchange(m_showsValues, showsValues) == showsValues || !m_scene) return;
    for (const Side side : kSides) {
        Arrangement next = arrangement(side);
        if (next.roles == defaultArrangement(*m_scene, side, !showsValues).roles)
            next.roles = defaultArrangement(*m_scene, side, showsValues).roles;
        if (!showsValues) std::ranges::replace(next.roles, AxisRole::Colour, AxisRole::Tiles);
        setArrangement(side, next);
    }
}

void ViewState::retrace() {
    constexpr std::int64_t kMostTraced = std::int64_t{1} << 18;
    constexpr std::int64_t kSamples = 2000;
    m_trace.reset();
    m_tracing.cancel();
    if (!selection() || !selection()->box) return;
    m_tracing.start(
        [this, scene = m_scene, side = selection()->focus.side, box = *selection()->box](const PassControl& control) {
            const std::int64_t limit = box.slotCount() <= kMostTraced ? kMostTraced : kSamples;
            return [this, trace = traceBox(*scene, side, box, limit, control.stop)] {
                m_trace = trace;
                Q_EMIT traceChanged();
            };
        },
        [](const std::string& /*message*/) {});  // Tracing reads no data, so nothing but memory can fail it.
}

void ViewState::setArrangement(Side side, const Arrangement& arrangement) {
    if (arrangement == m_framing.arrangements[side]) return;
    frame(side, arrangement, arrangement.roles == m_framing.arrangements[side].roles ? camera(side) : Camera{});
}

void ViewState::frame(Side side, const Arrangement& arrangement, const Camera& camera) {
    m_framing.arrangements[side] = arrangement;
    m_framing.cameras[side] = camera;
    if (m_scene->isAligned) {
        m_framing.arrangements[opposite(side)] = arrangement;
        m_framing.cameras[opposite(side)] = camera;
        Q_EMIT framingChanged(opposite(side));
    }
    Q_EMIT framingChanged(side);
}

void ViewState::resetArrangement(Side side) {
    setArrangement(side, defaultArrangement(*m_scene, side, m_showsValues));
}

void ViewState::setCamera(Side side, const Camera& camera) {
    if (camera != m_framing.cameras[side]) frame(side, arrangement(side), camera);
}

void ViewState::setHover(const std::optional<Spot>& spot) {
    if (std::exchange(m_hover, spot) == spot) return;
    if (spot) reveal(counterpartOf(*m_scene, *spot));
    Q_EMIT activeSpotChanged();
}

void ViewState::setSelection(const std::optional<Selection>& selection) {
    if (std::exchange(m_framing.selection, selection) == selection) return;
    m_hover.reset();
    retrace();
    Q_EMIT selectionChanged();
    Q_EMIT traceChanged();
    if (selection) {
        if (!selection->box) reveal(selection->focus);
        reveal(counterpartOf(*m_scene, selection->focus));
    }
    Q_EMIT activeSpotChanged();
}

std::optional<Index> ViewState::selectedElement() const {
    if (!selection()) return std::nullopt;
    return m_scene->buffers[selection()->focus.side].indexAt(selection()->focus.slot);
}

void ViewState::selectElement(std::int64_t position) {
    setSelection(Selection{spotOfElement(*m_scene, position)});
}

void ViewState::jumpTo(Spot spot) {
    setSelection(Selection{spot});
    reveal(spot, true);
    reveal(counterpartOf(*m_scene, spot), true);
}

void ViewState::selectWholeIndex(Side side, std::size_t axis, std::int64_t position) {
    const Shape& shape = m_scene->buffers[side].layout.deviceShape();
    const Arrangement& arrangement = m_framing.arrangements[side];
    Index focus(shape.size(), 0);
    for (std::size_t other = 0; other < shape.size(); ++other) {
        if (arrangement.roles[other] == AxisRole::Slider) focus[other] = arrangement.pinned[other];
    }
    focus[axis] = position;
    setSelection(Selection{{side, flatten(shape, focus)}, Box::wholeIndex(shape, axis, position)});
}

std::optional<Spot> ViewState::activeSpot() const {
    if (m_hover || !m_framing.selection) return m_hover;
    return m_framing.selection->focus;
}

void ViewState::reveal(const std::optional<Spot>& spot, bool closeUp) {
    if (!spot) return;
    Arrangement arrangement = m_framing.arrangements[spot->side];
    arrangement.pinned = unflatten(m_scene->buffers[spot->side].layout.deviceShape(), spot->slot);
    setArrangement(spot->side, arrangement);
    Q_EMIT revealRequested(*spot, closeUp);
}

}  // namespace layoutscope
