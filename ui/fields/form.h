#pragma once

#include <QObject>
#include <map>

#include "ui/document/document.h"

namespace layoutscope {

class FieldBox;
class Notice;

/// Ties boxes to the fields of the document's settings, wherever in the window they stand, and shows each problem
/// beside the box at fault.
class Form : public QObject {
public:
    /// Messages float over `surface`, which holds all the boxes and owns the form.
    Form(Document& document, QWidget& surface);

    /// The caller puts the box in a layout.
    [[nodiscard]] FieldBox* makeBox(Field field, const char* objectName, const QString& title, int widthChars,
                                    bool ofReference = false);
    /// The same for the layout of the threads.
    [[nodiscard]] FieldBox* makeThreadsBox(const QString& title, int widthChars);
    /// Shows problems that no box is to blame for. The caller puts it in a layout.
    [[nodiscard]] Notice* banner() const { return m_banner; }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    /// A field, and whether it is the reference's.
    using Key = std::pair<Field, bool>;

    void enter(Key key, const std::string& text);
    void showFields();
    void showProblem();
    [[nodiscard]] FieldBox* boxAtFault() const;
    /// What an empty field stands for.
    [[nodiscard]] QString defaultOf(Key key) const;

    Document& m_document;
    std::map<Key, FieldBox*> m_boxes;
    FieldBox* m_threads = nullptr;
    Notice* m_bubble;
    Notice* m_banner;
};

}  // namespace layoutscope
