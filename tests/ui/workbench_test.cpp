// Memory order, colours, charts and lessons, and two whole jobs as a new user would do them.

#include <QAbstractButton>
#include <QClipboard>
#include <QSlider>
#include <QXmlStreamReader>

#include "tests/core/analysis/values.h"
#include "tests/ui/window_fixture.h"
#include "ui/panels/lesson_card.h"

namespace layoutscope {
namespace {

using enum Side;

class Workbench : public WindowTest {
protected:
    [[nodiscard]] QPoint within(const char* name, double x, double y) const {
        const QWidget& area = widget(name);
        return area.mapTo(&window, QPoint(qRound(x * area.width()), qRound(y * area.height())));
    }

    /// 12 rows of 20 int16 values, 48 bytes apart, after a header of 8 bytes. Each value is `base` plus its column.
    [[nodiscard]] QString writeBlob(const QString& name, int base) const {
        QByteArray bytes(8 + 12 * 48, '\x7F');
        for (int at = 0; at < 12 * 20; ++at)
            bytes.replace(8 + at / 20 * 48 + at % 20 * 2, 2, QByteArray(1, static_cast<char>(base + at % 20)) + '\0');
        return writeBytes(name, bytes);
    }

    void step(const char* slider, int count) {
        while (count-- > 0) QTest::keyClick(&widget(slider), Qt::Key_Right);
        settle();
    }
};

TEST_F(Workbench, MemoryOrderCountsTheSelectionsRunsAndCanBePointedAt) {
    click(canvas(Source).mapTo(&window, canvas(Source).areaOfLabel(1, 17).value().center().toPoint()));
    settle();
    EXPECT_EQ(text("memoryCaption"), "24 elements selected: one run on the host, 24 separate slots on the device");
    moveTo(within("strips", 1, 0) + QPoint(-3, 8));
    EXPECT_EQ(text("sourceIndex"), "0, 19, 3, 5");
    moveTo(within("strips", 1, 1) + QPoint(-3, -8));
    EXPECT_EQ(text("elementHeading"), "Padding");
}

TEST_F(Workbench, ColoursStandForAnIndexOrForValuesInASetRange) {
    choose("colourMap", "grey");
    choose("colourBy", "by index c");
    EXPECT_EQ(colourAt(pointOf(Result, {0, 0, 2, 3, 0})), Qt::black);
    EXPECT_EQ(colourAt(pointOf(Result, {0, 1, 2, 3, 3})), Qt::white);
    choose("colourBy", "by value");
    enter("colourLow", "2");
    enter("colourHigh", "3");
    EXPECT_EQ(colourAt(pointOf(Source, {0, 0, 0, 0})), Qt::black);
}

TEST_F(Workbench, ThreeChannelsCanBeBlueFirst) {
    document.start({.input = {.tensor = "test card"}});
    settle();
    QTest::mouseClick(widget("sourceAxes").findChildren<QAbstractButton*>().at(1), Qt::LeftButton);
    pickFromMenu("Blue");
    settle();
    EXPECT_EQ(colourAt(pointOf(Source, {0, 0, 3, 66})), QColor(32, 32, 224));
    choose("colourBy", "by host offset");
    EXPECT_FALSE(document.view().arrangement(Source).colourAxis());
}

TEST_F(Workbench, AChartLeadsToAnElement) {
    drop(writeTensor("x.npy", {1, 2, 3, 4, 2049, 6}, DType::Float32, {2, 3}));
    enter("to", "h w -> w h");
    click(within("errors", 0.8, 0.5));
    EXPECT_EQ(text("sourceIndex"), "1, 1");
    EXPECT_EQ(text("castError"), "-1");
    click(within("offsets", 0.98, 0.02));
    EXPECT_EQ(text("sourceIndex"), "1, 2");
}

TEST_F(Workbench, EveryLessonOpensWithItsSelection) {
    ASSERT_EQ(lessons().size(), 17);
    openMenu("Learn");
    pickFromMenu("Lessons");
    pickFromMenu("Channels last");
    for (const Workspace& lesson : lessons()) {
        settle();
        EXPECT_EQ(text("lessonText"), lesson.text);
        EXPECT_FALSE(document.problem()) << lesson.title;
        EXPECT_EQ(document.view().selection(), lesson.framing.selection) << lesson.title;
        EXPECT_EQ(window.size(), QSize(1280, 720)) << lesson.title;
        QTest::mouseClick(&widget("lessonNext"), Qt::LeftButton);
    }
    EXPECT_FALSE(widget("lessonNext").isEnabled());
}

TEST_F(Workbench, OneBlobIsStraightenedReloadedAndNotDescribedTwice) {
    drop(writeBlob("frame1.bin", 0));
    EXPECT_TRUE(says("notes", "no known format"));
    showPage("Raw bytes");
    QApplication::clipboard()->setText("torch.Size([12, 20])");
    click(within("shape", 0.1, 0.5));
    for (const Qt::Key key : {Qt::Key_A, Qt::Key_V}) press(key, Qt::ControlModifier);
    press(Qt::Key_Return);
    EXPECT_EQ(text("shape"), "12, 20");
    EXPECT_EQ(text("bytesLeftOver"), "344");

    openList("dtype");
    const auto flip = [this] {
        QTest::keyClick(QApplication::activePopupWidget(), Qt::Key_Down);
        settle();
    };
    flip();
    EXPECT_EQ(document.scene()->conversion.source.dtype(), DType::Int16);
    flip();
    flip();
    EXPECT_EQ(text("bytesMissing"), "376");
    pick("int16");

    step("offsetSlider", 4);
    drag(within("pitchSlider", 0, 0.5) + QPoint(6, 0), within("pitchSlider", 1, 0.5));
    EXPECT_EQ(text("pitch") + " " + text("strides") + " " + text("offset"), "48 24,1 8");
    EXPECT_EQ(text("range"), "0 … 19");
    EXPECT_EQ(text("bytesInGaps") + " " + text("bytesLeftOver"), "88 8");

    std::ignore = writeBlob("frame1.bin", 30);
    EXPECT_TRUE(comesToSay("range", "30 … 49"));
    drop(writeBlob("frame2.bin", 60));
    EXPECT_EQ(text("range"), "60 … 79");
    EXPECT_TRUE(says("notes", "as you last described"));
    enter("dtype", "uint8");
    EXPECT_EQ(text("pitch") + " " + text("strides"), "48 48,1");
}

TEST_F(Workbench, FractalNzIsExplainedFromAShapeAloneAndExported) {
    press(Qt::Key_N, Qt::ControlModifier);
    QTest::keyClicks(QApplication::focusWidget(), "18x20");
    press(Qt::Key_Return);
    enter("to", "frac_nz");
    click(pointOf(Source, {17, 18}));
    EXPECT_EQ(text("resultIndex"), "1, 1, 1, 2");
    EXPECT_EQ(text("sourceOffset"), "358 (byte 716)");
    EXPECT_TRUE(says("otherNames", "BA16a16b (oneDNN)"));
    showPage("Steps");
    QTest::mouseClick(&widget("play"), Qt::LeftButton);
    EXPECT_EQ(text("play"), "Pause");

    press(Qt::Key_E, Qt::ControlModifier);
    answerFileDialog(folder.filePath("nz"));
    QFile file(folder.filePath("nz.svg"));
    ASSERT_TRUE(file.open(QIODevice::ReadOnly));
    QXmlStreamReader svg(&file);
    QStringList texts;
    int shapes = 0;
    while (!svg.atEnd()) {
        if (svg.readNext() != QXmlStreamReader::StartElement) continue;
        EXPECT_NE(svg.name(), u"image");
        shapes += svg.name() == u"rect" ? 1 : 0;
        if (svg.name() == u"text") texts << svg.readElementText();
    }
    EXPECT_FALSE(svg.hasError());
    EXPECT_GE(shapes, 18 * 20 + 32 * 32);
    EXPECT_TRUE(texts.contains("host[17, 18] → device[1, 1, 1, 2]"));
}

}  // namespace
}  // namespace layoutscope
