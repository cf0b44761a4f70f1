#pragma once

#include "ui/document/document.h"
#include "ui/widgets/basics.h"

class QLineEdit;
class QTableView;

namespace layoutscope {

class PairModel;

/// The pairs of two checkpoints with their verdicts, to filter and sort, and what the audit is to expect. Hidden
/// without an audit.
class PairPanel : public Card {
public:
    explicit PairPanel(Document& document);

private:
    void refilter();
    void showCurrent();

    Document& m_document;
    QLineEdit* m_filter;
    QTableView* m_view;
    PairModel* m_model;
    QLabel* m_noMatch = makeLabel("No pair matches.", Tone::Muted);
    PairOrder m_order = PairOrder::AsInTheReference;
    int m_shownRow = -1;       ///< The pair that was last scrolled to.
    bool m_following = false;  ///< The current row is being moved to the document's pair, not by the user.
};

/// The chart of error by layer, beside what the pairs have in common.
[[nodiscard]] QWidget* makeOverviewPage(Document& document);

}  // namespace layoutscope
