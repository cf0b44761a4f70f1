#include "ui/compare/pair_panel.h"

#include <QBoxLayout>
#include <QFileInfo>
#include <QHeaderView>
#include <QListWidget>
#include <QScopedValueRollback>
#include <QShortcut>
#include <QTableView>

#include "core/session/comparing.h"
#include "ui/charts/charts.h"
#include "ui/compare/verdict_bar.h"
#include "ui/fields/field_box.h"
#include "ui/file_actions.h"
#include "ui/widgets/row_delegate.h"
#include "ui/widgets/text.h"

namespace layoutscope {

/// Some rows of a PairList. It holds no item of its own, so its size costs nothing.
class PairModel : public QAbstractListModel {
public:
    using QAbstractListModel::QAbstractListModel;

    /// A view stays where it is while only the verdicts change.
    void show(std::shared_ptr<const PairList> next, std::vector<int> nextRows) {
        const bool resets = nextRows.size() != rows.size();
        if (resets) beginResetModel();
        list = std::move(next);
        rows = std::move(nextRows);
        if (resets) endResetModel();
    }

    [[nodiscard]] int rowCount(const QModelIndex& /*parent*/) const override { return static_cast<int>(rows.size()); }

    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override {
        const PairRow& row = *list->rows()[rows[index.row()]];
        if (role == Qt::DisplayRole) return qText(list->labelOf(rows[index.row()]));
        if (role == Qt::AccessibleTextRole) return qText(row.title + ", " + row.outcome.word);
        if (role == Qt::ToolTipRole) return plainTooltip(qText(titleOf(row) + "\n" + row.outcome.account));
        if (role == RowDelegate::Detail)
            return qText(row.error + (row.error.empty() ? "" : " · ") + row.outcome.account);
        return role == RowDelegate::Mark ? markOf(row.outcome.severity) : QVariant();
    }

    std::shared_ptr<const PairList> list;
    std::vector<int> rows;
};

namespace {

constexpr auto kInferredChoice = "what the files call for";
constexpr auto kRunsChoice = "two runs, and only noise";
constexpr auto kConventionFileChoice = "a convention file…";

FieldBox* makeConventionBox(Document& document) {
    auto* box = new FieldBox("convention", 10, [&document](const QString& name) {
        if (name == kConventionFileChoice) return askForConvention(document);
        const std::string convention = name == kInferredChoice ? "" : name.toStdString();
        document.apply(expecting(document.settings(), name == kRunsChoice ? std::nullopt : std::optional(convention)));
    });
    box->setAccessibleName("What to expect");
    box->setReadOnly(true);
    const auto offer = [](const QString& /*query*/) {
        std::vector<Choice> choices{{kInferredChoice}};
        for (const auditing::Convention& each : auditing::shippedConventions())
            choices.push_back({qText(each.name), {}, qText(each.summary)});
        choices.push_back({kConventionFileChoice});
        choices.push_back({kRunsChoice, {}, "The files hold layers' outputs, and not weights"});
        return choices;
    };
    box->setChoices(offer, 60, false);
    QObject::connect(&document, &Document::settingsChanged, box, [&document, box] {
        const std::string expected = document.settings().comparison.value_or(ComparisonSettings{}).expected;
        box->display(document.settings().compares(ComparisonKind::Runs) ? kRunsChoice
                     : expected.empty()                                 ? kInferredChoice
                                                                        : QFileInfo(qText(expected)).fileName());
    });
    return box;
}

}  // namespace

PairPanel::PairPanel(Document& document)
    : m_document(document), m_filter(new LineBox), m_view(new QTableView), m_model(new PairModel(this)) {
    m_filter->setObjectName("pairFilter");
    m_filter->setPlaceholderText("Filter");
    m_filter->setToolTip("Part of a name, or of what happened, such as fail");
    static const QStringList kOrders{"in order", "failed first", "by error"};
    FieldBox* order = makeDropDown(
        "pairOrder", "Order", 10, [] { return kOrders; },
        [this](int row) {
            m_order = static_cast<PairOrder>(row);
            dynamic_cast<FieldBox&>(*findChild<QWidget*>("pairOrder")).display(kOrders[row]);
            refilter();
            m_view->scrollToTop();
        });
    order->display(kOrders[0]);
    // Unlike a list view, a table lays out no row that is out of sight.
    m_view->setObjectName("pairs");
    m_view->setProperty("kind", "bare");
    m_view->setModel(m_model);
    m_view->setItemDelegate(new RowDelegate(Qt::ElideMiddle, this));
    m_view->setSelectionMode(QAbstractItemView::SingleSelection);
    m_view->setShowGrid(false);
    m_view->setTabKeyNavigation(false);
    m_view->setMouseTracking(true);
    m_view->horizontalHeader()->hide();
    m_view->horizontalHeader()->setStretchLastSection(true);
    m_view->verticalHeader()->hide();
    m_view->verticalHeader()->setDefaultSectionSize(2 * fontMetrics().height() + 9);

    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(7, 7, 7, 6);
    auto* expect = new QHBoxLayout;
    expect->addWidget(makeLabel(" Expect", Tone::Muted));
    expect->addWidget(makeConventionBox(document), 1);
    grid->addLayout(expect, 0, 0, 1, 2);
    grid->addWidget(m_filter, 1, 0);
    grid->addWidget(order, 1, 1);
    grid->addWidget(m_view, 2, 0, 1, 2);
    grid->addWidget(m_noMatch, 2, 0, 1, 2, Qt::AlignTop | Qt::AlignHCenter);
    m_noMatch->hide();
    setMinimumWidth(250);
    hide();

    connect(m_filter, &QLineEdit::textChanged, this, &PairPanel::refilter);
    const auto enterList = [this] {
        if (m_model->rows.empty()) return;
        if (!m_view->selectionModel()->hasSelection()) m_view->setCurrentIndex(m_model->index(0));
        m_view->setFocus(Qt::TabFocusReason);
    };
    connect(m_filter, &QLineEdit::returnPressed, this, enterList);
    new QShortcut(Qt::Key_Down, m_filter, enterList, Qt::WidgetShortcut);
    connect(&document, &Document::pairsChanged, this, [this] {
        setVisible(m_document.settings().listsPairs());
        m_model->list != m_document.audit().list() ? refilter() : showCurrent();
    });
    connect(m_view->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& rows) {
        if (!m_following && !rows.isEmpty()) m_document.choosePair(m_model->rows[rows.front().top()]);
    });
}

