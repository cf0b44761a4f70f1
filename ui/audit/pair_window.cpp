#include "ui/audit/pair_window.h"

#include <QBoxLayout>

#include "core/report/audit_words.h"
#include "ui/explain/side_by_side.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

using namespace auditing;

class PairWindow : public QWidget {
public:
    PairWindow(QWidget& parent, const Audit& audit, const AuditedPair& pair, const Layout& layout)
        : QWidget(&parent, Qt::Window) {
        setObjectName("pairWindow");
        setAttribute(Qt::WA_DeleteOnClose);
        setWindowTitle(windowTitleOf({qText(pair.reference.title() + " → " + pair.other.title())}));
        addAction("Close", QKeySequence::Close, this, &QWidget::close);
        resize(parent.size() - QSize(80, 120));
        auto* problem = new Notice(Notice::Kind::Problem, "pairProblem");
        auto* view = new SideBySide({"Reference",
                                     !pair.result->inExpectedOrder && !pair.expectation.layouts.empty()
                                         ? "Other, read as expected"
                                         : "Other, in the reference's order",
                                     "Error"});
        auto* column = new QVBoxLayout(this);
        column->addWidget(makeHeading(qText(summaryOf(pair))));
        column->addWidget(problem);
        column->addWidget(view, 1);
        // The pair points into the listings, so the work holds on to them.
        const auto work = [view, listings = std::pair(audit.reference, audit.other), pieces = Pair(pair),
                           layout](const PassControl& control) {
            const auto tensors = std::make_shared<const TensorPair>(makeTensorPair(
                pieces.reference.values().whole(), pieces.other.values().takenAs(layout).whole(), control));
            return [view, tensors] { view->setPair(tensors); };
        };
        m_job.start(work, [problem](const std::string& message) { problem->say(qText(message)); });
    }

private:
    LatestJob m_job;
};

}  // namespace

void showPairWindow(QWidget& parent, const Audit& audit, const AuditedPair& pair, const Layout& layout) {
    (new PairWindow(parent, audit, pair, layout))->show();
}

}  // namespace layoutscope
