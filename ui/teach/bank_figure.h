#pragma once

#include "core/threads/bank_rule.h"
#include "ui/document/document.h"
#include "ui/teach/diagram.h"

namespace layoutscope::teach {

/// One access of one warp: the lanes of each phase, stacked on the banks that they wait at. It is the access that loads
/// the element in hand, or else the worst. A click on a lane selects the element at its address.
class BankFigure : public Diagram {
public:
    explicit BankFigure(Document& document);

    /// Where a lane was last drawn; empty if it was not.
    [[nodiscard]] QRectF areaOfLane(int lane) const { return m_areas[lane]; }

    void draw(QPainter& painter, QSizeF size) override;

protected:
    void mousePressEvent(QMouseEvent* event) override;

private:
    void follow();
    void drawPhase(QPainter& painter, const PhaseBanks& phase, QRectF area);

    Document& m_document;
    std::shared_ptr<const TileAccess> m_tile;
    const WarpAccess* m_access = nullptr;  ///< One of m_tile's.
    int m_lane = -1;                       ///< It loads the element in hand.
    std::array<QRectF, kWarpLanes> m_areas;
};

}  // namespace layoutscope::teach
