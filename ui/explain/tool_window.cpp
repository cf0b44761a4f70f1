#include "ui/explain/tool_window.h"

#include <QBoxLayout>
#include <QClipboard>
#include <QDropEvent>
#include <QGuiApplication>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QShortcut>

#include "ui/main_window.h"
#include "ui/theme.h"
#include "ui/widgets/basics.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

constexpr int kProgressSteps = 1000;

}  // namespace

ToolWindow::ToolWindow(QWidget& parent, const char* objectName, const QString& title)
    : QWidget(&parent, Qt::Window),
      m_bar(new QHBoxLayout),
      m_body(new QVBoxLayout(this)),
      m_problem(new Notice(Notice::Kind::Problem, "toolProblem", this)),
      m_verdict(makeHeading()),
      m_account(makeLabel()),
      m_progress(new QProgressBar) {
    setObjectName(objectName);
    setWindowTitle(windowTitleOf({title}));
    setAcceptDrops(true);
    resize(parent.size() - QSize(60, 40));
    new QShortcut(QKeySequence::Close, this, this, &QWidget::close);
    m_verdict->setObjectName("verdict");
    m_verdict->setFont(textFont(1.25, QFont::Bold));
    m_account->setObjectName("account");
    m_account->setWordWrap(true);
    m_account->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_progress->setRange(0, kProgressSteps);
    m_progress->setTextVisible(false);
    m_progress->setFixedWidth(140);

    auto* top = new Card;
    auto* rows = new QVBoxLayout(top);
    auto* outcome = new QHBoxLayout;
    outcome->setSpacing(14);
    outcome->addWidget(m_verdict);
    outcome->addWidget(m_account, 1);
    outcome->addWidget(m_progress);
    m_cancel = addButton(*outcome, "cancelTool", "Cancel", [this] {
        m_job.cancel();
        say("Cancelled", "Nothing was concluded.");
    });
    m_account->setMinimumHeight(2 * fontMetrics().lineSpacing());
    rows->addLayout(m_bar);
    rows->addWidget(makeRule());
    rows->addLayout(outcome);
    m_body->setContentsMargins(kCardGapPx, kCardGapPx, kCardGapPx, kCardGapPx);
    m_body->setSpacing(kCardGapPx);
    m_body->addWidget(top);
    m_body->addWidget(m_problem);
    showActivity();
}

ToolWindow::~ToolWindow() {
    // A box that loses the focus, or a list that is emptied, would call into what is already gone.
    for (QWidget* child : findChildren<QWidget*>()) child->blockSignals(true);
}

void ToolWindow::run(LatestJob::Work work) {
    complain({});
    m_job.start(std::move(work), [this](const std::string& message) {
        say("Stopped", {}, true);
        complain(qText(message));
    });
}

void ToolWindow::showActivity() {
    m_progress->setValue(static_cast<int>(m_job.progress() * kProgressSteps));
    m_progress->setVisible(m_job.isBusy());
    m_cancel->setVisible(m_job.isBusy());
}

void ToolWindow::addField(const QString& name, QWidget* field, int stretch) {
    if (m_bar->count() > 0) m_bar->addSpacing(kCardGapPx);
    m_bar->addWidget(makeLabel(name, Tone::Muted));
    m_bar->addWidget(field, stretch);
}

QPushButton* ToolWindow::addButton(QBoxLayout& to, const char* objectName, const QString& text,
                                   const std::function<void()>& clicked) {
    QPushButton* button = makeButton(objectName, text, clicked);
    to.addWidget(button);
    return button;
}

void ToolWindow::say(const QString& verdict, const QString& account, bool bad) {
    m_verdict->setText(verdict);
    setTone(*m_verdict, bad ? Tone::Warning : Tone::Normal);
    m_account->setText(account);
}

void ToolWindow::complain(const QString& message) {
    m_problem->say(message);
}

QWidget* ToolWindow::makeCodeCard(const QString& copyText, QBoxLayout*& buttons) {
    auto* card = new Card;
    m_code = new QPlainTextEdit;
    m_code->setObjectName("toolCode");
    m_code->setReadOnly(true);
    m_code->setFocusPolicy(Qt::ClickFocus);
    m_code->setFrameShape(QFrame::NoFrame);
    m_code->setFont(codeFont());
    m_code->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    buttons = new QVBoxLayout;
    m_copy = addButton(*buttons, "copyToolCode", copyText,
                       [this] { QGuiApplication::clipboard()->setText(m_code->toPlainText()); });
    auto* row = new QHBoxLayout(card);
    row->addWidget(m_code, 1);
    row->addLayout(buttons);
    row->setAlignment(buttons, Qt::AlignTop);
    setCode({});
    return card;
}

void ToolWindow::setCode(const QString& code) {
    m_code->setPlainText(code);
    m_copy->setEnabled(!code.isEmpty());
}

void ToolWindow::dragEnterEvent(QDragEnterEvent* event) {
    event->setAccepted(!localFilesIn(*event->mimeData()).isEmpty());
}

void ToolWindow::dropEvent(QDropEvent* event) {
    event->acceptProposedAction();
    filesDropped(localFilesIn(*event->mimeData()));
}

void ToolWindow::closeEvent(QCloseEvent* /*event*/) {
    // The tensors may be large, so they go with the window.
    m_job.cancel();
    setObjectName("");
    deleteLater();
}

}  // namespace layoutscope
