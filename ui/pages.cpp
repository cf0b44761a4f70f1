#include "ui/pages.h"

#include <QTabBar>

#include "ui/charts/charts.h"
#include "ui/compare/pair_panel.h"
#include "ui/compare/readings_page.h"
#include "ui/panels/cast_panel.h"
#include "ui/panels/raw_page.h"
#include "ui/teach/access_page.h"
#include "ui/teach/code_page.h"
#include "ui/teach/steps_page.h"
#include "ui/teach/threads_page.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

/// What the window can be showing, as bits.
constexpr unsigned kConversion = 1;
constexpr unsigned kBareBytes = 2;
constexpr unsigned kTwoTensors = 4;
constexpr unsigned kAudit = 8;
constexpr unsigned kPacking = 16;
constexpr unsigned kOneInput = kConversion | kBareBytes;
constexpr unsigned kTwoInputs = kTwoTensors | kAudit;

struct Page {
    const char* title;
    unsigned modes;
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

template <QWidget* (*makePage)(Document&)>
QWidget* makeWith(Document& document, Form& /*form*/) {
    return makePage(document);
}

constexpr Page kPages[] = {
    {"Error by layer", kAudit, makeWith<makeOverviewPage>},
    {"Readings", kTwoInputs | kBareBytes, make<ReadingsPage>},
    {"Error by axis", kTwoInputs, makeWith<makeErrorByAxisPage>},
    {"Other against reference", kTwoInputs, makeWith<makeAgainstPage>},
    {"Fix", kTwoInputs, [](Document& document, Form&) -> QWidget* { return new teach::CodePage(document, true); }},
    {"Charts", kOneInput | kPacking, makeWith<makeChartsPage>},
    {"Cast", kOneInput, make<CastPanel>},
    {"Raw bytes", kOneInput | kTwoTensors, make<RawPage>},
    {"Steps", kOneInput, make<teach::StepsPage>},
    {"Why this layout", kOneInput, make<teach::AccessPage>},
    {"Threads", kOneInput | kPacking, make<teach::ThreadsPage>},
    {"Code", kOneInput, make<teach::CodePage>},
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
    connect(&document, &Document::settingsChanged, this, [this, &document] { follow(document); });
    follow(document);
}

void Pages::follow(const Document& document) {
    const Settings& settings = document.settings();
    const bool isRaw = !settings.comparison && document.entry() != nullptr && document.entry()->raw &&
                       document.entry()->layoutLabel.empty();
    const unsigned mode = settings.listsPairs()                      ? kAudit
                          : settings.comparison                      ? kTwoTensors
                          : showsPacking(settings, document.entry()) ? kPacking
                          : isRaw                                    ? kBareBytes
                                                                     : kConversion;
    const Settings last = std::exchange(m_last, settings);
    const bool startsAudit = mode == kAudit && !last.listsPairs();
    const bool stays = (kPages[currentIndex()].modes & mode) != 0 && !startsAudit &&
                       last.comparison.has_value() == settings.comparison.has_value();
    if (!stays) {
        const auto* first = std::ranges::find_if(kPages, [mode](const Page& page) { return (page.modes & mode) != 0; });
        setTabVisible(static_cast<int>(first - kPages), true);
        setCurrentIndex(static_cast<int>(first - kPages));
    }
    for (int tab = 0; tab < count(); ++tab) {
        if (isTabVisible(tab) != ((kPages[tab].modes & mode) != 0)) setTabVisible(tab, !isTabVisible(tab));
    }
    if (!settings.threads.layout.empty() && settings.threads.layout != last.threads.layout) showPage("Threads");
    if (isRaw && !last.namesSameTensor(settings))
        showPage(settings.input == bareBytes(settings.input) ? "Readings" : "Raw bytes");
}

QStringList Pages::titles() const {
    QStringList all;
    for (int tab = 0; tab < count(); ++tab) {
        if (isTabVisible(tab)) all << tabText(tab);
    }
    return all;
}

bool Pages::showPage(const QString& title) {
    for (int tab = 0; tab < count(); ++tab) {
        if (!isTabVisible(tab) || tabText(tab).compare(title, Qt::CaseInsensitive) != 0) continue;
        setCurrentIndex(tab);
        show();
        return true;
    }
    return false;
}

}  // namespace layoutscope
