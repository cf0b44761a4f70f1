#include <QtWidgets/qtestsupport_widgets.h>
#include <QClipboard>
#include <QListWidget>
#include <QMimeData>
#include <QRegularExpression>
#include <random>

#include "core/analysis/probe/probe_code.h"
#include "tests/ui/window_fixture.h"
#include "ui/explain/side_by_side.h"

namespace layoutscope {
namespace {

/// Works the Explain or the Probe window, through its native handle.
class ToolWindowTest : public WindowTest {
protected:
    void openTool(const QString& entry, const char* name) {
        openMenu("Tools");
        pickFromMenu(entry);
        tool = &widget(name);
        ASSERT_TRUE(QTest::qWaitForWindowActive(tool));
        settle();
    }
    void clickOn(const QWidget& target, QPoint point) {
        QTest::mouseClick(tool->windowHandle(), Qt::LeftButton, {}, target.mapTo(tool, point));
        settle();
    }
    void clickOn(const char* name) { clickOn(widget(name), widget(name).rect().center()); }
    void type(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
        QTest::keyClick(tool->windowHandle(), key, modifiers);
        settle();
    }
    void dropOnTool(const QStringList& paths) {
        QMimeData data;
        data.setUrls(QUrl::fromStringList(QStringList(paths).replaceInStrings(QRegularExpression("^"), "file://")));
        QDragEnterEvent entering({50, 50}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QApplication::sendEvent(tool, &entering);
        QDropEvent dropping({50, 50}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QApplication::sendEvent(tool, &dropping);
        settle();
    }
    [[nodiscard]] SideBySide& panes() const { return widget<SideBySide>("sideBySide"); }
    [[nodiscard]] QColor colourOf(std::size_t place, std::int64_t position) const {
        PairPane& pane = panes().pane(place);
        return pane.grab().toImage().pixelColor(
            (pane.areaOfSlot(position).value().topLeft() + QPointF(3, 3)).toPoint());
    }

    /// Writes values in logical order as a device buffer.
    [[nodiscard]] QString writePacked(const QString& name, const std::vector<double>& values, const Shape& shape,
                                      DType dtype, std::string_view text) const {
        const Layout layout = Layout::make(text, shape, dtype);
        std::vector<double> slots(layout.slotCount());
        for (std::int64_t i = 0; i < std::ssize(values); ++i) slots[layout.slotOf(unflatten(shape, i))] = values[i];
        return writeTensor(name, slots, dtype, {layout.slotCount()});
    }

    QWidget* tool = nullptr;
};

class ExplainWindowTest : public ToolWindowTest {
protected:
    ExplainWindowTest() : values(elementCount(shape)) {
        std::mt19937_64 random(1);
        std::uniform_real_distribution<double> uniform(-1, 1);
        for (double& value : values) value = uniform(random);
        reference = writeTensor("a.npy", values, DType::Float32, shape);
    }

    Shape shape{1, 20, 4, 6};
    std::vector<double> values;
    QString reference;
};

TEST_F(ExplainWindowTest, TwoDroppedFilesAreExplainedAndShownSideBySide) {
    values[100] += 3;
    values[7] -= 2;
    drop(writePacked("out.bin", values, shape, DType::Float16, "NC1HWC0"));
    drop(reference);
    openTool("Explain", "explainWindow");
    EXPECT_EQ(text("referenceChoice"), "a.npy");
    EXPECT_EQ(text("verdict"), "Partial");
    EXPECT_TRUE(says("account", "layout NC1HWC0, as float16"));
    EXPECT_EQ(colourOf(0, 50), colourOf(1, 50));
    EXPECT_NE(colourOf(0, 100), colourOf(1, 100));

    type(Qt::Key_W);
    EXPECT_TRUE(says("pairReadout", "[0, 4, 0, 4]"));
    type(Qt::Key_W);
    EXPECT_TRUE(says("pairReadout", "[0, 0, 1, 1]"));
    type(Qt::Key_W, Qt::ShiftModifier);
    EXPECT_EQ(panes().state().selection, 100);

    clickOn(panes().pane(2), panes().pane(2).areaOfSlot(50).value().center().toPoint());
    EXPECT_EQ(panes().state().selection, 50);
    const QColor decoded = colourOf(1, 100);
    type(Qt::Key_F);
    EXPECT_EQ(colourOf(0, 100), decoded);

    const double before = panes().pane(0).areaOfSlot(50).value().width();
    type(Qt::Key_Plus);
    EXPECT_GT(panes().pane(0).areaOfSlot(50).value().width(), before);
    EXPECT_EQ(panes().pane(0).areaOfSlot(50), panes().pane(2).areaOfSlot(50));

    clickOn("copyToolCode");
    EXPECT_TRUE(QGuiApplication::clipboard()->text().contains("x.transpose(0, 1, 4, 2, 3)"));
}

TEST_F(ExplainWindowTest, PickingAnotherReadingShowsIt) {
    openTool("Explain", "explainWindow");
    EXPECT_TRUE(says("account", "Drop a reference"));
    dropOnTool({reference, writePacked("b.bin", values, shape, DType::Float32, "NHWC")});
    EXPECT_EQ(text("verdict"), "Explained");
    EXPECT_EQ(panes().state().pair->comparison.maxAbsError, 0);
    auto& readings = widget<QListWidget>("readings");
    ASSERT_EQ(readings.count(), 2);
    EXPECT_FALSE(says("account", "labelled"));
    EXPECT_FALSE(readings.item(1)->icon().isNull());
    clickOn(*readings.viewport(), readings.visualItemRect(readings.item(1)).center());
    EXPECT_TRUE(says("account", "does not account for the values"));
    EXPECT_GT(panes().state().pair->comparison.maxAbsError, 1);

    clickOn("swap");
    EXPECT_TRUE(says("toolProblem", "b.bin"));
    EXPECT_EQ(readings.count(), 0);
}

TEST_F(ExplainWindowTest, MissingValuesAreShownAsTheyAreAndCountInTheError) {
    auto zeroed = values;
    double largest = 0;
    for (std::size_t i = 0; i < zeroed.size(); i += shape.back())
        largest = std::max<double>(largest, std::abs(std::exchange(zeroed[i], 0)));
    openTool("Explain", "explainWindow");
    dropOnTool({reference, writePacked("b.bin", zeroed, shape, DType::Float32, "plain")});
    EXPECT_TRUE(says("account", "missing (0 instead)"));
    EXPECT_EQ(panes().state().pair->comparison.otherSpecials.nan, 0);
    EXPECT_FLOAT_EQ(panes().state().pair->comparison.maxAbsError, largest);
}

TEST_F(ExplainWindowTest, TheDecodedTensorIsSavedInTheReferencesOrder) {
    drop(reference);
    drop(writePacked("b.bin", values, shape, DType::Float32, "NC1HWC0"));
    openTool("Explain", "explainWindow");
    clickOn("saveRestored");
    answerFileDialog(folder.filePath("decoded"));
    EXPECT_TRUE(says("writeNotice", "Wrote " + folder.filePath("decoded.npy").toStdString()));
    EXPECT_EQ(text("verdict"), "Explained");
    EXPECT_TRUE(bytesOf("decoded.npy") == bytesOf("a.npy"));
}

TEST_F(ExplainWindowTest, CancelLeavesNoVerdict) {
    drop(reference);
    drop(writePacked("b.bin", values, shape, DType::Float32, "NHWC"));
    openTool("Explain", "explainWindow");
    QTest::mouseClick(&widget("explainAgain"), Qt::LeftButton);
    QTest::mouseClick(&widget("cancelTool"), Qt::LeftButton);
    settle();
    EXPECT_EQ(text("verdict"), "Cancelled");
    EXPECT_EQ(panes().state().pair, nullptr);
}

TEST_F(ToolWindowTest, ProbeAdvisesOnTheShapeAndShowsWhereAPackerDeparts) {
    openTool("Probe", "probeWindow");
    EXPECT_TRUE(says("probeAdvice", "n is 1"));
    const QWidget& remedy = *widget("probeAdvice").findChildren<QWidget*>().value(1);
    ASSERT_EQ(remedy.property("text"), "Use 2,20,4,6");
    clickOn(remedy, remedy.rect().center());
    EXPECT_EQ(text("probeShape"), "2,20,4,6");

    const Shape shape{2, 20, 4, 6};
    const std::vector<double> probe = ElementStream(ProbeCode(shape, DType::Float16).probe(0)).values({0, 960});
    dropOnTool({writePacked("bad.bin", probe, shape, DType::Float16, "n (c1 c0) h w -> c1 n h w c0, c0=16")});
    EXPECT_EQ(text("verdict"), "Departs");
    EXPECT_TRUE(says("account",
                     "Slot 384, at [0, 1, 0, 0, 0], should hold element [0, 16, 0, 0] but holds element [1, 0, 0, 0]"));
    EXPECT_EQ(panes().state().selection, 384);

    dropOnTool({writePacked("good.bin", probe, shape, DType::Float16, "NC1HWC0")});
    EXPECT_EQ(text("verdict"), "As intended");
    clickOn("copyToolCode");
    EXPECT_TRUE(
        QGuiApplication::clipboard()->text().contains("--shape 2,20,4,6 --dtype float16 --to NC1HWC0 --check "));
}

}  // namespace
}  // namespace layoutscope
