#include "ui/audit/audit_window.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QEvent>
#include <QFileDialog>
#include <QHeaderView>
#include <QInputDialog>
#include <QLineEdit>
#include <QListWidget>
#include <QProgressBar>
#include <QPushButton>
#include <QSplitter>
#include <QTableView>

#include "core/io/output_file.h"
#include "core/report/audit_page.h"
#include "ui/audit/pair_view.h"
#include "ui/audit/pair_window.h"
#include "ui/audit/plot_view.h"
#include "ui/file_actions.h"
#include "ui/theme.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

using namespace auditing;

QWidget* titled(const QString& heading, QWidget* content) {
    auto* card = new Card;
    auto* column = new QVBoxLayout(card);
    column->addWidget(makeHeading(heading));
    column->addWidget(content, 1);
    return card;
}

}  // namespace

AuditWindow::AuditWindow(std::filesystem::path reference, std::filesystem::path other, const std::string& expected)
    : m_referencePath(std::move(reference)), m_otherPath(std::move(other)), m_expected(expected) {
    setWindowTitle(
        windowTitleOf({qText(m_referencePath.filename().string() + " → " + m_otherPath.filename().string())}));
    m_pairButton = makeButton("pairWith", "Pair With…", [this] { pairByHand(); });
    m_openButton = makeButton("openSideBySide", "Open Side by Side", [this] { openSideBySide(); });
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(m_openButton);
    buttons->addWidget(m_pairButton);
    buttons->addStretch();
    m_pairView = new PairView(buttons);
    m_problem = new Notice(Notice::Kind::Problem, "auditProblem");
    setUpTable();

    auto* body = new QVBoxLayout;
    body->setContentsMargins(kCardGapPx, kCardGapPx, kCardGapPx, kCardGapPx);
    body->setSpacing(kCardGapPx);
    body->addWidget(m_problem);
    body->addWidget(m_written = new WriteNotice);
    QSplitter* lists = makeSplitter(Qt::Vertical, "auditRows", {makeOverview(), m_table}, {230, 0});
    body->addWidget(makeSplitter(Qt::Horizontal, "auditColumns", {lists, m_pairView}, {0, 430}), 1);
    setCentralWidget(new QWidget);
    auto* column = new QVBoxLayout(centralWidget());
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(makeBar());
    column->addLayout(body, 1);
    addAction("Close", QKeySequence::Close, this, &QWidget::close);
    resize(1440, 860);
    m_table->setFocus();
    start();
}

QWidget* AuditWindow::makeBar() {
    m_verdict = makeLabel();
    m_verdict->setObjectName("auditVerdict");
    m_verdict->setFont(textFont(1.15, QFont::Bold));
    m_verdict->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    m_progress = new QProgressBar;
    m_progress->setTextVisible(false);
    m_progress->setFixedWidth(120);
    m_conventions = new QComboBox;
    m_conventions->setObjectName("convention");
    m_conventions->addItem("what the files call for", QString());
    for (const Convention& convention : shippedConventions())
        m_conventions->addItem(qText(convention.name), qText(convention.name));
    m_conventions->addItem("a convention file…");
    connect(m_conventions, &QComboBox::activated, this, &AuditWindow::chooseConvention);
    auto* filter = new QLineEdit;
    filter->setObjectName("auditFilter");
    filter->setPlaceholderText("Filter");
    filter->setFixedWidth(130);
    connect(filter, &QLineEdit::textChanged, &m_sorted, &QSortFilterProxyModel::setFilterFixedString);
    addAction("Filter", QKeySequence::Find, filter, [filter] { filter->setFocus(); });
    m_runButton = makeButton("runAudit", {}, [this] { m_job.isBusy() ? m_job.cancel() : start(); });
    m_saveButtons << makeButton("saveReport", "Save Report…", [this] {
        save("Save Report", "HTML (*.html)", "audit", auditPage);
    }) << makeButton("saveConvention", "Save Convention…", [this] {
        save("Save Pairs and Layouts", "Convention (*.json)", "convention",
             [](const Audit& audit) { return conventionText(conventionOf(audit)); });
    });
    auto* bar = new QFrame;
    bar->setProperty("kind", "bar");
    auto* row = new QHBoxLayout(bar);
    row->addWidget(m_verdict, 1);
    for (QWidget* part : std::initializer_list<QWidget*>{m_progress, makeLabel("Expect", Tone::Muted), m_conventions,
                                                         filter, m_runButton, m_saveButtons[0], m_saveButtons[1]}) {
        row->addWidget(part);
    }
    return bar;
}

