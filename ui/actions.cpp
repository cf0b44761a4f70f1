#include "ui/actions.h"

#include <QBoxLayout>
#include <QMenuBar>
#include <QMessageBox>
#include <QPushButton>
#include <map>

#include "core/examples/examples.h"
#include "ui/compare/compare_actions.h"
#include "ui/dialogs/backend_dialog.h"
#include "ui/dialogs/dtype_dialog.h"
#include "ui/dialogs/go_to_dialog.h"
#include "ui/dialogs/table_dialog.h"
#include "ui/document/search.h"
#include "ui/file_actions.h"
#include "ui/main_window.h"
#include "ui/pages.h"
#include "ui/panels/lesson_card.h"
#include "ui/panels/welcome_card.h"
#include "ui/panes/canvas.h"
#include "ui/panes/linked_panes.h"
#include "ui/preferences.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

struct Action {
    const char* menu;
    const char* text = nullptr;  ///< Null for a separator.
    const char* shortcuts = "";  ///< Separated by "; ".
    void (*run)(MainWindow&) = nullptr;
    void (*fillSubmenu)(MainWindow&, QMenu&) = nullptr;  ///< In place of `run`; called each time it opens.
    bool (*isPossible)(MainWindow&) = nullptr;           ///< Null for always.
    const char* button = nullptr;                        ///< Beside the menus. Actions that share one are its menu.
};

bool hasScene(MainWindow& window) {
    return window.document().scene() != nullptr;
}

bool hasFile(MainWindow& window) {
    return !window.document().settings().files().empty() || window.document().settings().comparison;
}

bool hasConversion(MainWindow& window) {
    return hasScene(window) && !window.document().scene()->compared && !window.document().settings().comparison;
}

bool hasMeasurement(MainWindow& window) {
    return hasScene(window) && window.document().settings().comparison && window.document().scene()->compared &&
           window.document().scene()->isLinked();
}

bool hasThreads(MainWindow& window) {
    return hasConversion(window) && window.document().scene()->access;
}

bool hasProbe(MainWindow& window) {
    return window.document().settings().compares(ComparisonKind::Probe);
}

bool hasReport(MainWindow& window) {
    return window.document().audit().list() && window.document().audit().list()->isFinished();
}

bool hasAudit(MainWindow& window) {
    return window.document().audit().list() && window.document().audit().list()->finished();
}

void listRecentFiles(MainWindow& window, QMenu& menu) {
    for (const QString& path : recentFiles()) {
        menu.addAction(QString(path).replace("&", "&&"), &window, [&window, path] { window.open({path}); });
    }
    if (menu.isEmpty()) menu.addAction("No Files Yet")->setEnabled(false);
}

void listThemes(MainWindow& window, QMenu& menu) {
    const std::pair<const char*, ThemeChoice> themes[] = {
        {"&System", ThemeChoice::System}, {"&Light", ThemeChoice::Light}, {"&Dark", ThemeChoice::Dark}};
    for (const auto& [name, choice] : themes) {
        QAction* action = menu.addAction(name, &window, [picked = choice] {
            applyTheme(picked);
            rememberTheme(picked);
        });
        action->setCheckable(true);
        action->setChecked(choice == themeChoice());
    }
}

void fitPanes(MainWindow& window) {
    for (const Side side : kSides) window.document().view().setCamera(side, {});
}

void listPanels(MainWindow& window, QMenu& menu) {
    for (const Panel& panel : kPanels) {
        auto* widget = window.findChild<QWidget*>(panel.objectName);
        QAction* action = menu.addAction(panel.title, widget, &QWidget::setVisible);
        action->setCheckable(true);
        action->setChecked(!widget->isHidden());
        action->setEnabled(!isPanelIdle(*widget));
    }
}

void listPages(MainWindow& window, QMenu& menu) {
    for (const QString& title : window.pages().titles())
        menu.addAction(title, &window, [&window, title] { window.pages().showPage(title); });
}

void showNextPage(MainWindow& window) {
    Pages& pages = window.pages();
    const QStringList titles = pages.titles();
    pages.showPage(titles[(titles.indexOf(pages.tabText(pages.currentIndex())) + 1) % titles.size()]);
}

void listExamples(MainWindow& window, QMenu& menu) {
    for (const ExampleComparison& example : exampleComparisons())
        menu.addAction(example.title, &window, [&window, &example] { showExample(window.document(), example); });
}

void listLessons(MainWindow& window, QMenu& menu) {
    for (const Workspace& lesson : lessons()) {
        menu.addAction(qText(lesson.title), &window, [&window, &lesson] { window.document().restore(lesson); });
    }
}

void focusBox(MainWindow& window, const char* name) {
    window.findChild<QWidget*>(name)->setFocus(Qt::ShortcutFocusReason);
}

