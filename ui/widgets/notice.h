#pragma once

#include <QFrame>
#include <functional>

class QLabel;
class QPushButton;

namespace layoutscope {

/// A message that can be dismissed, perhaps with a button that puts the matter right. Hidden while it has none.
class Notice : public QFrame {
public:
    enum class Kind { Problem, Note };

    Notice(Kind kind, const char* objectName, QWidget* parent = nullptr);

    /// An empty message hides it.
    void say(const QString& message, const QString& remedyLabel = {}, std::function<void()> remedy = {});
    /// Lays it over its parent, just below `anchor`, or above where there is no room.
    void floatBeside(const QWidget& anchor);

private:
    QLabel* m_message;
    QPushButton* m_remedyButton;
    std::function<void()> m_remedy;
};

}  // namespace layoutscope
