#pragma once

#include <QMainWindow>

#include "ui/document/document.h"

namespace layoutscope {

class Notice;
class Pages;
class LinkedPanes;

/// Puts the views of one document together.
class MainWindow : public QMainWindow {
public:
    /// `document` must outlive the window.
    explicit MainWindow(Document& document);

    [[nodiscard]] Document& document() const { return m_document; }
    [[nodiscard]] LinkedPanes& panes() const { return *m_panes; }
    [[nodiscard]] Pages& pages() const { return *m_pages; }

    void open(const QStringList& paths);

private:
    void showSubject();

    Document& m_document;
    Notice* m_notes;
    LinkedPanes* m_panes;
    Pages* m_pages = nullptr;
    QString m_lastNotes;  ///< Notes that the user has dismissed do not come back with each new target.
};

}  // namespace layoutscope
