#include "ui/main_window.h"

#include <QBoxLayout>
#include <QSplitter>
#include <utility>

#include "core/base/text.h"
#include "core/layout/user_layouts.h"
#include "core/session/pasted_layouts.h"
#include "ui/actions.h"
#include "ui/compare/pair_panel.h"
#include "ui/compare/verdict_bar.h"
#include "ui/drop_zones.h"
#include "ui/fields/conversion_bar.h"
#include "ui/file_actions.h"
#include "ui/pages.h"
#include "ui/panels/inspector.h"
#include "ui/panels/lesson_card.h"
#include "ui/panels/memory_order.h"
#include "ui/panels/status_line.h"
#include "ui/panels/tensor_list.h"
#include "ui/panels/welcome_card.h"
#include "ui/panes/canvas.h"
#include "ui/panes/linked_panes.h"
#include "ui/preferences.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {

MainWindow::MainWindow(Document& document)
    : m_document(document), m_notes(new Notice(Notice::Kind::Note, "notes")), m_panes(new LinkedPanes(document)) {
    auto* surface = new QWidget;
    auto* form = new Form(document, *surface);
    m_pages = new Pages(document, *form);
    auto* bar = new ConversionBar(document, *form);
    auto* memoryOrder = new MemoryOrder(document);
    QSplitter* middle = makeSplitter(Qt::Vertical, "panesAndPages", {m_panes, memoryOrder, m_pages}, {0, 98, 176});
    auto* lists = new QWidget;
    lists->setObjectName("tensorList");
    auto* listColumn = new QVBoxLayout(lists);
    listColumn->setContentsMargins({});
    listColumn->addWidget(new TensorList(document));
    listColumn->addWidget(new PairPanel(document));

    auto* body = new QVBoxLayout;
    body->setContentsMargins(kCardGapPx, kCardGapPx, kCardGapPx, 0);
    body->setSpacing(kCardGapPx);
    body->addWidget(form->banner());
    body->addWidget(new WelcomeCard(document));
    body->addWidget(new LessonCard(document));
    body->addWidget(new VerdictBar(document));
    body->addWidget(m_notes);
    auto* layoutProblems = new Notice(Notice::Kind::Note, "layoutProblems", surface);
    layoutProblems->say(qText(join(userLayouts().problems, "\n")));
    body->addWidget(layoutProblems);
    body->addWidget(makeSplitter(Qt::Horizontal, "columns", {lists, middle, new Inspector(document)}, {200, 0, 276}),
                    1);
    auto* column = new QVBoxLayout(surface);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(bar);
    column->addLayout(body, 1);

    setCentralWidget(surface);
    setStatusBar(new StatusLine(document));
    installActions(*this);
    setWindowIcon(QIcon(":/layoutscope.svg"));
    new DropZones(document, *this);
    resize(1440, 860);
    m_panes->canvas(Side::Source).setFocus();
    connect(&document, &Document::sceneChanged, this, &MainWindow::showSubject);
    connect(&document, &Document::fileWanted, this,
            [&document](const Workspace& workspace, const std::filesystem::path& missing) {
                askToLocate(document, workspace, missing);
            });
    // The panes of a comparison, or of registers, get the room of what has nothing to say about them.
    connect(&document, &Document::settingsChanged, this, [&document, memoryOrder, lists] {
        const Settings& settings = document.settings();
        const bool showsRegisters = !trim(settings.threads.layout).empty() && !settings.threads.asStored;
        setPanelIdle(*memoryOrder, settings.comparison || showsRegisters);
        setPanelIdle(*lists, settings.comparison && !settings.listsPairs());
    });
}

void MainWindow::showSubject() {
    const Shown& shown = *m_document.shown();
    setWindowTitle(shown.diagnosis
                       ? windowTitleOf({qText(subjectOf(shown, m_document.listings()))})
                       : windowTitleOf({qText(shown.settings.input.tensor), qText(titleOf(*shown.sources.listing))}));

    constexpr int kMostNotes = 3;
    QStringList notes;
    for (const std::string& note : m_document.notes()) notes << qText(note);
    m_notes->setToolTip(notes.size() > kMostNotes ? plainTooltip(notes.mid(0, 40).join('\n')) : "");
    if (notes.size() > kMostNotes)
        notes = notes.mid(0, kMostNotes) << "and " + countText(notes.size() - kMostNotes) + " more";
    if (std::exchange(m_lastNotes, notes.join('\n')) == notes.join('\n')) return;
    if (withOtherReading(shown)) {
        return m_notes->say(m_lastNotes, "Apply It to Bytes", [this] {
            if (const std::optional<Settings> other = withOtherReading(*m_document.shown())) m_document.apply(*other);
        });
    }
    const std::string better = shown.diagnosis ? shown.diagnosis->betterShape : "";
    if (better.empty()) return m_notes->say(m_lastNotes);
    m_notes->say(m_lastNotes, "Use " + qText(better), [this, better] {
        if (m_document.settings().compares(ComparisonKind::Probe))
            m_document.apply(withProbeShape(m_document.settings(), better));
    });
}

void MainWindow::open(const QStringList& paths) {
    std::vector<std::filesystem::path> native;
    for (const QString& path : paths) native.push_back(nativePath(path));
    if (!native.empty()) m_document.open(native);
}

}  // namespace layoutscope
