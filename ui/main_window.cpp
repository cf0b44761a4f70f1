#include "ui/main_window.h"

#include <QBoxLayout>
#include <QDropEvent>
#include <QMimeData>
#include <QSplitter>
#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/layout/user_layouts.h"
#include "ui/actions.h"
#include "ui/fields/conversion_bar.h"
#include "ui/file_actions.h"
#include "ui/pages.h"
#include "ui/panels/inspector.h"
#include "ui/panels/lesson_card.h"
#include "ui/panels/memory_order.h"
#include "ui/panels/status_line.h"
#include "ui/panels/tensor_list.h"
#include "ui/panes/canvas.h"
#include "ui/panes/pane_pair.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr int kGapPx = 8;

/// The one part whose size is 0 takes what the others leave.
QSplitter* split(Qt::Orientation orientation, const char* name, const QList<QWidget*>& parts,
                 const QList<int>& sizesPx) {
    auto* splitter = new QSplitter(orientation);
    splitter->setObjectName(name);
    splitter->setHandleWidth(kGapPx);
    for (int i = 0; i < parts.size(); ++i) {
        splitter->addWidget(parts[i]);
        splitter->setStretchFactor(i, sizesPx[i] == 0 ? 1 : 0);
        splitter->setCollapsible(i, sizesPx[i] != 0);
    }
    QList<int> initial = sizesPx;
    std::ranges::replace(initial, 0, 1);
    splitter->setSizes(initial);
    return splitter;
}

}  // namespace

QStringList localFilesIn(const QMimeData& data) {
    QStringList files;
    for (const QUrl& url : data.urls()) {
        if (url.isLocalFile()) files << url.toLocalFile();
    }
    return files;
}

MainWindow::MainWindow(Document& document)
    : m_document(document),
      m_notes(new Notice(Notice::Kind::Note, "notes")),
      m_tensorList(new TensorList(document)),
      m_panes(new PanePair(document)) {
    auto* surface = new QWidget;
    auto* form = new Form(document, *surface);
    m_pages = new Pages(document, *form);
    auto* bar = new ConversionBar(document, *form);
    QSplitter* middle =
        split(Qt::Vertical, "panesAndPages", {m_panes, new MemoryOrder(document), m_pages}, {0, 98, 176});

    auto* body = new QVBoxLayout;
    body->setContentsMargins(kGapPx, kGapPx, kGapPx, 0);
    body->setSpacing(kGapPx);
    body->addWidget(form->banner());
    body->addWidget(new LessonCard(document));
    body->addWidget(m_notes);
    auto* layoutProblems = new Notice(Notice::Kind::Note, "layoutProblems", surface);
    layoutProblems->say(qText(join(userLayouts().problems, "\n")));
    body->addWidget(layoutProblems);
    body->addWidget(split(Qt::Horizontal, "columns", {m_tensorList, middle, new Inspector(document)}, {200, 0, 276}),
                    1);
    auto* column = new QVBoxLayout(surface);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(bar);
    column->addLayout(body, 1);

    setCentralWidget(surface);
    setStatusBar(new StatusLine(document));
    installActions(*this, *bar->layout());
    setWindowIcon(QIcon(":/layoutscope.svg"));
    setAcceptDrops(true);
    resize(1440, 860);
    m_panes->canvas(Side::Source).setFocus();
    connect(&document, &Document::sceneChanged, this, &MainWindow::showSubject);
    connect(&document, &Document::fileWanted, this,
            [this](const Workspace& workspace) { askToLocate(*this, workspace); });
}

void MainWindow::showSubject() {
    const Shown& shown = *m_document.shown();
    QStringList names{qText(shown.settings.input.tensor), qText(titleOf(*shown.listing)), "layoutscope"};
    names.removeAll("");
    setWindowTitle(names.join(" — ").replace("[*]", "[*][*]"));

    constexpr int kMostNotes = 3;
    QStringList notes;
    for (const std::string& note : m_document.notes()) notes << qText(note);
    m_notes->setToolTip(notes.size() > kMostNotes ? plainTooltip(notes.mid(0, 40).join('\n')) : "");
    if (notes.size() > kMostNotes)
        notes = notes.mid(0, kMostNotes) << "and " + countText(notes.size() - kMostNotes) + " more";
    if (std::exchange(m_lastNotes, notes.join('\n')) != notes.join('\n')) m_notes->say(m_lastNotes);
}

void MainWindow::open(const QStringList& paths) {
    std::vector<std::filesystem::path> native;
    for (const QString& path : paths) native.push_back(nativePath(path));
    if (!native.empty()) m_document.open(native);
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (!localFilesIn(*event->mimeData()).isEmpty()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    open(localFilesIn(*event->mimeData()));
    event->acceptProposedAction();
}

}  // namespace layoutscope
