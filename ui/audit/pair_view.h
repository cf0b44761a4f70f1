#pragma once

#include <array>

#include "ui/audit/audit_model.h"
#include "ui/widgets/basics.h"

class QBoxLayout;

namespace layoutscope {

class PlotView;

/// One row of an audit: both tensors side by side, where values are wrong, and row against row.
class PairView : public Card {
public:
    /// `buttons` go at the bottom.
    explicit PairView(QBoxLayout* buttons);

    /// Shows nothing for a row below 0.
    void showRow(const AuditModel& model, int row);

private:
    ElidedLabel* m_referenceName = new ElidedLabel;
    ElidedLabel* m_otherName = new ElidedLabel;
    QLabel* m_summary = makeLabel();
    QLabel* m_facts = makeLabel({}, Tone::Muted);
    std::array<QLabel*, 3> m_pictures{};
    std::array<QLabel*, 3> m_captions{};
    QLabel* m_legend = makeLabel({}, Tone::Muted);
    PlotView* m_rows;
};

}  // namespace layoutscope
