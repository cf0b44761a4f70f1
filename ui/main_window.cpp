#include "ui/main_window.h"

#include <QBoxLayout>
#include <QDropEvent>
#include <QMimeData>
#include <QSplitter>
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
#include "ui/panes/linked_panes.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {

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
      m_panes(new LinkedPanes(document)) {
    auto* surface = new QWidget;
    auto* form = new Form(document, *surface);
    m_pages = new Pages(document, *form);
    auto* bar = new ConversionBar(document, *form);
    QSplitter* middle =
        makeSplitter(Qt::Vertical, "panesAndPages", {m_panes, new MemoryOrder(document), m_pages}, {0, 98, 176});

    auto* body = new QVBoxLayout;
    body->setContentsMargins(kCardGapPx, kCardGapPx, kCardGapPx, 0);
    body->setSpacing(kCardGapPx);
    body->addWidget(form->banner());
    body->addWidget(new LessonCard(document));
    body->addWidget(m_notes);
    auto* layoutProblems = new Notice(Notice::Kind::Note, "layoutProblems", surface);
    layoutProblems->say(qText(join(userLayouts().problems, "\n")));
    body->addWidget(layoutProblems);
    body->addWidget(
        makeSplitter(Qt::Horizontal, "columns", {m_tensorList, middle, new Inspector(document)}, {200, 0, 276}), 1);
    auto* column = new QVBoxLayout(surface);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(bar);
    column->addLayout(body, 1);

    setCentralWidget(surface);
    setStatusBar(new StatusLine(document));
    installActions(*this);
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
    setWindowTitle(windowTitleOf({qText(shown.settings.input.tensor), qText(titleOf(*shown.listing))}));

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
