#pragma once

#include <QFrame>
#include <filesystem>
#include <functional>

#include "ui/document/tasks.h"

class QLabel;
class QPushButton;

namespace layoutscope {

/// A message that can be dismissed, perhaps with a button that puts the matter right. Hidden while it has none.
class Notice : public QFrame {
public:
    enum class Kind { Problem, Note, News };

    Notice(Kind kind, const char* objectName, QWidget* parent = nullptr);

    /// An empty message hides it.
    void say(const QString& message, const QString& remedyLabel = {}, std::function<void()> remedy = {});
    /// Lays it over its parent, just below `anchor`, or above where there is no room.
    void floatBeside(const QWidget& anchor);

protected:
    void setKind(Kind kind);

private:
    QLabel* m_message;
    QPushButton* m_remedyButton;
    std::function<void()> m_remedy;
};

/// What Document::write() is to the main window, for a window that has no document.
class WriteNotice : public Notice {
public:
    explicit WriteNotice(QWidget* parent = nullptr);

    /// Runs `work`, which writes `path`, in the background. Then it says that the file was written, or why it was not.
    void write(const std::filesystem::path& path, const std::function<void(const PassControl&)>& work);

private:
    void tell(Kind kind, const std::string& message);

    Tasks m_tasks;
};

}  // namespace layoutscope
