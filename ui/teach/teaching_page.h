#pragma once

#include <QWidget>

#include "ui/export/figure.h"

class QBoxLayout;
class QListWidget;

namespace layoutscope::teach {

class Diagram;

/// A list of choices beside what the chosen one shows. It works only while it is in view, and then takes the height
/// that a diagram needs from its neighbours.
class TeachingPage : public QWidget {
protected:
    TeachingPage(Document& document, const char* listName);

    [[nodiscard]] virtual int fifthsOfHeight() const { return 3; }
    [[nodiscard]] virtual bool suits(const Shown& shown) const { return !shown.diagnosis; }
    /// Called with the newest scene, once the page is in view.
    virtual void showScene(const Shown& shown) = 0;
    virtual void showChoice(int row) = 0;
    /// Called after showScene(), and whenever the selection may have changed. Gets the logical index of its focus.
    virtual void showSelection(const std::optional<Index>& /*element*/) {}

    void setContent(QWidget* content);
    /// As the content, with a button that exports it as a figure.
    void setDiagram(Diagram* diagram, const char* buttonName);
    /// `title` gives the start of the figure's.
    void addExport(const char* buttonName, const QString& text, const std::function<QString()>& title,
                   const DiagramDrawer& draw);
    void addBelowList(QWidget* control);
    /// Keeps the choice whose text is the same, or else takes the first, and calls showChoice(). @pre Not empty.
    void setChoices(const QStringList& choices);
    [[nodiscard]] QListWidget& list() const { return *m_list; }

    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    void catchUp();

    Document& m_document;
    QListWidget* m_list;
    QBoxLayout* m_row;
    QBoxLayout* m_column;
    bool m_stale = true;
    QList<int> m_sizesBefore;  ///< Of the splitter, if the page has made itself room.
    QMetaObject::Connection m_dragged;
};

}  // namespace layoutscope::teach
