#include "ui/pages.h"

#include <QTabBar>

#include "ui/panels/cast_panel.h"
#include "ui/panels/charts.h"
#include "ui/panels/raw_page.h"
#include "ui/teach/access_page.h"
#include "ui/teach/code_page.h"
#include "ui/teach/steps_page.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

struct Page {
    const char* title;
    QWidget* (*make)(Document&, Form&);
};

/// A page's constructor takes the document, and the form too if it has boxes for settings.
template <typename Widget>
QWidget* make(Document& document, Form& form) {
    if constexpr (std::is_constructible_v<Widget, Document&, Form&>) {
        return new Widget(document, form);
    } else {
        return new Widget(document);
    }
}

constexpr Page kPages[] = {
    {"Charts", make<ChartsPage>},
    {"Cast", make<CastPanel>},
    {"Raw bytes", make<RawPage>},
    {"Steps", make<teach::StepsPage>},
    {"Why this layout", make<teach::AccessPage>},
    {"Code", make<teach::CodePage>},
};

}  // namespace

Pages::Pages(Document& document, Form& form) {
    setObjectName("pages");
    setProperty("kind", "card");
    setAttribute(Qt::WA_StyledBackground);
    tabBar()->setDrawBase(false);
    for (const Page& page : kPages) addTab(page.make(document, form), page.title);
    connect(&document, &Document::restoring, this,
            [this](const Workspace& workspace) { showPage(qText(workspace.page)); });
    connect(&document, &Document::settingsChanged, this, [this, &document, last = Settings{}]() mutable {
        const bool isNew = !std::exchange(last, document.settings()).namesSameTensor(document.settings());
        if (isNew && document.entry() != nullptr && document.entry()->raw) showPage("Raw bytes");
    });
}

bool Pages::showPage(const QString& title) {
    for (int tab = 0; tab < count(); ++tab) {
        if (tabText(tab).compare(title, Qt::CaseInsensitive) != 0) continue;
        setCurrentIndex(tab);
        show();
        return true;
    }
    return false;
}

}  // namespace layoutscope