QWidget* AuditWindow::makeOverview() {
    m_findings = new QListWidget;
    m_findings->setObjectName("findings");
    m_findings->setWordWrap(true);
    m_findings->setTextElideMode(Qt::ElideNone);
    m_findings->setSpacing(1);
    m_findings->setStyleSheet("QListWidget { border: none; }");
    m_findings->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    connect(m_findings, &QListWidget::currentRowChanged, this, [this](int row) {
        if (row >= 0 && !m_shownFindings[row].pairs.empty())
            selectRow(static_cast<int>(m_shownFindings[row].pairs.front()));
    });
    m_errors = new PlotView("errorPlot");
    m_errors->clicked = [this](std::size_t pair) { selectRow(static_cast<int>(pair)); };
    return makeSplitter(Qt::Horizontal, "auditOverview",
                        {titled("Findings", m_findings), titled("Error by layer", m_errors)}, {0, 340});
}

void AuditWindow::setUpTable() {
    m_sorted.setSourceModel(&m_model);
    m_sorted.setSortRole(AuditModel::kSortRole);
    m_sorted.setFilterKeyColumn(-1);
    m_sorted.setFilterCaseSensitivity(Qt::CaseInsensitive);
    m_table = new QTableView;
    m_table->setObjectName("pairs");
    m_table->setModel(&m_sorted);
    m_table->setSelectionBehavior(QAbstractItemView::SelectRows);
    m_table->setSelectionMode(QAbstractItemView::SingleSelection);
    m_table->setShowGrid(false);
    m_table->setTabKeyNavigation(false);
    m_table->verticalHeader()->hide();
    m_table->verticalHeader()->setDefaultSectionSize(
        std::max(AuditModel::kThumbnailPx, 2 * fontMetrics().lineSpacing()) + 6);
    QHeaderView* header = m_table->horizontalHeader();
    header->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    header->setHighlightSections(false);
    int column = 0;
    const int errorPx = fontMetrics().horizontalAdvance("0.00000%") + 12;  // A number must not wrap.
    for (const int widthPx : {66, 3 * AuditModel::kThumbnailPx + 18, 230, 170, 0, errorPx})
        header->resizeSection(column++, widthPx);
    header->setSectionResizeMode(AuditModel::Change, QHeaderView::Stretch);
    m_table->setSortingEnabled(true);
    m_table->sortByColumn(AuditModel::Result, Qt::AscendingOrder);
    connect(m_table->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &AuditWindow::showCurrent);
    connect(m_table, &QTableView::doubleClicked, this, &AuditWindow::openSideBySide);
}

void AuditWindow::chooseConvention(int item) {
    const QVariant name = m_conventions->itemData(item);
    const QString chosen =
        name.isValid() ? name.toString() : QFileDialog::getOpenFileName(this, "Convention", {}, "Conventions (*.json)");
    if (name.isValid() || !chosen.isEmpty()) m_expected = nativePath(chosen);
    start();
}

void AuditWindow::start() {
    const QString expected = QFile::decodeName(m_expected.c_str());
    if (m_conventions->findData(expected) < 0)
        m_conventions->insertItem(m_conventions->count() - 1, QFileInfo(expected).fileName(), expected);
    m_conventions->setCurrentIndex(m_conventions->findData(expected));
    m_finished = false;
    m_failure.clear();
    m_problem->say({});
    m_findings->clear();
    m_model.setAudit({});
    m_errors->setPlot({});
    showCurrent();
    const auto work = [this, reference = m_referencePath, other = m_otherPath, convention = m_expected,
                       pairs = m_handPairs](const PassControl& control) {
        const AuditWatcher watcher{
            .paired =
                [&](const Audit& paired) {
                    LatestJob::deliver(control.stop, [this, paired] { m_model.setAudit(paired); });
                },
            .checked =
                [&](std::size_t index, const AuditedPair& pair) {
                    LatestJob::deliver(control.stop, [this, index, pair] { m_model.setPair(index, pair); });
                }};
        AuditOptions options{.pairs = pairs, .thumbnails = true};
        if (!convention.empty()) options.expected = loadConvention(convention);
        const auto original = openCheckpoint(reference, control.stop);
        return [this, done = runAudit(original, openCheckpoint(other, control.stop), options, control, watcher)] {
            finish(done);
        };
    };
    m_job.start(work, [this](const std::string& message) { m_problem->say(qText(m_failure = message)); });
}

void AuditWindow::finish(const Audit& audit) {
    m_finished = true;
    m_model.setAudit(audit);
    m_shownFindings = findingsOf(audit);
    showFindings();
    // A table that gains the focus makes its first row current, which is not the user's choice.
    const QItemSelectionModel& chosen = *m_table->selectionModel();
    if (!chosen.hasSelection() && !m_shownFindings.front().pairs.empty())
        selectRow(static_cast<int>(m_shownFindings.front().pairs.front()));
    if (!chosen.hasSelection()) m_table->selectRow(0);
}

