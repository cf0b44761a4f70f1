// Two tensors, a probe and a guess, in the main window.

#include <QClipboard>
#include <QListWidget>
#include <random>

#include "core/analysis/probe/probe_code.h"
#include "tests/support/sample_files.h"
#include "tests/ui/window_fixture.h"
#include "ui/pages.h"

namespace layoutscope {
namespace {

class WithReadings : public WindowTest {
protected:
    [[nodiscard]] QListWidget& readings() const { return widget<QListWidget>("readings"); }

    void clickReading(const QString& title) {
        const QListWidgetItem* item = readings().findItems(title, Qt::MatchStartsWith).value(0);
        ASSERT_NE(item, nullptr) << title.toStdString();
        readings().scrollToItem(item);
        click(readings().viewport()->mapTo(&window, readings().visualItemRect(item).center()));
        settle();
    }

    /// Of a cell in the first, second or third pane.
    [[nodiscard]] QColor colourOf(std::size_t place, std::int64_t slot) {
        const Canvas& own = *window.panes().canvases().at(place);
        return colourAt(own.mapTo(&window, own.areaOfSlot(slot).value().center().toPoint()));
    }
};

class TwoTensors : public WithReadings {
protected:
    TwoTensors() : values(elementCount(shape)) {
        std::mt19937_64 random(1);
        std::uniform_real_distribution<double> uniform(-1, 1);
        for (double& value : values) value = uniform(random);
        reference = writeTensor("a.npy", values, DType::Float32, shape);
    }

    [[nodiscard]] QString packed(DType dtype, std::string_view layout) const {
        return writePacked("out.bin", values, shape, dtype, layout);
    }

