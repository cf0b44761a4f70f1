#pragma once

#include <QTimer>
#include <functional>
#include <optional>
#include <vector>

#include "core/session/problem.h"
#include "ui/widgets/basics.h"

class QCompleter;
class QStandardItemModel;

namespace layoutscope {

struct Choice {
    QString text;
    QString tag;     ///< Beside the text: a vendor, a width.
    QString detail;  ///< Below the text: what it is for, or why it is unfit.
    bool unfit = false;
};

/// A line of text that takes effect as it is typed, perhaps with a list of choices that the typing narrows.
class FieldBox : public LineBox {
public:
    /// Gets the typed text, which is empty for the whole list.
    using Choices = std::function<std::vector<Choice>(const QString& query)>;

    /// `entered` gets the text after a pause in typing, and at once on Enter, on a choice and on leaving the box.
    FieldBox(const char* objectName, int widthChars, std::function<void(const QString&)> entered);

    /// A read-only box with choices is a plain drop-down list. With `triesEach`, moving through it enters each one.
    void setChoices(Choices choices, int listWidthChars, bool triesEach = true);
    /// Shows `text`, but not before the user has finished typing.
    void display(const QString& text);
    /// Marks the box, and the characters at fault; null clears the mark.
    void setProblem(const Problem* problem);
    /// In characters of text(); empty unless a part of it is marked.
    [[nodiscard]] std::optional<std::pair<int, int>> faultyRange() const;

    [[nodiscard]] QSize sizeHint() const override;

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void showChoices(const QString& query);
    void finish(bool enter);
    void scrollToFault();
    [[nodiscard]] bool opensList(QPoint position) const;

    int m_widthChars;
    int m_listWidthChars = 0;
    std::function<void(const QString&)> m_entered;
    Choices m_choices;
    QStandardItemModel* m_model = nullptr;
    QCompleter* m_completer = nullptr;
    QTimer m_pause;
    QString m_displayed;
    bool m_isTypedInto = false;  ///< The last change was a keystroke, so the cursor is where the user wants it.
    std::optional<TextSpan> m_fault;
};

/// A plain drop-down list. `picked` gets a row of what `names` gives.
[[nodiscard]] FieldBox* makeDropDown(const char* objectName, const QString& title, int widthChars,
                                     const std::function<QStringList()>& names, const std::function<void(int)>& picked);

}  // namespace layoutscope
