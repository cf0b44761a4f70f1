#include "ui/preferences.h"

#include <QSettings>
#include <QSplitter>

namespace layoutscope {
namespace {

constexpr auto kHiddenBeforeIdle = "hiddenBeforeIdle";

}  // namespace

QStringList recentFiles() {
    return QSettings().value("recentFiles").toStringList();
}

void rememberFile(const QString& path) {
    constexpr int kMostFiles = 10;
    QStringList files = recentFiles();
    files.removeAll(path);
    files.prepend(path);
    QSettings().setValue("recentFiles", files.mid(0, kMostFiles));
}

ThemeChoice rememberedTheme() {
    return themeNamed(QSettings().value("theme").toString());
}

void rememberTheme(ThemeChoice choice) {
    QSettings().setValue("theme", choice == ThemeChoice::Light  ? "light"
                                  : choice == ThemeChoice::Dark ? "dark"
                                                                : "system");
}

bool isPanelIdle(const QWidget& panel) {
    return panel.property(kHiddenBeforeIdle).isValid();
}

void setPanelIdle(QWidget& panel, bool idle) {
    const QVariant chosen = panel.property(kHiddenBeforeIdle);
    if (chosen.isValid() == idle) return;
    panel.setProperty(kHiddenBeforeIdle,
                      idle ? panel.testAttribute(Qt::WA_WState_ExplicitShowHide) && panel.isHidden() : QVariant());
    panel.setHidden(idle || chosen.toBool());
}

void rememberGeometry(const QWidget& window) {
    QSettings settings;
    settings.setValue("version", 1);
    settings.setValue("geometry/window", window.saveGeometry());
    for (const QSplitter* splitter : window.findChildren<QSplitter*>()) {
        settings.setValue("geometry/" + splitter->objectName(), splitter->saveState());
    }
    for (const Panel& panel : kPanels) {
        const auto* widget = window.findChild<QWidget*>(panel.objectName);
        const QVariant chosen = widget->property(kHiddenBeforeIdle);
        settings.setValue(QString("hidden/") + panel.objectName, chosen.isValid() ? chosen : widget->isHidden());
    }
}

void restoreGeometry(QWidget& window) {
    const QSettings settings;
    window.restoreGeometry(settings.value("geometry/window").toByteArray());
    for (QSplitter* splitter : window.findChildren<QSplitter*>()) {
        splitter->restoreState(settings.value("geometry/" + splitter->objectName()).toByteArray());
    }
    for (const Panel& panel : kPanels) {
        if (settings.value(QString("hidden/") + panel.objectName).toBool())
            window.findChild<QWidget*>(panel.objectName)->hide();
    }
}

}  // namespace layoutscope
