#pragma once

#include <gtest/gtest.h>

#include <QtCore/qtestsupport_core.h>
#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>
#include <QTemporaryDir>

#include "ui/main_window.h"
#include "ui/panes/canvas.h"
#include "ui/panes/linked_panes.h"

namespace layoutscope {

/// A window on the first example, float32 [1, 20, 4, 6] to float16 NC1HWC0, and a user's ways of working it.
class WindowTest : public testing::Test {
protected:
    void SetUp() override;

    /// Waits for all background work.
    void settle();

    template <typename Widget = QWidget>
    [[nodiscard]] Widget& widget(const char* name) const {
        return dynamic_cast<Widget&>(widgetNamed(name));
    }
    /// Of a label or a box; for any other widget, of its first label. Empty if it is hidden.
    [[nodiscard]] std::string text(const char* name) const;
    [[nodiscard]] testing::AssertionResult says(const char* name, std::string_view part) const;

    /// The same, after as long as it takes.
    [[nodiscard]] testing::AssertionResult comesToSay(const char* name, std::string_view part) const;

    /// Presses a key in the window, and waits for the work that it starts.
    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {});
    /// Clicks a tab.
    void showPage(const QString& title);
    /// Pastes a path into the file dialog that is open, and presses Enter.
    void answerFileDialog(const QString& path);
    /// Opens a box's list; choose() then picks from it.
    void openList(const char* box);
    void choose(const char* box, const QString& choice);
    /// Replaces a box's text and presses Enter.
    void enter(const char* box, const QString& typed);
    /// Clicks the row that starts with `choice` in the list that is open.
    void pick(const QString& choice);
    /// Clicks the entry that starts with `entry` in the menu that is open.
    static void pickFromMenu(const QString& entry);
    void openMenu(const QString& title);

    [[nodiscard]] Canvas& canvas(Side side) const { return window.panes().canvas(side); }
    /// These take a point of the window, and go through its native handle as the user's mouse does.
    [[nodiscard]] QPoint pointOf(Side side, const Index& index) const;
    void moveTo(QPoint point);
    void click(QPoint point);
    void drag(QPoint from, QPoint to, Qt::MouseButton button = Qt::LeftButton);
    void scroll(QPoint point, int notches);
    [[nodiscard]] QColor colourAt(QPoint point);

    /// Writes `slots` as a device buffer; the extension picks the format.
    [[nodiscard]] QString writeTensor(const QString& name, const std::vector<double>& slots, DType dtype,
                                      const Shape& shape, std::string_view layout = "plain") const;
    [[nodiscard]] QString writeBytes(const QString& name, const QByteArray& bytes) const;
    /// "no file" if there is none.
    [[nodiscard]] QByteArray bytesOf(const QString& name) const;
    /// Writes values in logical order as a device buffer with no shape.
    [[nodiscard]] QString writePacked(const QString& name, const std::vector<double>& values, const Shape& shape,
                                      DType dtype, std::string_view layout) const;
    /// `across` is the share of the window's width at which they land.
    void drop(const QStringList& paths, double across = 0.25);
    void drop(const QString& path, double across = 0.25) { drop(QStringList{path}, across); }
    /// Clicks the middle of a widget, and waits for the work that it starts.
    void clickOn(const char* name);
    /// Presses Tab until the widget has the focus.
    void tabTo(const char* name);
    /// With the keyboard alone, into whatever has the focus.
    void type(const QString& typed);

    QTemporaryDir folder;
    Document document;
    MainWindow window{document};

private:
    [[nodiscard]] QWidget& widgetNamed(const char* name) const;
};

}  // namespace layoutscope
