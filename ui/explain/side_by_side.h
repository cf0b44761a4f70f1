#pragma once

#include <array>

#include "ui/explain/pair_pane.h"
#include "ui/widgets/basics.h"

namespace layoutscope {

/// A reference, another tensor and their difference, with one zoom and one colour scale. It needs no document. Its
/// keys (F flips, W goes to the next worst element, +, − and 0 zoom) work in the whole of its window.
class SideBySide : public Card {
public:
    /// `titles` go by PairPart.
    explicit SideBySide(std::array<QString, 3> titles = {"Reference", "Other", "Error"});

    /// From makeTensorPair(), which belongs in a background job; null clears. The view stays if the shape does.
    void setPair(std::shared_ptr<const TensorPair> pair);
    /// Selects an element by its row-major position, and brings it into view. @pre There is a pair.
    void goTo(std::int64_t position);
    /// Ticks the box that gives the error a colour scale of its own.
    void magnifyError();

    [[nodiscard]] const PairState& state() const { return m_state; }
    /// By place: 0 is the leftmost.
    [[nodiscard]] PairPane& pane(std::size_t place) const { return *m_panes[place]; }

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    [[nodiscard]] QLayout* makeControls();
    void flip();
    void goToWorst(int step);
    void zoom(double factor);
    void follow();
    [[nodiscard]] QString readoutText() const;

    std::array<QString, 3> m_titles;
    PairState m_state;
    std::array<PairPane*, 3> m_panes{};
    std::array<QLabel*, 3> m_headings{};
    std::array<QWidget*, 3> m_scales{};
    ElidedLabel* m_readout;
    layoutscope::Shape m_shape{0};  ///< Of the last pair, which the camera and the selection belong to.
    int m_worstRank = -1;
};

}  // namespace layoutscope
