#include "tests/ui/window_fixture.h"

#include <QtWidgets/qtestsupport_widgets.h>
#include <QAbstractItemView>
#include <QClipboard>
#include <QLabel>
#include <QLineEdit>
#include <QMenuBar>
#include <QMimeData>
#include <QPointer>
#include <QTabBar>

#include "core/io/tensor_writer.h"
#include "tests/core/analysis/values.h"
#include "ui/pages.h"
#include "ui/theme.h"

namespace layoutscope {

void WindowTest::SetUp() {
    applyTheme(ThemeChoice::Light);
    window.resize(1280, 720);
    window.show();
    ASSERT_TRUE(QTest::qWaitForWindowActive(&window));
    document.start({});
    settle();
}

void WindowTest::settle() {
    for (int round = 0; round < 3; ++round) {
        QCoreApplication::processEvents();
        ASSERT_TRUE(QTest::qWaitFor([] { return !LatestJob::anyBusy(); }, 120'000));
    }
}

QWidget& WindowTest::widgetNamed(const char* name) const {
    auto* found = window.findChild<QWidget*>(name);
    if (found == nullptr) throw std::logic_error(std::string("no widget is called ") + name);
    return *found;
}

std::string WindowTest::text(const char* name) const {
    QWidget& found = widgetNamed(name);
    if (!found.isVisible() || found.size().isEmpty()) return {};
    const QVariant own = found.property("text");
    return (own.isValid() ? own.toString() : found.findChild<QLabel*>()->text()).replace(u'\u00A0', ' ').toStdString();
}

testing::AssertionResult WindowTest::says(const char* name, std::string_view part) const {
    return testing::AssertionResult(text(name).find(part) != std::string::npos) << name << " says: " << text(name);
}

testing::AssertionResult WindowTest::comesToSay(const char* name, std::string_view part) const {
    std::ignore = QTest::qWaitFor([&] { return static_cast<bool>(says(name, part)); }, 30'000);
    return says(name, part);
}

void WindowTest::press(Qt::Key key, Qt::KeyboardModifiers modifiers) {
    window.activateWindow();
    ASSERT_TRUE(QTest::qWaitForWindowActive(&window));
    QTest::keyClick(window.windowHandle(), key, modifiers);
    settle();
}

void WindowTest::showPage(const QString& title) {
    QTabBar* tabs = window.pages().tabBar();
    for (int tab = 0; tab < tabs->count(); ++tab) {
        if (tabs->tabText(tab) == title) click(tabs->mapTo(&window, tabs->tabRect(tab).center()));
    }
    settle();
}

void WindowTest::answerFileDialog(const QString& path) {
    const QPointer<QWidget> dialog = QApplication::activeModalWidget();
    ASSERT_TRUE(dialog && QTest::qWaitForWindowActive(dialog));
    auto* name = dialog->findChild<QLineEdit*>("fileNameEdit");
    QApplication::clipboard()->setText(path);
    for (const Qt::Key key : {Qt::Key_A, Qt::Key_V}) QTest::keyClick(name, key, Qt::ControlModifier);
    if (QWidget* completions = QApplication::activePopupWidget()) completions->hide();
    QTest::keyClick(name, Qt::Key_Return);
    // Later keys must not reach a dialog in which Delete removes files.
    if (dialog && dialog->isVisible())
        throw std::logic_error("the file dialog did not take " + name->text().toStdString());
    settle();
}

void WindowTest::openList(const char* box) {
    click(widget(box).mapTo(&window, QPoint(widget(box).width() - 8, 10)));
}

void WindowTest::choose(const char* box, const QString& choice) {
    openList(box);
    pick(choice);
}

void WindowTest::enter(const char* box, const QString& typed) {
    click(widget(box).mapTo(&window, QPoint(8, 10)));
    QTest::keyClick(window.windowHandle(), Qt::Key_A, Qt::ControlModifier);
    QTest::keyClick(window.windowHandle(), Qt::Key_Delete);
    const auto receiver = [&] {
        return QApplication::activePopupWidget() ? QApplication::activePopupWidget() : &widget(box);
    };
    for (const QChar key : typed) QTest::keyClicks(receiver(), key);
    QTest::keyClick(receiver(), Qt::Key_Return);
    settle();
}

void WindowTest::pick(const QString& choice) {
    auto* list = qobject_cast<QAbstractItemView*>(QApplication::activePopupWidget());
    ASSERT_NE(list, nullptr);
    const QModelIndexList rows = list->model()->match(list->model()->index(0, 0), Qt::DisplayRole, choice);
    ASSERT_FALSE(rows.isEmpty());
    list->scrollTo(rows[0]);
    QTest::mouseClick(list->viewport(), Qt::LeftButton, {}, list->visualRect(rows[0]).center());
    settle();
}

void WindowTest::pickFromMenu(const QString& entry) {
    auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    ASSERT_NE(menu, nullptr);
    for (QAction* action : menu->actions()) {
        if (!action->text().remove('&').startsWith(entry)) continue;
        const QMenu* submenu = action->menu();
        QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(action).center());
        ASSERT_TRUE(QTest::qWaitFor([submenu] { return submenu == nullptr || submenu->isVisible(); }));
        return;
    }
    FAIL() << "no entry " << entry.toStdString();
}

void WindowTest::openMenu(const QString& title) {
    QMenuBar* bar = window.menuBar();
    for (QAction* action : bar->actions()) {
        if (action->text().remove('&') == title)
            QTest::mouseClick(bar, Qt::LeftButton, {}, bar->actionGeometry(action).center());
    }
}

QPoint WindowTest::pointOf(Side side, const Index& index) const {
    const std::int64_t slot = flatten(document.scene()->buffers[side].layout.deviceShape(), index);
    return canvas(side).mapTo(&window, canvas(side).areaOfSlot(slot).value().center().toPoint());
}

void WindowTest::moveTo(QPoint point) {
    QTest::mouseMove(window.windowHandle(), point);
}

void WindowTest::click(QPoint point) {
    moveTo(point);
    QTest::mouseClick(window.windowHandle(), Qt::LeftButton, {}, point);
}

void WindowTest::drag(QPoint from, QPoint to, Qt::MouseButton button) {
    moveTo(from);
    QTest::mousePress(window.windowHandle(), button, {}, from);
    moveTo(to);
    QTest::mouseRelease(window.windowHandle(), button, {}, to);
    settle();
}

void WindowTest::scroll(QPoint point, int notches) {
    QWidget* under = window.childAt(point);
    QWheelEvent wheel(under->mapFrom(&window, point), window.mapToGlobal(point), {}, {0, 120 * notches}, {}, {},
                      Qt::NoScrollPhase, false);
    QApplication::sendEvent(under, &wheel);
    settle();
}

QColor WindowTest::colourAt(QPoint point) {
    return window.grab({point, QSize(1, 1)}).toImage().pixelColor(0, 0);
}

QString WindowTest::writeTensor(const QString& name, const std::vector<double>& slots, DType dtype, const Shape& shape,
                                std::string_view layout) const {
    const Tensor tensor = tensorOfValues(slots, dtype, shape, layout);
    TensorWriter writer(folder.filePath(name).toStdString(), "x", dtype, tensor.layout(), {});
    writer.write(tensor.stored().footprint());
    writer.commit();
    return folder.filePath(name);
}

QString WindowTest::writeBytes(const QString& name, const QByteArray& bytes) const {
    QFile file(folder.filePath(name));
    EXPECT_TRUE(file.open(QIODevice::WriteOnly));
    file.write(bytes);
    return file.fileName();
}

QByteArray WindowTest::bytesOf(const QString& name) const {
    QFile file(folder.filePath(name));
    return file.open(QIODevice::ReadOnly) ? file.readAll() : "no file";
}

QString WindowTest::writePacked(const QString& name, const std::vector<double>& values, const Shape& shape, DType dtype,
                                std::string_view layout) const {
    const Layout packed = Layout::make(layout, shape, dtype);
    std::vector<double> slots(packed.slotCount());
    for (std::int64_t i = 0; i < std::ssize(values); ++i) slots[packed.slotOf(unflatten(shape, i))] = values[i];
    return writeTensor(name, slots, dtype, {packed.slotCount()});
}

void WindowTest::drop(const QStringList& paths, double across) {
    QList<QUrl> urls;
    for (const QString& path : paths) urls << QUrl::fromLocalFile(path);
    QMimeData data;
    data.setUrls(urls);
    const QPoint point(qRound(window.width() * across), window.height() / 2);
    QDragEnterEvent entering(point, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(&window, &entering);
    ASSERT_TRUE(entering.isAccepted());
    ASSERT_TRUE(widget("dropZones").isVisible());
    QDropEvent dropping(point, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(&window, &dropping);
    settle();
}

void WindowTest::clickOn(const char* name) {
    ASSERT_TRUE(widget(name).isVisible()) << name;
    click(widget(name).mapTo(&window, widget(name).rect().center()));
    settle();
}

void WindowTest::tabTo(const char* name) {
    window.activateWindow();
    ASSERT_TRUE(QTest::qWaitForWindowActive(&window));
    for (int stop = 0; stop < 80 && !widget(name).hasFocus(); ++stop)
        QTest::keyClick(window.windowHandle(), Qt::Key_Tab);
    ASSERT_TRUE(widget(name).hasFocus()) << name;
}

void WindowTest::type(const QString& typed) {
    const auto receiver = [] {
        return QApplication::activePopupWidget() ? QApplication::activePopupWidget() : QApplication::focusWidget();
    };
    for (const QChar key : typed)
        key == '\n' ? QTest::keyClick(receiver(), Qt::Key_Return) : QTest::keyClicks(receiver(), key);
    settle();
}

}  // namespace layoutscope

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    // The user's own preferences and layouts are neither read nor written.
    const QTemporaryDir home;
    qputenv("XDG_CONFIG_HOME", home.path().toLocal8Bit());
    qputenv("XDG_CACHE_HOME", home.path().toLocal8Bit());
    qputenv("XDG_RUNTIME_DIR", home.path().toLocal8Bit());
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    return RUN_ALL_TESTS();
}
