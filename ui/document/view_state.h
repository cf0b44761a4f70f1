#pragma once

#include <QObject>
#include <memory>
#include <optional>

#include "core/view/probe.h"
#include "core/view/projection.h"
#include "core/view/selection.h"

namespace layoutscope {

struct Selection {
    Spot focus;              ///< The slot that the inspector describes and the link starts from.
    std::optional<Box> box;  ///< On the focus's side, when more than one slot is selected.

    friend bool operator==(const Selection&, const Selection&) = default;
};

/// How the two panes look at the document's scene, and what the user points at in them.
class ViewState : public QObject {
    Q_OBJECT

public:
    /// Moves to a new scene. What still makes sense there is kept, if it shows the `sameTensor`.
    void adopt(std::shared_ptr<const Scene> scene, bool sameTensor);

    [[nodiscard]] const Arrangement& arrangement(Side side) const { return m_arrangements[side]; }
    void setArrangement(Side side, const Arrangement& arrangement);
    void resetArrangement(Side side);

    [[nodiscard]] const Camera& camera(Side side) const { return m_cameras[side]; }
    void setCamera(Side side, const Camera& camera);

    [[nodiscard]] const std::optional<Spot>& hover() const { return m_hover; }
    /// Brings the counterpart into view.
    void setHover(const std::optional<Spot>& spot);

    [[nodiscard]] const std::optional<Selection>& selection() const { return m_selection; }
    /// Brings the focus and its counterpart into view.
    void setSelection(const std::optional<Selection>& selection);
    /// Selects by row-major position in the logical shape.
    void selectElement(std::int64_t position);
    /// Selects everything at one position of one axis.
    void selectWholeIndex(Side side, std::size_t axis, std::int64_t position);

    /// What is hovered, or else the selection's focus.
    [[nodiscard]] std::optional<Spot> activeSpot() const;

Q_SIGNALS:
    /// An arrangement or a camera changed.
    void framingChanged(layoutscope::Side side);
    void selectionChanged();
    void activeSpotChanged();
    /// The sliders are at this spot; its pane should pan to it.
    void revealRequested(layoutscope::Spot spot);

private:
    void reveal(const std::optional<Spot>& spot);
    [[nodiscard]] std::optional<Selection> selectionIn(const Scene& next) const;

    std::shared_ptr<const Scene> m_scene;
    BothSides<Arrangement> m_arrangements;
    BothSides<Camera> m_cameras;
    std::optional<Spot> m_hover;
    std::optional<Selection> m_selection;
};

}  // namespace layoutscope
