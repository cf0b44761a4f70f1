// Undo, going to places, files that change, workspaces and export.

#include <QClipboard>
#include <QDir>
#include <QPushButton>
#include <QSplitter>
#include <cmath>

#include "core/io/open.h"
#include "tests/core/analysis/values.h"
#include "tests/ui/window_fixture.h"
#include "ui/preferences.h"

namespace layoutscope {
namespace {

using enum Side;

class Habits : public WindowTest {
protected:
    void goTo(Qt::Key kind, const QString& place) {
        press(Qt::Key_G, Qt::ControlModifier);
        QWidget* dialog = QApplication::activeModalWidget();
        ASSERT_TRUE(dialog != nullptr && QTest::qWaitForWindowActive(dialog));
        QTest::keyClick(dialog->windowHandle(), kind, Qt::AltModifier);
        QTest::qWait(200);  // A mnemonic clicks its button after an animation.
        QTest::keyClicks(&widget("destination"), place);
        QTest::keyClick(&widget("destination"), Qt::Key_Return);
        settle();
    }
};

TEST_F(Habits, UndoAndRedoWorkFromInsideABox) {
    enter("to", "NHWC");
    enter("cast", "int8");
    press(Qt::Key_Z, Qt::ControlModifier);
    EXPECT_EQ(text("cast") + " " + text("to"), "float16 NHWC");
    press(Qt::Key_Z, Qt::ControlModifier);
    EXPECT_EQ(document.scene()->conversion.layout.text(), "NC1HWC0");
    press(Qt::Key_Z, Qt::ControlModifier | Qt::ShiftModifier);
    EXPECT_EQ(text("to"), "NHWC");
}

TEST_F(Habits, UndoOpensAClosedFileAgain) {
    drop(writeTensor("x.npy", {1, 2}, DType::Int8, {2}));
    press(Qt::Key_W, Qt::ControlModifier);
    EXPECT_EQ(document.listings().size(), 1);
    press(Qt::Key_Z, Qt::ControlModifier);
    EXPECT_EQ(text("range"), "1 … 2");
}

TEST_F(Habits, GoesToAnIndexAndAByteAndSaysWhatIsOutOfRange) {
    goTo(Qt::Key_I, "0 17 2 3");
    EXPECT_EQ(text("resultOffset"), "625 (byte 1250)");
    goTo(Qt::Key_B, "0x23");
    EXPECT_EQ(text("sourceIndex"), "0, 1, 0, 1");
    goTo(Qt::Key_D, "768");
    EXPECT_TRUE(says("destinationProblem", "0 to 767"));
}

TEST_F(Habits, OneKeyVisitsEachNanCloseUp) {
    std::vector<double> values(1'000'000, 1);
    values[613'377] = NAN;
    values[900'001] = -INFINITY;
    drop(writeTensor("big.npy", values, DType::Float32, {1000, 1000}));
    for (const char* index : {"613, 377", "900, 1", "613, 377"}) {
        press(Qt::Key_N);
        EXPECT_EQ(text("sourceIndex"), index);
    }
    EXPECT_GE(canvas(Source).areaOfSlot(613'377).value().width(), 10);
    EXPECT_TRUE(window.panes().link());
    press(Qt::Key_D);
    EXPECT_EQ(text("announcement"), "There is no dirty padding");
}

TEST_F(Habits, AFileMayBeRewrittenCutShortAndDeletedWhileOpen) {
    const QString path = writeTensor("x.npy", counting(10'000), DType::Float32, {100, 100});
    drop(path);
    scroll(pointOf(Source, {40, 40}), 6);
    click(pointOf(Source, {40, 41}));
    const Framing before = document.view().framing();

    std::ignore = writeTensor("x.npy", std::vector<double>(10'000, 7), DType::Float32, {100, 100});
    EXPECT_TRUE(comesToSay("sourceValue", "7"));
    EXPECT_EQ(document.view().framing(), before);

    QFile::resize(path, 300);
    EXPECT_TRUE(comesToSay("problem", "x.npy"));
    QFile::remove(path);
    EXPECT_TRUE(comesToSay("problem", "is gone"));
    moveTo(pointOf(Source, {41, 41}));
    EXPECT_EQ(text("sourceValue"), "7");

    std::ignore = writeTensor("x.npy", counting(10'000), DType::Float32, {100, 100});
    EXPECT_TRUE(comesToSay("range", "9999"));
    EXPECT_EQ(text("problem"), "");
}

TEST_F(Habits, TroubleWithASceneEndsWithIt) {
    drop(writeTensor("x.npy", counting(600), DType::Float32, {20, 30}));
    document.edit([](Settings& settings) { settings.target.to = "FRACTAL_NZ"; });
    document.reportSceneFailure("about the old scene");
    ASSERT_TRUE(QTest::qWaitFor([this] { return !document.activity(); }));
    EXPECT_EQ(text("problem"), "");
    document.reportSceneFailure("about the new scene");
    EXPECT_TRUE(says("problem", "about the new scene"));
}

TEST_F(Habits, AHugeFileMayBeCutShortRetargetedAndClosedInTheMiddleOfAJob) {
    const QString path = writeBytes("huge.bin", {});
    QFile::resize(path, qint64{1} << 33);
    document.start({.path = path.toStdString(),
                    .input = {.dtype = "float16", .shape = "65536,65536"},
                    .target = {.to = "FRACTAL_NZ"}});
    ASSERT_TRUE(comesToSay("run", "pieces"));
    document.edit([](Settings& settings) { settings.target.to = "FRACTAL_ZZ"; });
    ASSERT_TRUE(comesToSay("pattern", "m1 n1 m0 n0"));
    ASSERT_TRUE(document.activity());
    QFile::resize(path, 10);
    moveTo(canvas(Result).mapTo(&window, canvas(Result).rect().center()));
    EXPECT_TRUE(QTest::qWaitFor([this] { return document.problem().has_value(); }, 60'000));
    press(Qt::Key_W, Qt::ControlModifier);
    EXPECT_EQ(text("shape"), "1, 20, 4, 6");
}

TEST_F(Habits, AWorkspaceMovesWithItsFileAndAsksForOneThatIsLost) {
    ASSERT_TRUE(QDir(folder.path()).mkpath("mine"));
    drop(writeTensor("mine/x.npy", counting(600), DType::Float32, {20, 30}));
    enter("to", "FRACTAL_NZ");
    scroll(pointOf(Source, {10, 10}), 4);
    drag(pointOf(Source, {10, 10}), pointOf(Source, {11, 12}));
    showPage("Cast");
    const Framing saved = document.view().framing();
    press(Qt::Key_S, Qt::ControlModifier);
    answerFileDialog(folder.filePath("mine/view"));
    press(Qt::Key_W, Qt::ControlModifier);
    showPage("Charts");

    ASSERT_TRUE(QDir(folder.path()).rename("mine", "yours"));
    drop(folder.filePath("yours/view.layoutscope"));
    EXPECT_EQ(document.view().framing(), saved);
    EXPECT_EQ(text("largestError"), "0");
    press(Qt::Key_W, Qt::ControlModifier);

    ASSERT_TRUE(QFile::rename(folder.filePath("yours/x.npy"), folder.filePath("moved.npy")));
    drop(folder.filePath("yours/view.layoutscope"));
    EXPECT_TRUE(says("problem", "yours/x.npy, which is not there"));
    QTest::mouseClick(widget("problem").findChild<QPushButton*>(), Qt::LeftButton);
    answerFileDialog(folder.filePath("moved.npy"));
    EXPECT_EQ(text("to"), "FRACTAL_NZ");
    EXPECT_EQ(document.view().framing(), saved);
}

TEST_F(Habits, ExportsTheTensorAndTheSelectionsMapping) {
    drop(writeTensor("x.npy", {1, 2, 3, 4, 5, 6}, DType::UInt8, {2, 3}));
    enter("cast", "uint8");
    enter("to", "h w -> w h, h=3");
    press(Qt::Key_E, Qt::ControlModifier | Qt::ShiftModifier);
    answerFileDialog(folder.filePath("out.bin"));
    EXPECT_EQ(bytesOf("out.bin"), QByteArray("\1\4\0\2\5\0\3\6\0", 9));

    click(pointOf(Source, {1, 2}));
    QTest::mouseClick(&widget("Export…"), Qt::LeftButton);
    pickFromMenu("Export Mapping");
    answerFileDialog(folder.filePath("map"));
    EXPECT_TRUE(bytesOf("map.csv").endsWith("device_value\n1,2,5,5,6,7,7,6\n")) << bytesOf("map.csv").toStdString();

    enter("to", "nonsense");
    press(Qt::Key_E, Qt::ControlModifier | Qt::ShiftModifier);
    answerFileDialog(folder.filePath("stale.bin"));
    EXPECT_EQ(bytesOf("stale.bin"), "no file");
    EXPECT_TRUE(says("announcement", "Nothing was written"));
}

TEST_F(Habits, PrintedNumbersCanBePasted) {
    QApplication::clipboard()->setText("tensor([[ 1.5, -2.0,  3.0],\r\n        [ 4.0,  5.0,  6.0]])");
    press(Qt::Key_V, Qt::ControlModifier);
    EXPECT_EQ(text("shape"), "2, 3");
    EXPECT_EQ(text("range"), "-2 … 6");
    QApplication::clipboard()->setText("no numbers here");
    press(Qt::Key_V, Qt::ControlModifier);
    EXPECT_NE(text("problem"), "");
    EXPECT_EQ(text("shape"), "2, 3");
}

TEST_F(Habits, HiddenPanelsAreRemembered) {
    openMenu("View");
    pickFromMenu("Panels");
    pickFromMenu("Inspector");
    rememberGeometry(window);
    Document other;
    MainWindow next(other);
    restoreGeometry(next);
    EXPECT_TRUE(next.findChild<QWidget*>("inspector")->isHidden());
    EXPECT_FALSE(next.findChild<QWidget*>("tensorList")->isHidden());
}

TEST(DescriptionMemory, OutlastsTheRunForFilesOfOneSizeAndExtension) {
    const TensorEntry blob{.shape = {96}, .raw = true};
    const Settings described{.path = "/run/a.bin", .input = {.dtype = "fp16", .shape = "4,10"}, .pitchBytes = 24};
    DescriptionMemory(true).remember(blob, described);
    const DescriptionMemory later(true);
    EXPECT_EQ(later.recall("/other/b.BIN", blob).value().input, described.input);
    EXPECT_EQ(later.recall("/other/b.bin", blob).value().pitchBytes, 24);
    EXPECT_FALSE(later.recall("/run/a.raw", blob));
    EXPECT_FALSE(later.recall("/run/a.bin", {.shape = {97}, .raw = true}));
}

}  // namespace
}  // namespace layoutscope