void focusFilter(MainWindow& window) {
    const Settings& settings = window.document().settings();
    const bool audits = settings.listsPairs();
    if (settings.comparison && !audits) return focusBox(window, "otherChoice");
    window.findChild<QWidget*>("tensorList")->show();
    focusBox(window, audits ? "pairFilter" : "filter");
}

void escape(MainWindow& window) {
    window.document().view().setSelection({});
    if (qobject_cast<QLineEdit*>(window.focusWidget()) != nullptr)
        window.panes().canvas(Side::Source).setFocus(Qt::ShortcutFocusReason);
}

void chooseReading(MainWindow& window) {
    if (window.pages().showPage("Readings")) focusBox(window, "readings");
}

void exploreShape(MainWindow& window) {
    const Listing& examples = *window.document().listings().back();
    window.document().choose(examples, findTensor(examples, kAnyShapeExample));
    focusBox(window, "shape");
}

void press(MainWindow& window, const char* button) {
    window.findChild<QAbstractButton*>(button)->click();
}

void pressOnPage(MainWindow& window, const char* page, const char* button) {
    window.pages().showPage(page);
    press(window, button);
}

void showAbout(MainWindow& window) {
    QMessageBox::about(&window, "About layoutscope",
                       "layoutscope " LAYOUTSCOPE_VERSION
                       "\n\nConverts tensors between memory layouts, and shows host and device side by side."
                       "\n\nThis window uses Qt and QCustomPlot, and so falls under the GPL, version 3.");
}

void showControls(MainWindow& window);