void PairPanel::refilter() {
    const std::shared_ptr<const PairList>& list = m_document.audit().list();
    if (!list) m_shownRow = -1;
    m_model->show(list, list ? list->select(m_filter->text().toStdString(), m_order) : std::vector<int>{});
    m_view->viewport()->update();
    m_noMatch->setVisible(list && m_model->rows.empty());
    showCurrent();
}

void PairPanel::showCurrent() {
    const QScopedValueRollback following(m_following, true);
    const auto place = std::ranges::find(m_model->rows, m_document.pairRow());
    if (place == m_model->rows.end()) return m_view->clearSelection();
    const QModelIndex current = m_model->index(static_cast<int>(place - m_model->rows.begin()));
    if (m_shownRow < 0) {
        m_view->doItemsLayout();
        m_view->scrollTo(current, QAbstractItemView::PositionAtCenter);
    }
    // Verdicts that arrive must not pull the list away from where the user has scrolled.
    m_view->setAutoScroll(std::exchange(m_shownRow, *place) != *place);
    m_view->setCurrentIndex(current);
    m_view->setAutoScroll(true);
}

QWidget* makeOverviewPage(Document& document) {
    auto* findings = new QListWidget;
    findings->setObjectName("findings");
    findings->setProperty("kind", "bare");
    findings->setItemDelegate(new RowDelegate(Qt::ElideNone, findings));
    findings->setResizeMode(QListView::Adjust);
    findings->setWordWrap(true);
    findings->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
    findings->setMouseTracking(true);
    findings->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    const auto shown = std::make_shared<std::shared_ptr<const PairList>>();
    QObject::connect(&document, &Document::pairsChanged, findings, [&document, findings, shown] {
        constexpr int kMostFindings = 200;
        if (std::exchange(*shown, document.audit().list()) == document.audit().list()) return;
        findings->clearSelection();
        findings->clear();
        if (!*shown) return;
        for (const auditing::Finding& finding : (*shown)->findings()) {
            if (findings->count() == kMostFindings) break;
            auto* item = new QListWidgetItem(qText(finding.text), findings);
            item->setData(RowDelegate::Mark, markOf(finding.kind));
        }
    });
    QObject::connect(findings, &QListWidget::itemSelectionChanged, findings, [&document, findings, shown] {
        if (!*shown || findings->selectedItems().isEmpty() || (*shown)->findings().empty()) return;
        const std::vector<std::size_t>& pairs = (*shown)->findings()[findings->currentRow()].pairs;
        if (!pairs.empty()) document.choosePair(static_cast<int>(pairs.front()));
    });
    return makeRowOfCharts({makeErrorByLayerChart(document), findings});
}

}  // namespace layoutscope
