#include <QClipboard>
#include <QFile>
#include <QGuiApplication>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QPushButton>

#include "tests/ui/window_fixture.h"
#include "ui/pages.h"
#include "ui/teach/steps_figure.h"

namespace layoutscope::teach {
namespace {

class TeachingTest : public WindowTest {
protected:
    void clickIn(const QWidget& part, QPoint point) { click(part.mapTo(&window, point)); }
    void pressButton(const char* button) { clickIn(widget(button), widget(button).rect().center()); }

    void chooseRow(const char* listName, const QString& choice) {
        const auto& list = widget<QListWidget>(listName);
        clickIn(*list.viewport(), list.visualItemRect(list.findItems(choice, Qt::MatchContains).value(0)).center());
    }

    [[nodiscard]] std::string words(const char* figure) const {
        return widget(figure).accessibleDescription().toStdString();
    }
    [[nodiscard]] StepsFigure& figure() const { return widget<StepsFigure>("stepsFigure"); }
    [[nodiscard]] bool reaches(double frame) const {
        return QTest::qWaitFor([&] { return figure().position() == frame; }, 20'000);
    }
    [[nodiscard]] QPoint cellPoint(std::size_t frame, std::int64_t cell) {
        window.grab();
        return figure().mapTo(&window, figure().cellRect(frame, cell).center().toPoint());
    }
};

TEST_F(TeachingTest, AnElementKeepsItsColourOnItsWayToItsSlot) {
    showPage("Steps");
    const QColor colour = colourAt(cellPoint(0, 423));
    EXPECT_NE(colourAt(cellPoint(0, 0)), colour);

    chooseRow("steps", "Pad c");
    ASSERT_TRUE(reaches(1));
    EXPECT_EQ(words("stepsFigure"), "Pad c from 20 to 32. The new slots hold the fill value.");
    QTest::keyClick(&widget("steps"), Qt::Key_End);
    ASSERT_TRUE(QTest::qWaitFor([&] { return figure().position() > 2; }));
    EXPECT_LT(figure().position(), 3);
    ASSERT_TRUE(reaches(3));
    EXPECT_EQ(colourAt(cellPoint(3, 625)), colour);

    click(cellPoint(3, 625));
    EXPECT_EQ(document.view().selection().value().focus, (Spot{Side::Source, 423}));
}

TEST_F(TeachingTest, PlayGoesThroughTheStepsAndStops) {
    enter("to", "n c h w -> n c[::-1] h w[::-1]");
    showPage("Steps");
    pressButton("play");
    EXPECT_EQ(widget<QPushButton>("play").text(), "Pause");
    ASSERT_TRUE(reaches(1));
    EXPECT_EQ(words("stepsFigure"), "Flip c: position i takes the element at 19 − i.");
    ASSERT_TRUE(reaches(2));
    EXPECT_TRUE(QTest::qWaitFor([&] { return widget<QPushButton>("play").text() == "Play"; }));
    showPage("Cast");
    press(Qt::Key_P, Qt::ControlModifier);
    EXPECT_EQ(text("play"), "Pause");
}

TEST_F(TeachingTest, ANewTargetInTheMiddleOfAStepStartsAfresh) {
    showPage("Steps");
    chooseRow("steps", "Permute");
    enter("to", "NCHW");
    EXPECT_EQ(widget<QListWidget>("steps").count(), 1);
    EXPECT_FALSE(widget("play").isEnabled());
    QTest::qWait(50);
    EXPECT_EQ(figure().position(), 0);
}

TEST_F(TeachingTest, APageTakesRoomForItsDiagramAndGivesItBack) {
    const int usual = window.pages().height();
    showPage("Steps");
    EXPECT_GT(window.pages().height(), usual);
    showPage("Cast");
    EXPECT_EQ(window.pages().height(), usual);
}

TEST_F(TeachingTest, AnAccessIsCountedOnBothSidesAroundTheSelection) {
    showPage("Why this layout");
    // Planes are 24 words apart, so channels fall in 4 banks. The two blocks are 768 bytes apart: the same banks.
    EXPECT_EQ(words("accessFigure"),
              "All channels of one pixel, as a convolution reads them: 20 elements from [0, 0, 0, 0]. "
              "Host: 20 cache lines, 20 sectors, 5 bank passes. Device: 2 cache lines, 2 sectors, 2 bank passes.");
    chooseRow("accesses", "Warp along w");
    click(pointOf(Side::Source, {0, 17, 2, 3}));
    settle();
    // Bytes 1680 to 1703 on the host; on the device one in each 32 from 1154.
    EXPECT_EQ(words("accessFigure"),
              "One warp, whose threads read neighbours along w: 6 elements from [0, 17, 2, 0]. "
              "Host: 1 cache line, 2 sectors, 1 bank pass. Device: 3 cache lines, 6 sectors, 2 bank passes.");
}

TEST_F(TeachingTest, TheDiagramsExportAsFigures) {
    const auto exported = [&](const char* button, const QString& name) {
        pressButton(button);
        answerFileDialog(folder.filePath(name));
        QFile file(folder.filePath(name));
        return file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
    };
    showPage("Steps");
    chooseRow("steps", "Pad c");
    ASSERT_TRUE(reaches(1));
    const QByteArray svg = exported("exportStep", "step.svg");
    EXPECT_TRUE(svg.contains("Pad c from 20 to 32"));
    EXPECT_GE(svg.count("<rect"), 768);
    EXPECT_FALSE(svg.contains("<image"));
    click(cellPoint(1, 423));  // The page's own cells are where they were.
    EXPECT_EQ(document.view().selection().value().focus, (Spot{Side::Source, 423}));

    showPage("Why this layout");
    EXPECT_TRUE(exported("exportAccess", "why.svg").contains("Counted from addresses"));
    EXPECT_TRUE(exported("exportAccess", "why.pdf").startsWith("%PDF"));
    EXPECT_TRUE(exported("exportAccess", "why.png").startsWith("\x89PNG"));
}

TEST_F(TeachingTest, CodeFollowsTheTargetAndIsCopiedExactly) {
    const QString path = writeTensor("<b>it's.npy", {1, 2, 3, 4, 5, 6}, DType::Float32, {2, 3});
    drop(path);
    showPage("Code");
    enter("to", "a b -> b a");
    EXPECT_TRUE(widget<QPlainTextEdit>("code").toPlainText().contains("x = x.transpose(1, 0)"));
    QTest::keyClick(&widget("languages"), Qt::Key_Down);
    EXPECT_TRUE(widget<QPlainTextEdit>("code").toPlainText().contains("x = x.permute(1, 0)"));

    chooseRow("languages", "Command line");
    pressButton("copyCode");
    EXPECT_EQ(QGuiApplication::clipboard()->text().toStdString(),
              "layoutscope-cli convert '" + folder.path().toStdString() +
                  "/<b>it'\\''s.npy' --to 'a b -> b a' --cast float16 -o converted.bin\n");
}

TEST_F(TeachingTest, ThePagesButtonsAreInTheMenuToo) {
    openMenu("Learn");
    pickFromMenu("Copy the Code");
    EXPECT_TRUE(QGuiApplication::clipboard()->text().contains("def convert(x)"));
    for (const auto& [entry, words] :
         {std::pair("Export the Step", "Start"), {"Export “Why", "Counted from addresses"}}) {
        openMenu("Learn");
        pickFromMenu(entry);
        answerFileDialog(folder.filePath(QString(words) + ".svg"));
        EXPECT_TRUE(bytesOf(QString(words) + ".svg").contains(words)) << entry;
    }
}

TEST_F(TeachingTest, EveryPageCopesWithAScalarAndAnEmptyTensor) {
    for (const Shape& shape : {Shape{}, Shape{3, 0}}) {
        drop(writeTensor(shape.empty() ? "scalar.npy" : "empty.npy", std::vector<double>(elementCount(shape)),
                         DType::Float32, shape));
        enter("to", "FRACTAL_NZ");
        for (const char* page : {"Steps", "Code", "Why this layout"}) {
            showPage(page);
            window.grab();
        }
        EXPECT_TRUE(
            words("accessFigure").starts_with(shape.empty() ? "The only element" : "The tensor has no elements"));
    }
}

}  // namespace
}  // namespace layoutscope::teach