constexpr Action kActions[] = {
    {"&File", "&Open…", "Ctrl+O", askToOpenFiles},
    {"&File", "Open &Folder…", "Ctrl+Shift+O", askToOpenFolder},
    {"&File", "Open &Recent", "", nullptr, listRecentFiles},
    {"&File", "Re&load", "F5; Ctrl+R", [](MainWindow& window) { window.document().reload(); }, nullptr, hasFile},
    {"&File", "&Close", "Ctrl+W", [](MainWindow& window) { window.document().closeFile(); }, nullptr, hasFile},
    {"&File"},
    {"&File", "&Save Workspace…", "Ctrl+S", askToSaveWorkspace, nullptr, hasScene, "Export…"},
    {"&File", "&Export Figure…", "Ctrl+E", askToExportFigure, nullptr, hasScene, "Export…"},
    {"&File", "Export Converted or Decoded &Tensor…", "Ctrl+Shift+E", askToExportTensor, nullptr, hasScene, "Export…"},
    {"&File", "Export &Mapping as CSV…", "", askToExportMapping, nullptr, hasScene, "Export…"},
    {"&File", "Save Re&port…", "", askToSaveReport, nullptr, hasReport, "Export…"},
    {"&File", "Save Con&vention…", "", askToSaveConvention, nullptr, hasAudit, "Export…"},
    {"&File"},
    {"&File", "&Quit", "Ctrl+Q", [](MainWindow& window) { window.close(); }},

    {"&Edit", "&Undo", "Ctrl+Z", [](MainWindow& window) { window.document().history().undo(); }, nullptr,
     [](MainWindow& window) { return window.document().history().canUndo(); }},
    {"&Edit", "&Redo", "Ctrl+Shift+Z; Ctrl+Y", [](MainWindow& window) { window.document().history().redo(); }, nullptr,
     [](MainWindow& window) { return window.document().history().canRedo(); }},
    {"&Edit", "&Paste Numbers, Files or a Layout", "Ctrl+V", pasteTensor},
    {"&Edit"},
    {"&Edit", "&Find Tensor", "Ctrl+F", focusFilter},
    {"&Edit", "Choose &Layout", "Ctrl+L",
     [](MainWindow& window) {
         focusBox(window, hasProbe(window)                          ? "reference-from"
                          : window.document().settings().comparison ? "from"
                                                                    : "to");
     }},
    {"&Edit", "Choose &Threads", "Ctrl+Shift+L",
     [](MainWindow& window) {
         if (window.pages().showPage("Threads")) focusBox(window, "threads");
     },
     nullptr, hasConversion},
    {"&Edit", "Choose a R&eading", "Ctrl+K", chooseReading, nullptr,
     [](MainWindow& window) { return window.pages().titles().contains("Readings"); }},
    {"&Edit"},
    {"&Edit", "&Go To…", "Ctrl+G", [](MainWindow& window) { showGoToDialog(window, window.document()); }, nullptr,
     hasScene},
    {"&Edit", "Next &NaN or Infinity", "N", [](MainWindow& window) { selectNextLoss(window.document(), nullptr); }},
    {"&Edit", "Next &Dirty Padding", "D", [](MainWindow& window) { selectNextDirtyPadding(window.document()); }},
    {"&Edit", "&Clear Selection", "Esc", escape},
    {"&Edit", "Cancel &Work", "Ctrl+.", [](MainWindow& window) { window.document().cancel(); }, nullptr,
     [](MainWindow& window) { return window.document().activity().has_value(); }},

    {"&View", "Zoom &In", "+; =; Ctrl++; Ctrl+=", [](MainWindow& window) { window.panes().zoom(1.6); }},
    {"&View", "Zoom &Out", "-; Ctrl+-", [](MainWindow& window) { window.panes().zoom(1 / 1.6); }},
    {"&View", "&Fit", "0; Ctrl+0", fitPanes},
    {"&View", "Show or Hide the Path Through &Memory", "M",
     [](MainWindow& window) {
         window.document().edit([](Settings& settings) { settings.showsPath = !settings.showsPath; });
     },
     nullptr, hasConversion},
    {"&View"},
    {"&View", "&Page", "", nullptr, listPages},
    {"&View", "&Next Page", "F6", showNextPage},
    {"&View", "P&anels", "", nullptr, listPanels},
    {"&View", "&Theme", "", nullptr, listThemes},

    {"&Compare", "With a &File…", "Ctrl+D", compareWithLatest, nullptr, nullptr, "Compare…"},
    {"&Compare", "With a F&older…", "Ctrl+Shift+D",
     [](MainWindow& window) { askToOpenOn(window.document(), Side::Result, true); }},
    {"&Compare", "With Another &Tensor of This File", "", compareWithinFile, nullptr,
     [](MainWindow& window) {
         const Document& document = window.document();
         return hasConversion(window) && hasFile(window) && document.entry() != nullptr &&
                document.sources().listing->tensors.size() > 1;
     }},
    {"&Compare", "&Probe a Packer", "Ctrl+Shift+P",
     [](MainWindow& window) {
         window.document().apply(probing(window.document().settings(), window.document().scene()->conversion));
     },
     nullptr, hasScene},
    {"&Compare", "Sa&ve Probes…", "", [](MainWindow& window) { askToSaveProbes(window.document()); }, nullptr,
     hasProbe},
    {"&Compare"},
    {"&Compare", "Next &Worst Element", "W", [](MainWindow& window) { selectNextWorst(window.document(), 1); }, nullptr,
     hasMeasurement},
    {"&Compare", "P&revious Worst Element", "Shift+W",
     [](MainWindow& window) { selectNextWorst(window.document(), -1); }, nullptr, hasMeasurement},
    {"&Compare", "F&lip the Panes", "F", [](MainWindow& window) { window.panes().flip(); }, nullptr, hasMeasurement},
    {"&Compare", "Decoded or as &Stored", "S", [](MainWindow& window) { press(window, "asStored"); }, nullptr,
     [](MainWindow& window) { return hasMeasurement(window) || hasThreads(window); }},
    {"&Compare", "Sw&ap Reference and Other", "X", [](MainWindow& window) { press(window, "swap"); }, nullptr,
     [](MainWindow& window) { return window.document().settings().comparison && !hasProbe(window); }},
    {"&Compare"},
    {"&Compare", "&Next Failed Pair", "P", [](MainWindow& window) { selectNextFailedPair(window.document()); }, nullptr,
     [](MainWindow& window) { return window.document().audit().list() != nullptr; }},
    {"&Compare", "Pa&ir With…", "", pairByHand, nullptr,
     [](MainWindow& window) {
         const std::shared_ptr<const PairRow>& row = window.document().sources().pair;
         return row && !row->trace && row->pair.reference.entry != nullptr;
     }},

    {"&Tools", "Compare &Backends…", "Ctrl+B",
     [](MainWindow& window) { showBackendDialog(window, window.document().scene()->conversion); }, nullptr,
     hasConversion},
    {"&Tools", "&Dtype Table…", "Ctrl+T", [](MainWindow& window) { showDTypeDialog(window); }},

    {"&Learn", "&Explore a Shape", "Ctrl+N", exploreShape},
    {"&Learn", "&Play or Pause the Steps", "Ctrl+P", [](MainWindow& window) { pressOnPage(window, "Steps", "play"); },
     nullptr, hasConversion},
    {"&Learn", "Export the &Step…", "", [](MainWindow& window) { pressOnPage(window, "Steps", "exportStep"); }, nullptr,
     hasConversion},
    {"&Learn", "Export &All the Steps…", "", [](MainWindow& window) { pressOnPage(window, "Steps", "exportSteps"); },
     nullptr, hasConversion},
    {"&Learn", "Export the &Banks…", "", [](MainWindow& window) { pressOnPage(window, "Threads", "exportBanks"); },
     nullptr, hasThreads},
    {"&Learn", "Export “&Why this layout”…", "",
     [](MainWindow& window) { pressOnPage(window, "Why this layout", "exportAccess"); }, nullptr, hasConversion},
    {"&Learn", "&Copy the Code", "", [](MainWindow& window) { pressOnPage(window, "Code", "copyCode"); }, nullptr,
     hasConversion},
    {"&Learn"},
    {"&Learn", "&Lessons", "", nullptr, listLessons},
    {"&Learn", "E&xamples", "", nullptr, listExamples},

    {"&Help", "&Mouse and Keys…", "F1", showControls},
    {"&Help", "&About…", "", showAbout},
};

