#pragma once

#include <QTabWidget>

#include "ui/fields/form.h"

namespace layoutscope {

/// The tabs below the panes: those that suit what is shown. A new page is one row of the table in pages.cpp.
class Pages : public QTabWidget {
public:
    Pages(Document& document, Form& form);

    /// Brings the page with this title to the front. Returns false if none suits. Letter case is ignored.
    bool showPage(const QString& title);
    /// Of those that suit.
    [[nodiscard]] QStringList titles() const;

private:
    void follow(const Document& document);

    Settings m_last;
};

}  // namespace layoutscope
