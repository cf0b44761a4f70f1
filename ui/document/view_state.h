#pragma once

#include <QObject>
#include <memory>
#include <optional>

#include "core/view/mapping.h"
#include "ui/document/latest_job.h"

namespace layoutscope {

/// How the panes look at the document's scene, and what the user points at in them.
class ViewState : public QObject {
    Q_OBJECT

public:
    /// Moves to a new scene. What still makes sense there is kept, if it shows the `sameTensor`; or, with a
    /// `saved` framing, what of that suits it.
    void adopt(std::shared_ptr<const Scene> scene, bool sameTensor, const Framing* saved = nullptr);
    /// Three channels are shown as one colour picture only while colours stand for values.
    void setShowsValues(bool showsValues);

    [[nodiscard]] const Framing& framing() const { return m_framing; }
    [[nodiscard]] const Arrangement& arrangement(Side side) const { return m_framing.arrangements[side]; }
    void setArrangement(Side side, const Arrangement& arrangement);
    void resetArrangement(Side side);

    [[nodiscard]] const Camera& camera(Side side) const { return m_framing.cameras[side]; }
    void setCamera(Side side, const Camera& camera);

    [[nodiscard]] const std::optional<Spot>& hover() const { return m_hover; }
    /// Brings the counterpart into view.
    void setHover(const std::optional<Spot>& spot);

    [[nodiscard]] const std::optional<Selection>& selection() const { return m_framing.selection; }
    /// The logical index of its focus.
    [[nodiscard]] std::optional<Index> selectedElement() const;
    /// Brings the focus and its counterpart into view.
    void setSelection(const std::optional<Selection>& selection);
    /// Selects a spot, and zooms in on it where cells are too small to tell apart.
    void jumpTo(Spot spot);
    /// Selects by row-major position in the logical shape.
    void selectElement(std::int64_t position);
    /// Selects everything at one position of one axis.
    void selectWholeIndex(Side side, std::size_t axis, std::int64_t position);

    /// Where the selected box lies in memory. Empty without one, and while it is being traced.
    [[nodiscard]] const std::optional<MemoryTrace>& trace() const { return m_trace; }

    /// What is hovered, or else the selection's focus.
    [[nodiscard]] std::optional<Spot> activeSpot() const;

Q_SIGNALS:
    /// An arrangement or a camera changed.
    void framingChanged(layoutscope::Side side);
    void selectionChanged();
    void activeSpotChanged();
    /// The sliders are at this spot; its pane should pan to it and, for a `closeUp`, zoom in if cells are tiny.
    void revealRequested(layoutscope::Spot spot, bool closeUp);
    void traceChanged();

private:
    /// Aligned sides go together.
    void frame(Side side, const Arrangement& arrangement, const Camera& camera);
    void retrace();
    void reveal(const std::optional<Spot>& spot, bool closeUp = false);

    std::shared_ptr<const Scene> m_scene;
    Framing m_framing;
    bool m_showsValues = true;
    std::optional<Spot> m_hover;
    std::optional<MemoryTrace> m_trace;
    LatestJob m_tracing;
};

}  // namespace layoutscope
