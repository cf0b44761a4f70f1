#pragma once

#include <QWidget>

#include "ui/document/latest_job.h"

class QBoxLayout;
class QLabel;
class QPlainTextEdit;
class QProgressBar;
class QPushButton;

namespace layoutscope {

class Notice;

/// What the Explain and Probe windows share: a bar of fields, a verdict with progress and Cancel beside it, a banner
/// for problems, and files that are dropped.
class ToolWindow : public QWidget {
public:
    ToolWindow(const ToolWindow&) = delete;
    ToolWindow& operator=(const ToolWindow&) = delete;
    ~ToolWindow() override;

protected:
    ToolWindow(QWidget& parent, const char* objectName, const QString& title);

    virtual void filesDropped(const QStringList& paths) = 0;

    /// Replaces any work under way. What it throws goes to the banner.
    void run(LatestJob::Work work);
    void stop() { m_job.cancel(); }
    void addField(const QString& name, QWidget* field, int stretch = 0);
    QPushButton* addButton(QBoxLayout& to, const char* objectName, const QString& text,
                           const std::function<void()>& clicked);
    /// A word or two, which alarms if it is `bad`, and the sentences that go with it.
    void say(const QString& verdict, const QString& account, bool bad = false);
    void complain(const QString& message);
    /// A box of code with a Copy button, below which `buttons` may take more.
    [[nodiscard]] QWidget* makeCodeCard(const QString& copyText, QBoxLayout*& buttons);
    void setCode(const QString& code);

    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    void closeEvent(QCloseEvent* event) override;

    [[nodiscard]] QBoxLayout& bar() const { return *m_bar; }
    [[nodiscard]] QBoxLayout& body() const { return *m_body; }

private:
    void showActivity();

    QBoxLayout* m_bar;
    QBoxLayout* m_body;
    Notice* m_problem;
    QLabel* m_verdict;
    QLabel* m_account;
    QProgressBar* m_progress;
    QPushButton* m_cancel = nullptr;
    QPlainTextEdit* m_code = nullptr;
    QPushButton* m_copy = nullptr;
    LatestJob m_job{[this] { showActivity(); }};
};

}  // namespace layoutscope