void showControls(MainWindow& window) {
    auto* dialog = new TableDialog(window, "Mouse and Keys", {"Does"});
    dialog->setCaption("All panes work alike.");
    dialog->addRow("Point", {"Marks the counterpart in the other pane"});
    dialog->addRow("Click, arrow keys", {"Selects a cell"});
    dialog->addRow("Drag", {"Selects a rectangle"});
    dialog->addRow("Click a label", {"Selects a whole index of an axis"});
    dialog->addRow("Click a chip", {"Moves an axis to rows, columns, tiles or a slider"});
    dialog->addRow("Scroll", {"Zooms about the cursor"});
    dialog->addRow("Double-click", {"Zooms in on a cell that is too small to see"});
    dialog->addRow("Right-drag, Shift+drag", {"Pans"});
    for (const Action& action : kActions) {
        const QList<QKeySequence> keys = QKeySequence::listFromString(action.shortcuts);
        if (*action.shortcuts == '\0') continue;
        dialog->addRow(keys.front().toString(QKeySequence::NativeText),
                       {QString(action.text).remove('&').remove(u'…')});
    }
    dialog->resize(560, 590);
    dialog->show();
}

QAction* addEntry(MainWindow& window, QMenu& menu, const Action& action) {
    const auto isPossible = [&window, &action] { return action.isPossible == nullptr || action.isPossible(window); };
    QAction* entry = menu.addAction(action.text, &window, [&window, &action, isPossible] {
        if (isPossible()) action.run(window);
    });
    entry->setShortcuts(QKeySequence::listFromString(action.shortcuts));
    // Greyed only while the menu is open, so that the shortcut never lags behind the document.
    QObject::connect(&menu, &QMenu::aboutToShow, entry, [entry, isPossible] { entry->setEnabled(isPossible()); });
    QObject::connect(&menu, &QMenu::aboutToHide, entry, [entry] { entry->setEnabled(true); });
    return entry;
}

void addToButton(QBoxLayout& bar, const char* title, QAction& entry) {
    auto* button = bar.parentWidget()->findChild<QPushButton*>(title);
    if (button == nullptr) {
        button = new QPushButton(title);
        button->setObjectName(title);
        bar.insertWidget(0, button);
        QObject::connect(button, &QPushButton::clicked, button, [button] {
            if (button->actions().size() == 1) return button->actions().front()->trigger();
            auto* menu = new QMenu(button);
            menu->setAttribute(Qt::WA_DeleteOnClose);
            menu->addActions(button->actions());
            // Their own menu knows which of them are possible.
            auto* own = static_cast<QMenu*>(button->actions().front()->parent());
            QObject::connect(menu, &QMenu::aboutToShow, own, &QMenu::aboutToShow);
            QObject::connect(menu, &QMenu::aboutToHide, own, &QMenu::aboutToHide);
            menu->popup(button->mapToGlobal(button->rect().bottomRight()) - QPoint(menu->sizeHint().width(), -3));
        });
    }
    button->addAction(&entry);
}

}  // namespace

void installActions(MainWindow& window) {
    auto* corner = new QWidget;
    QHBoxLayout& bar = *new QHBoxLayout(corner);
    bar.setContentsMargins(0, 2, 8, 0);
    std::map<QString, QMenu*> menus;
    for (const Action& action : kActions) {
        QMenu*& menu = menus[action.menu];
        if (menu == nullptr) menu = window.menuBar()->addMenu(action.menu);
        if (action.text == nullptr) {
            menu->addSeparator();
        } else if (action.fillSubmenu != nullptr) {
            QMenu* submenu = menu->addMenu(action.text);
            QObject::connect(submenu, &QMenu::aboutToShow, &window, [&window, &action, submenu] {
                submenu->clear();
                action.fillSubmenu(window, *submenu);
            });
        } else {
            QAction* entry = addEntry(window, *menu, action);
            if (action.button != nullptr) addToButton(bar, action.button, *entry);
        }
    }
    window.menuBar()->setCornerWidget(corner);
}

}  // namespace layoutscope
