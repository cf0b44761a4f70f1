#include "ui/actions.h"

#include <QFileDialog>
#include <QMenuBar>
#include <QMessageBox>
#include <map>

#include "core/io/open.h"
#include "ui/dialogs/backend_dialog.h"
#include "ui/dialogs/dtype_dialog.h"
#include "ui/dialogs/table_dialog.h"
#include "ui/main_window.h"
#include "ui/panels/tensor_list.h"
#include "ui/panes/pane_pair.h"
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
};

QString lastFolder() {
    return recentFiles().isEmpty() ? QString() : QFileInfo(recentFiles().front()).path();
}

void openFiles(MainWindow& window) {
    QStringList filters{"All files (*)"};
    for (const FileFormat& format : fileFormats()) {
        if (!format.extensions.empty()) filters << qText(format.title) + " (" + qText(format.extensions) + ")";
    }
    window.open(QFileDialog::getOpenFileNames(&window, "Open", lastFolder(), filters.join(";;")));
}

void openFolder(MainWindow& window) {
    const QString folder = QFileDialog::getExistingDirectory(&window, "Open Folder", lastFolder());
    if (!folder.isEmpty()) window.open({folder});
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

void focusTarget(MainWindow& window) {
    window.findChild<QWidget*>("to")->setFocus(Qt::ShortcutFocusReason);
}

void compare(MainWindow& window) {
    if (const Scene* scene = window.document().scene()) showBackendDialog(window, scene->conversion);
}

void showAbout(MainWindow& window) {
    QMessageBox::about(&window, "About layoutscope",
                       "layoutscope " LAYOUTSCOPE_VERSION
                       "\n\nConverts tensors between memory layouts, and shows host and device side by side."
                       "\n\nThis window uses Qt and QCustomPlot, and so falls under the GPL, version 3.");
}

void showControls(MainWindow& window);

constexpr Action kActions[] = {
    {"&File", "&Open…", "Ctrl+O", openFiles},
    {"&File", "Open &Folder…", "Ctrl+Shift+O", openFolder},
    {"&File", "Open &Recent", "", nullptr, listRecentFiles},
    {"&File"},
    {"&File", "&Quit", "Ctrl+Q", [](MainWindow& window) { window.close(); }},
    {"&Edit", "&Find Tensor", "Ctrl+F", [](MainWindow& window) { window.tensorList().focusFilter(); }},
    {"&Edit", "Choose &Layout", "Ctrl+L", focusTarget},
    {"&Edit", "&Clear Selection", "Esc", [](MainWindow& window) { window.document().view().setSelection({}); }},
    {"&View", "Zoom &In", "+; =; Ctrl++; Ctrl+=", [](MainWindow& window) { window.panes().zoom(1.6); }},
    {"&View", "Zoom &Out", "-; Ctrl+-", [](MainWindow& window) { window.panes().zoom(1 / 1.6); }},
    {"&View", "&Fit", "0; Ctrl+0", fitPanes},
    {"&View"},
    {"&View", "&Theme", "", nullptr, listThemes},
    {"&Tools", "Compare &Backends…", "Ctrl+B", compare},
    {"&Tools", "&Dtype Table…", "Ctrl+T", [](MainWindow& window) { showDTypeDialog(window); }},
    {"&Help", "&Mouse and Keys…", "F1", showControls},
    {"&Help", "&About…", "", showAbout},
};

void showControls(MainWindow& window) {
    auto* dialog = new TableDialog(window, "Mouse and Keys", {"Does"});
    dialog->setCaption("Both panes work alike.");
    dialog->addRow("Point", {"Marks the counterpart in the other pane"});
    dialog->addRow("Click, arrow keys", {"Selects a cell"});
    dialog->addRow("Drag", {"Selects a rectangle"});
    dialog->addRow("Click a label", {"Selects a whole index of an axis"});
    dialog->addRow("Click a chip", {"Moves an axis to rows, columns, tiles or a slider"});
    dialog->addRow("Scroll", {"Zooms about the cursor"});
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

}  // namespace

void installActions(MainWindow& window) {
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
            menu->addAction(action.text, &window, [&window, &action] { action.run(window); })
                ->setShortcuts(QKeySequence::listFromString(action.shortcuts));
        }
    }
}

}  // namespace layoutscope
