#pragma once

#include <QTabWidget>

#include "ui/fields/form.h"

namespace layoutscope {

/// The tabs below the panes. A new page is one row of the table in pages.cpp.
class Pages : public QTabWidget {
public:
    Pages(Document& document, Form& form);

    /// Brings the page with this title to the front. Returns false if there is none. Letter case is ignored.
    bool showPage(const QString& title);
};

}  // namespace layoutscope