void AuditWindow::showActivity() {
    const bool busy = m_job.isBusy();
    m_progress->setVisible(busy);
    m_progress->setValue(qRound(100 * m_job.progress()));
    m_runButton->setText(busy ? "Cancel" : "Run Again");
    for (QPushButton* button : m_saveButtons) button->setEnabled(m_finished);
    m_verdict->setText(m_finished ? qText(summaryOf(audit()))
                       : busy     ? "Checking every value…"
                                  : "The audit did not finish");
    setTone(*m_verdict, busy ? Tone::Muted : m_finished && audit().ok() ? Tone::Normal : Tone::Danger);
    m_errors->setPlot(errorByLayer(audit()));
    showCurrent();
}

void AuditWindow::showFindings() {
    m_findings->clear();
    for (const Finding& finding : m_shownFindings) {
        const QString mark = finding.kind == Severity::Failure  ? "✗  "
                             : finding.kind == Severity::Notice ? "•  "
                                                                : "✓  ";
        auto* item = new QListWidgetItem(mark + qText(finding.text), m_findings);
        item->setForeground(finding.kind == Severity::Fine ? theme().text : colourOf(finding.kind));
    }
}

void AuditWindow::changeEvent(QEvent* event) {
    if (event->type() == QEvent::StyleChange && m_finished) {
        showFindings();
        showCurrent();
    }
    QMainWindow::changeEvent(event);
}

int AuditWindow::currentRow() const {
    return m_sorted.mapToSource(m_table->currentIndex()).row();
}

void AuditWindow::selectRow(int row) {
    const QModelIndex index = m_sorted.mapFromSource(m_model.index(row, 0));
    if (index.isValid()) m_table->setCurrentIndex(index);
}

void AuditWindow::showCurrent() {
    const int row = currentRow();
    m_pairView->showRow(m_model, row);
    m_errors->setChosen(row < 0 ? std::nullopt : std::optional<std::size_t>(row));
    m_pairButton->setEnabled(m_model.piecesAt(row).reference.entry != nullptr);
    m_openButton->setEnabled(currentLayout().has_value());
}

void AuditWindow::pairByHand() {
    // The audit may move on while the dialog is open.
    const std::shared_ptr<const Listing> other = audit().other;
    const Pair pieces = m_model.piecesAt(currentRow());
    const NamePattern reference = NamePattern::exactly(pieces.reference.entry->name);
    QStringList names{"(nothing)"};
    for (const TensorEntry& entry : other->tensors) names << qText(Piece{&entry}.title());
    const int current =
        pieces.other.entry != nullptr ? static_cast<int>(pieces.other.entry - other->tensors.data()) + 1 : 0;
    bool accepted = false;
    const qsizetype chosen = names.indexOf(
        QInputDialog::getItem(this, "Pair With", "The tensor that this one became:", names, current, false, &accepted));
    if (!accepted) return;
    Rule rule{.reference = {reference}, .layouts = {"plain"}};
    if (chosen > 0) rule.other.push_back(NamePattern::exactly(other->tensors[chosen - 1].name));
    m_handPairs.rules.insert(m_handPairs.rules.begin(), std::move(rule));
    start();
}

std::optional<Layout> AuditWindow::currentLayout() const {
    const AuditedPair* pair = m_model.pairAt(currentRow());
    if (pair == nullptr || !pair->result || !pair->result->reading || pair->result->reading->elements == 0) return {};
    // As whoever uses the tensor will read it: as expected, or else as found.
    const Layout& found = pair->result->reading->layout;
    const std::vector<Layout>& expected = pair->expectation.layouts;
    const bool departs =
        !pair->result->inExpectedOrder && !expected.empty() && expected[0].slotCount() == found.slotCount();
    return departs ? expected[0] : found;
}

void AuditWindow::openSideBySide() {
    if (const std::optional<Layout> layout = currentLayout())
        showPairWindow(*this, audit(), *m_model.pairAt(currentRow()), *layout);
}

void AuditWindow::save(const QString& title, const QString& filter, const QString& name,
                       std::string (*textOf)(const Audit&)) {
    const auto write = [this, textOf, saved = audit()](const std::filesystem::path& path) {
        m_written->write(path, [path, textOf, saved](const PassControl&) {
            OutputFile(path, saved.inputs()).commitText(textOf(saved));
        });
    };
    askToWrite(*this, title, {filter}, write, name);
}

void askForAudit(QWidget& parent) {
    const QString reference = QFileDialog::getOpenFileName(&parent, "Audit: the Original Checkpoint");
    const QString other = reference.isEmpty() ? ""
                                              : QFileDialog::getOpenFileName(&parent, "Audit: Its Conversion",
                                                                             QFileInfo(reference).path());
    if (other.isEmpty()) return;
    auto* window = new AuditWindow(nativePath(reference), nativePath(other));
    window->setParent(&parent, Qt::Window);
    window->setAttribute(Qt::WA_DeleteOnClose);
    window->show();
}

}  // namespace layoutscope