    Shape shape{1, 20, 4, 6};
    std::vector<double> values;
    QString reference;
};

TEST_F(TwoTensors, AreComparedWhenDroppedTogetherAndLinkedElementByElement) {
    values[100] += 3;
    values[7] -= 2;
    drop({packed(DType::Float16, "NC1HWC0"), reference});
    EXPECT_EQ(text("referenceChoice"), "a.npy");
    EXPECT_EQ(text("verdict"), "Partial");
    EXPECT_TRUE(says("account", "layout NC1HWC0, as float16, but 2 values are wrong"));
    EXPECT_EQ(text("dtype") + text("shape") + text("from"), "float161, 20, 4, 6NC1HWC0");
    EXPECT_EQ(text("Wrong"), "2 of 480");
    EXPECT_EQ(colourOf(0, 50), colourOf(1, 50));
    const QColor original = colourOf(0, 100);
    const QColor decoded = colourOf(1, 100);
    EXPECT_NE(original, decoded);
    press(Qt::Key_F);
    EXPECT_EQ(std::pair(colourOf(0, 100), colourOf(1, 100)), std::pair(decoded, original));
    press(Qt::Key_F);

    // Element [0, 17, 2, 3] lies in slot ((1·4 + 2)·6 + 3)·16 + 1.
    moveTo(pointOf(Side::Source, {0, 17, 2, 3}));
    EXPECT_EQ(text("sourceOffset"), "423 (byte 1692)");
    EXPECT_EQ(text("resultIndex"), "0, 1, 2, 3, 1");
    EXPECT_EQ(text("resultOffset"), "625 (byte 1250)");
    EXPECT_TRUE(window.panes().link());
    click(pointOf(Side::Source, {0, 17, 2, 3}));
    clickOn("asStored");
    EXPECT_EQ(document.scene()->buffers.result.layout.deviceShape(), (Shape{1, 2, 4, 6, 16}));
    click(pointOf(Side::Result, {0, 1, 0, 0, 9}));
    EXPECT_EQ(text("elementHeading"), "Padding");
    press(Qt::Key_S);

    press(Qt::Key_W);
    EXPECT_EQ(text("sourceIndex"), "0, 4, 0, 4");
    press(Qt::Key_W);
    EXPECT_EQ(text("sourceIndex"), "0, 0, 1, 1");
    press(Qt::Key_W, Qt::ShiftModifier);
    EXPECT_EQ(text("castError"), "3");
    const double beforePx = canvas(Side::Source).areaOfSlot(100).value().width();
    press(Qt::Key_Plus);
    EXPECT_NEAR(canvas(Side::Source).areaOfSlot(100).value().width(), 1.6 * beforePx, 1);
    for (const Canvas* each : window.panes().canvases())
        EXPECT_EQ(each->areaOfSlot(100), canvas(Side::Source).areaOfSlot(100));
}

TEST_F(TwoTensors, ShowASmallErrorOnItsOwnScaleAndThreeChannelsInColour) {
    const Shape picture{1, 3, 12, 12};
    std::vector<double> pixels(elementCount(picture));
    for (std::size_t i = 0; i < pixels.size(); ++i)
        pixels[i] = (i < 144 ? 200 : 0) + static_cast<double>(i * 7919 % 211) / 10;
    const QString host = writeTensor("host.npy", pixels, DType::Float32, picture);
    pixels[2 * 144 + 30] += 0.25;
    drop({host, writePacked("device.bin", pixels, picture, DType::Float32, "NHWC")});
    for (const std::size_t place : {0, 1}) EXPECT_GT(colourOf(place, 30).red(), colourOf(place, 30).blue() + 150);
    // The error is a thousandth of the values, and in the channel that is not pointed at.
    EXPECT_GT(colourOf(2, 30).red(), colourOf(2, 30).blue() + 100);
    EXPECT_GT(colourOf(2, 31).lightness(), 230);
    EXPECT_GT(canvas(Side::Source).areaOfSlot(0).value().width() * 12, 0.7 * canvas(Side::Source).width());
}

TEST_F(TwoTensors, KeepWhatWasTypedWhileReadingsArePickedAndUndone) {
    drop(packed(DType::Float32, "NHWC"));
    enter("dtype", "float32");
    enter("shape", "1,20,4,6");
    enter("from", "CHWN");
    drop(reference, 0.75);
    EXPECT_EQ(text("otherChoice") + " " + text("from"), "out.bin CHWN");
    EXPECT_EQ(text("verdict"), "Differs");
    EXPECT_TRUE(says("details", "Another reading fits better"));
    clickReading("100%");
    EXPECT_EQ(text("from") + " " + text("verdict"), "NHWC Match");
    clickReading("As you described it");
    EXPECT_EQ(text("from") + " " + text("verdict"), "CHWN Differs");
    enter("from", "NHWC");
    EXPECT_EQ(text("verdict"), "Match");

    enter("from", "NOPE");
    EXPECT_TRUE(says("fieldProblem", "NOPE"));
    EXPECT_EQ(text("verdict"), "No verdict");
    while (document.settings().comparison) press(Qt::Key_Z, Qt::ControlModifier);
    EXPECT_EQ(text("from"), "CHWN");
    EXPECT_FALSE(widget("errorPane").isVisible());
    EXPECT_TRUE(widget("memoryOrder").isVisible() && widget("tensorList").isVisible());
}

TEST_F(TwoTensors, AreComparedWithTheKeyboardAlone) {
    const QString other = packed(DType::Float16, "NHWC");
    press(Qt::Key_D, Qt::ControlModifier);
    answerFileDialog(reference);
    answerFileDialog(other);
    EXPECT_EQ(text("verdict"), "Explained");
    press(Qt::Key_K, Qt::ControlModifier);
    press(Qt::Key_Right);
    EXPECT_EQ(text("from") + " " + text("verdict"), "plain Differs");
    press(Qt::Key_L, Qt::ControlModifier);
    type("NHWC\n");
    EXPECT_EQ(text("dtype") + " " + text("verdict"), "float16 Match");
    tabTo("errorCanvas");
    press(Qt::Key_Right);
    press(Qt::Key_Right);
    EXPECT_EQ(text("resultOffset"), "20 (byte 40)");
    for (int page = 0; page < 3; ++page) press(Qt::Key_F6);
    tabTo("copyFix");
    press(Qt::Key_Space);
    EXPECT_TRUE(QGuiApplication::clipboard()->text().contains("transpose(0, 3, 1, 2)"));
    press(Qt::Key_X);
    EXPECT_EQ(text("referenceChoice") + " " + text("reference-from") + " " + text("verdict"), "out.bin NHWC Match");
    press(Qt::Key_W, Qt::ControlModifier);
    EXPECT_EQ(text("dtype") + " " + text("verdict"), "float16 ");
}

TEST_F(TwoTensors, ThatAreBothBareAskForTheReferencesDtype) {
    const QString bare = writePacked("ref.bin", values, shape, DType::Float32, "plain");
    drop({bare, packed(DType::Float32, "NHWC")});
    EXPECT_TRUE(widget("reference-dtype").property("faulty").toBool());
    EXPECT_EQ(text("verdict"), "No verdict");
    enter("reference-dtype", "float32");
    enter("reference-shape", "1,20,4,6");
    EXPECT_EQ(text("verdict") + " " + text("from"), "Explained NHWC");
}

TEST_F(TwoTensors, AreSavedExportedAndReloadedWhenEitherChanges) {
    drop({reference, packed(DType::Float32, "NC1HWC0")});
    press(Qt::Key_E, Qt::ControlModifier | Qt::ShiftModifier);
    answerFileDialog(folder.filePath("decoded"));
    EXPECT_TRUE(bytesOf("decoded.npy") == bytesOf("a.npy"));
    click(pointOf(Side::Result, {0, 3, 1, 2}));
    press(Qt::Key_S);
    showPage("Error by axis");
    const Workspace saved = document.workspace();
    press(Qt::Key_S, Qt::ControlModifier);
    answerFileDialog(folder.filePath("view"));
    clickOn("endComparison");
    drop(folder.filePath("view.layoutscope"));
    EXPECT_EQ(document.workspace(), saved);
    EXPECT_EQ(window.pages().tabText(window.pages().currentIndex()), "Error by axis");

    values[9] += 1;
    std::ignore = packed(DType::Float32, "NC1HWC0");
    EXPECT_TRUE(comesToSay("verdict", "Partial"));
    std::ignore = writeTensor("a.npy", values, DType::Float32, shape);
    EXPECT_TRUE(comesToSay("verdict", "Explained"));
    EXPECT_EQ(text("sourceIndex"), "0, 3, 1, 2");
}

TEST_F(TwoTensors, NeverMatchByAReadingThatWasOnlyFound) {
    drop({reference, packed(DType::Float32, "NHWC")});
    const Settings before = document.settings();
    press(Qt::Key_X);
    EXPECT_EQ(text("verdict"), "No verdict");
    EXPECT_TRUE(says("fieldProblem", "swap the two"));
    press(Qt::Key_X);
    EXPECT_EQ(document.settings(), before);
    EXPECT_EQ(text("verdict"), "Explained");
    EXPECT_CONTAINS(commandFor(before, *document.diagnosis()), "--dtype float32 --shape 1,20,4,6 --from NHWC");
}

TEST_F(TwoTensors, LoseTheirVerdictWhenAFileIsEmptiedOrGone) {
    drop({reference, packed(DType::Float32, "plain")});
    for (const bool removes : {false, true}) {
        EXPECT_TRUE(comesToSay("verdict", "Match"));
        EXPECT_TRUE(removes ? QFile::remove(folder.filePath("out.bin")) : QFile::resize(folder.filePath("out.bin"), 0));
        EXPECT_TRUE(comesToSay("verdict", "No verdict"));
        EXPECT_EQ(text("Wrong"), "");
        std::ignore = packed(DType::Float32, "plain");
    }
}

TEST_F(TwoTensors, LeaveTheMenusShortcutsAndEscapeWorkingInABox) {
    drop({reference, packed(DType::Float32, "NHWC")});
    press(Qt::Key_L, Qt::ControlModifier);
    press(Qt::Key_Escape);
    EXPECT_TRUE(canvas(Side::Source).hasFocus());
    press(Qt::Key_L, Qt::ControlModifier);
    press(Qt::Key_K, Qt::ControlModifier);
    EXPECT_TRUE(readings().hasFocus());
    EXPECT_EQ(text("from"), "NHWC");
}

TEST_F(TwoTensors, HaveNoVerdictOnceCancelled) {
    drop({reference, packed(DType::Float32, "NHWC")});
    document.edit([](Settings& settings) { settings.input.from = "plain"; });
    EXPECT_EQ(text("verdict"), "Comparing");
    document.cancel();
    settle();
    EXPECT_EQ(text("verdict"), "No verdict");
    press(Qt::Key_F5);
    EXPECT_EQ(text("verdict"), "Differs");
}

TEST_F(TwoTensors, HaveChartsThatLeadToTheWorstElement) {
    values[100] += 3;
    drop({reference, packed(DType::Float32, "NHWC")});
    showPage("Other against reference");
    const QWidget& chart = widget("against");
    click(chart.mapTo(&window, QPoint(qRound(chart.width() * (values[100] - 2) / 2), 1)));
    EXPECT_EQ(text("sourceIndex"), "0, 4, 0, 4");
    press(Qt::Key_Escape);
    showPage("Error by axis");
    // Only the bar that holds the fault leads anywhere.
    const QWidget& channels = widget("axisErrors");
    for (int x = 0; x < channels.width(); x += 4) click(channels.mapTo(&window, QPoint(x, channels.height() / 2)));
    EXPECT_EQ(text("sourceIndex"), "0, 4, 0, 4");
}

using Probing = WithReadings;

TEST_F(Probing, AdvisesOnTheShapeAndShowsWhereAPackerDeparts) {
    openMenu("Compare");
    pickFromMenu("Probe");
    settle();
    EXPECT_TRUE(says("notes", "n is 1"));
    const QWidget& remedy = *widget("notes").findChildren<QWidget*>().value(1);
    click(remedy.mapTo(&window, remedy.rect().center()));
    settle();
    EXPECT_EQ(text("reference-shape"), "2, 20, 4, 6");
    clickOn("saveProbes");
    answerFileDialog(folder.filePath("probe"));
    EXPECT_EQ(bytesOf("probe.npy").right(2), QByteArray("\x80\x63"));  // 960 as float16.

    const Shape shape{2, 20, 4, 6};
    const std::vector<double> probe = ElementStream(ProbeCode(shape, DType::Float16).probe(0)).values({0, 960});
    drop(writePacked("bad.bin", probe, shape, DType::Float16, "n (c1 c0) h w -> c1 n h w c0, c0=16"));
    EXPECT_EQ(text("verdict"), "Departs");
    EXPECT_TRUE(says("account",
                     "Slot 384, at [0, 1, 0, 0, 0], should hold element [0, 16, 0, 0] but holds element [1, 0, 0, 0]"));
    EXPECT_EQ(text("resultOffset"), "384 (byte 768)");
    clickReading("As performed");
    EXPECT_EQ(text("Wrong"), "0 of 960");
    EXPECT_EQ(text("verdict") + " " + text("reference-from"), "Departs NC1HWC0");
    clickReading("As intended");

    drop(writePacked("good.bin", probe, shape, DType::Float16, "NC1HWC0"));
    EXPECT_EQ(text("verdict"), "As intended");
    EXPECT_CONTAINS(commandFor(document.settings(), *document.diagnosis()),
                    "--shape 2,20,4,6 --dtype float16 --to NC1HWC0 --check ");
}

TEST_F(Probing, TakesSeveralOutputsWithTheKeyboardAlone) {
    press(Qt::Key_P, Qt::ControlModifier | Qt::ShiftModifier);
    tabTo("reference-dtype");
    type("uint8\n");
    EXPECT_TRUE(says("account", "2 probes"));
    const ProbeCode code({1, 20, 4, 6}, DType::UInt8);
    for (const int which : {0, 1}) {
        std::ignore = writePacked(which == 0 ? "p9.bin" : "p10.bin", ElementStream(code.probe(which)).values({0, 480}),
                                  code.shape(), DType::UInt8, "NC1HWC0");
    }
    press(Qt::Key_D, Qt::ControlModifier);
    answerFileDialog(QString(R"("%1" "%2")").arg(folder.filePath("p10.bin"), folder.filePath("p9.bin")));
    EXPECT_EQ(text("otherChoice") + ": " + text("verdict"), "p9.bin and 1 more: As intended");
    press(Qt::Key_L, Qt::ControlModifier);
    type("NHWC\n");
    EXPECT_EQ(text("verdict"), "Departs");
}

class Guessing : public WithReadings {
protected:
    void SetUp() override {
        WithReadings::SetUp();
        clickOn("Unknown Bytes");
    }
};

TEST_F(Guessing, ListsThumbnailsOfBareBytesAndAPickFillsInReadAs) {
    ASSERT_TRUE(readings().isVisible());
    ASSERT_GT(readings().count(), 1);
    // The test card's second bar is yellow.
    const auto thumbnail = readings().item(0)->data(Qt::DecorationRole).value<QImage>();
    const QColor bar = thumbnail.pixelColor(thumbnail.width() * 3 / 16, 4);
    EXPECT_GT(std::min(bar.red(), bar.green()), bar.blue() + 150);
    clickReading("Guess 1");
    EXPECT_EQ(text("dtype"), "float16");
    EXPECT_EQ(document.scene()->conversion.source.layout().elementCount(), 3 * 72 * 96);
    EXPECT_EQ(readings().selectedItems().value(0), readings().item(0));
}

TEST_F(Guessing, TakesTheFirstOnEnter) {
    press(Qt::Key_K, Qt::ControlModifier);
    press(Qt::Key_Return);
    EXPECT_EQ(text("dtype") + " " + text("shape"), "float16 72, 96, 3");
}

TEST_F(Guessing, IsHeldToATypedShapeAndKeepsWhatWasTyped) {
    tabTo("shape");
    type("1,3,72,96\n");
    press(Qt::Key_K, Qt::ControlModifier);
    press(Qt::Key_Right);
    EXPECT_EQ(text("dtype") + " " + text("from"), "float16 NHWC");
    press(Qt::Key_Left);
    EXPECT_EQ(text("dtype") + " " + text("shape"), "uint8 1, 3, 72, 96");
}

using FirstScreen = WindowTest;

TEST_F(FirstScreen, SaysThatFilesCanBeDroppedAndOffersEachKindOfComparison) {
    EXPECT_TRUE(says("welcome", "Drop a file"));
    clickOn("Two Tensors");
    EXPECT_TRUE(says("account", "rows 16 to 31 and columns 48 to 63"));
    EXPECT_FALSE(widget("welcome").isVisible());
    for (const auto& [example, account] :
         {std::pair("Two Checkpoints", "34 of 36 pairs ok"), {"A Probed Packer", "Slot 384"}}) {
        openMenu("Learn");
        pickFromMenu("Examples");
        pickFromMenu(example);
        settle();
        EXPECT_TRUE(says("account", account));
    }
}

TEST_F(FirstScreen, LeadsToTheLessons) {
    clickOn("startLessons");
    EXPECT_TRUE(widget("lesson").isVisible());
    EXPECT_FALSE(widget("welcome").isVisible());
}

TEST_F(FirstScreen, AndEveryPageShowTheFocusAtEachTabStop) {
    const auto expectEachStopToShow = [this] {
        press(Qt::Key_Tab);
        for (const QWidget* first = QApplication::focusWidget();;) {
            QWidget* stop = QApplication::focusWidget();
            const QImage focused = stop->grab().toImage();
            QTest::keyClick(window.windowHandle(), Qt::Key_Tab);
            // A label moves the focus among its own links.
            if (QApplication::focusWidget() == stop) continue;
            EXPECT_NE(stop->grab().toImage(), focused)
                << stop->metaObject()->className() << " " << stop->objectName().toStdString();
            if (QApplication::focusWidget() == first) break;
        }
    };
    for (const char* example : {"", "Two Checkpoints"}) {
        if (*example != '\0') clickOn(example);
        for (const QString& page : window.pages().titles()) {
            showPage(page);
            expectEachStopToShow();
        }
    }
}

}  // namespace
}  // namespace layoutscope
