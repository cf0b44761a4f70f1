#pragma once

#include <functional>
#include <memory>

#include "core/view/tensor_pair.h"
#include "ui/panes/cell_view.h"

namespace layoutscope {

/// What the panes of one pair have in common.
struct PairState {
    std::shared_ptr<const TensorPair> pair;  ///< Null while there is nothing to show.
    Camera camera;
    std::optional<std::int64_t> hover;  ///< These two are row-major positions.
    std::optional<std::int64_t> selection;
    bool magnifiesError = false;
};

/// Shows one part of a pair, whose slots are row-major positions. The mouse changes the shared state, and `changed` is
/// then called.
class PairPane : public CellView {
public:
    PairPane(PairState& state, PairPart part, std::function<void()> changed, LatestJob::Failure failed);

    [[nodiscard]] PairPart part() const { return m_part; }
    void setPart(PairPart part);
    /// Follows the state.
    void refresh();

protected:
    [[nodiscard]] RasterSource sourceOf(std::vector<Grid> planes) const override;
    [[nodiscard]] ColourScale colourScale() const override;
    [[nodiscard]] std::vector<Frame> frames() const override;
    void moveCamera(const Camera& camera) override;

    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    PairState& m_state;
    PairPart m_part;
    std::function<void()> m_changed;
    PairState m_drawn;  ///< The state as of the last refresh().
    std::optional<QPointF> m_pressedAt;
    std::optional<QPointF> m_panFrom;
};

}  // namespace layoutscope
