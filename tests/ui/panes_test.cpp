#include <QAbstractButton>
#include <QScreen>
#include <QScrollArea>
#include <QScrollBar>
#include <QSlider>
#include <cmath>

#include "tests/ui/window_fixture.h"
#include "ui/document/frame_guard.h"

namespace layoutscope {
namespace {

using enum Side;

class Panes : public WindowTest {
protected:
    void moveAxis(const char* bar, int axis, const QString& role) {
        QTest::mouseClick(widget(bar).findChildren<QAbstractButton*>().at(axis), Qt::LeftButton);
        pickFromMenu(role);
        settle();
    }

    /// How many pixels on the screen differ from a fresh drawing.
    [[nodiscard]] int stalePixels() {
        const QImage onScreen = window.screen()->grabWindow(window.winId()).toImage();
        const QImage afresh = window.grab().toImage().convertToFormat(onScreen.format());
        if (onScreen.size() != afresh.size()) return -1;
        // Smoothed edges depend a little on where they are clipped.
        int differing = 0;
        for (int i = 0; i < afresh.width() * afresh.height(); ++i) {
            const QPoint at(i % afresh.width(), i / afresh.width());
            differing += std::abs(qGray(onScreen.pixel(at)) - qGray(afresh.pixel(at))) > 40 ? 1 : 0;
        }
        return differing;
    }

    [[nodiscard]] bool linkJoins(const Index& source, const Index& result) const {
        const std::optional<QLineF> link = window.panes().link();
        const auto isNear = [&](QPointF end, QPoint cell) {
            const QPointF apart = window.panes().mapTo(&window, end) - cell;
            return std::abs(apart.x()) < 16 && std::abs(apart.y()) <= 1;
        };
        return link && isNear(link->p1(), pointOf(Source, source)) && isNear(link->p2(), pointOf(Result, result));
    }
};

TEST_F(Panes, StartOnAConvertedExampleThatFits1280By720) {
    EXPECT_EQ(window.size(), QSize(1280, 720));
    EXPECT_EQ(text("shape"), "1, 20, 4, 6");
    EXPECT_EQ(text("to"), "NC1HWC0");
    EXPECT_EQ(widget("resultPane").findChild<QWidget*>("summary")->property("text"),
              "NC1HWC0 · float16 · 1,536 B · 37.5% padding");
    EXPECT_EQ(text("resultPadding"), "288 slots, clean");
    EXPECT_TRUE(says("run", document.scene()->buffers.result.values->report().backend + " · "));
    EXPECT_FALSE(says("run", "B/s"));  // It is too small to time.
}

TEST_F(Panes, NothingIsCutShortOnAScreenOf1280By720) {
    window.resize(1272, 680);  // Inside its frame.
    widget("welcome").hide();
    settle();
    click(pointOf(Source, {0, 17, 2, 3}));
    settle();
    for (const char* line : {"pattern", "otherNames"})
        EXPECT_GE(widget(line).width(), widget(line).sizeHint().width()) << line;
    EXPECT_EQ(widget("inspector").findChild<QScrollArea*>()->verticalScrollBar()->maximum(), 0);
}

TEST_F(Panes, RepaintingOnlyWhatMovedLeavesNoTrace) {
    for (const Index& index : {Index{0, 17, 2, 3}, {0, 0, 0, 0}, {0, 9, 3, 5}, {0, 3, 0, 5}}) {
        index[1] == 0 ? click(pointOf(Source, index)) : moveTo(pointOf(Source, index));
        settle();
    }
    EXPECT_EQ(stalePixels(), 0);

    // The link's far end moves with a pane that the mouse is not in.
    click(pointOf(Source, {0, 1, 1, 2}));
    moveTo({5, 5});
    const QLineF before = window.panes().link().value();
    canvas(Result).zoom(1.5);
    canvas(Source).zoom(0.5);
    settle();
    EXPECT_NE(window.panes().link().value(), before);
    EXPECT_EQ(stalePixels(), 0);
}

TEST_F(Panes, AFrameLastsFromTheMousesMoveUntilItIsPainted) {
    struct Watcher : QObject {
        bool eventFilter(QObject* /*watched*/, QEvent* event) override {
            if (event->type() == QEvent::Paint) paintedInFrame.push_back(FrameGuard::instance().isInFrame());
            return false;
        }
        std::vector<bool> paintedInFrame;
    } watcher;
    const auto frameEnds = [] { return QTest::qWaitFor([] { return !FrameGuard::instance().isInFrame(); }, 120'000); };
    ASSERT_TRUE(frameEnds());
    canvas(Source).installEventFilter(&watcher);
    const QPointF point = canvas(Source).areaOfSlot(423).value().center();
    QMouseEvent move(QEvent::MouseMove, point, point, {}, {}, {});
    QCoreApplication::sendEvent(&canvas(Source), &move);
    EXPECT_TRUE(FrameGuard::instance().isInFrame());
    ASSERT_TRUE(frameEnds());
    EXPECT_EQ(watcher.paintedInFrame, std::vector{true});
}

TEST_F(Panes, ALargePictureTakesNewColours) {
    std::vector<double> values(360'000, 1);
    values[0] = 0;
    drop(writeTensor("ones.npy", values, DType::Float32, {600, 600}));
    const QPoint middle = pointOf(Source, {300, 300});
    EXPECT_EQ(colourAt(middle), QColor(0xE6, 0xE8, 0xA0));
    Settings grey = document.settings();
    grey.colouring.map = ColourMap::Grey;
    document.apply(grey);
    settle();
    EXPECT_EQ(colourAt(middle), QColor(Qt::white));
    EXPECT_FALSE(canvas(Source).isSampled());
}

TEST_F(Panes, HoverLinksBothWays) {
    moveTo(pointOf(Source, {0, 17, 2, 3}));
    EXPECT_EQ(text("mapping"), "host[0, 17, 2, 3] → device[0, 1, 2, 3, 1]");
    EXPECT_EQ(text("sourceOffset"), "423 (byte 1692)");
    EXPECT_EQ(text("resultOffset"), "625 (byte 1250)");
    EXPECT_TRUE(says("formula", "c0 = 17 % 16 = 1"));
    EXPECT_TRUE(linkJoins({0, 17, 2, 3}, {0, 1, 2, 3, 1}));

    moveTo(pointOf(Result, {0, 0, 3, 5, 9}));
    EXPECT_EQ(text("sourceIndex"), "0, 9, 3, 5");
    EXPECT_TRUE(linkJoins({0, 9, 3, 5}, {0, 0, 3, 5, 9}));

    moveTo({5, 5});
    EXPECT_FALSE(window.panes().link());
}

TEST_F(Panes, AnElementHasOneColourOnBothSides) {
    // The first feature map starts at the top of the scale, and is at the bottom four cells on.
    EXPECT_EQ(colourAt(pointOf(Source, {0, 0, 0, 0})), QColor(0xB0, 0x1C, 0x30));
    EXPECT_EQ(colourAt(pointOf(Result, {0, 0, 0, 0, 0})), QColor(0xB0, 0x1C, 0x30));
    EXPECT_EQ(colourAt(pointOf(Result, {0, 0, 0, 4, 0})), QColor(0x1F, 0x5F, 0xA8));
}

TEST_F(Panes, PaddingSaysWhichAxisMadeIt) {
    moveTo(pointOf(Result, {0, 1, 2, 3, 9}));
    EXPECT_EQ(text("elementHeading"), "Padding");
    EXPECT_TRUE(says("formula", "c: 20 padded to 32"));
    EXPECT_EQ(text("sourceIndex"), "–");
    EXPECT_FALSE(window.panes().link());
}

TEST_F(Panes, ASelectionStaysMovesWithTheKeysAndFollowsItsElement) {
    click(pointOf(Result, {0, 1, 2, 3, 1}));
    moveTo({5, 5});
    QTest::keyClick(window.windowHandle(), Qt::Key_Left);
    QTest::keyClick(window.windowHandle(), Qt::Key_Down);
    EXPECT_EQ(text("sourceIndex"), "0, 16, 2, 4");

    enter("to", "NHWC");
    EXPECT_EQ(text("resultIndex"), "0, 2, 4, 16");
    QTest::keyClick(window.windowHandle(), Qt::Key_Escape);
    EXPECT_EQ(text("resultIndex"), "–");
}

TEST_F(Panes, ARectangleMarksItsCounterpart) {
    const QColor inside = colourAt(pointOf(Result, {0, 0, 2, 4, 0}));
    const QColor outside = colourAt(pointOf(Result, {0, 0, 0, 4, 0}));
    drag(pointOf(Source, {0, 0, 3, 1}), pointOf(Source, {0, 0, 2, 4}));
    EXPECT_EQ(text("mapping"), "host[0, 0, 2:4, 1:5]: 8 slots selected");
    EXPECT_EQ(colourAt(pointOf(Result, {0, 0, 2, 4, 0})), inside);
    EXPECT_GT(colourAt(pointOf(Result, {0, 0, 0, 4, 0})).lightness(), outside.lightness() + 50);
}

TEST_F(Panes, ALabelSelectsAWholeIndex) {
    click(canvas(Source).mapTo(&window, canvas(Source).areaOfLabel(1, 17).value().center().toPoint()));
    EXPECT_EQ(text("mapping"), "host[0, 17, :, :]: 24 slots selected");
    EXPECT_TRUE(linkJoins({0, 17, 0, 0}, {0, 1, 0, 0, 1}));
}

TEST_F(Panes, HoverMovesTheOtherPanesSlider) {
    moveAxis("resultAxes", 1, "Slider");
    auto* slider = widget("resultAxes").findChild<QSlider*>();
    ASSERT_NE(slider, nullptr);
    EXPECT_FALSE(canvas(Result).areaOfSlot(625));
    moveTo(pointOf(Source, {0, 17, 2, 3}));
    EXPECT_EQ(slider->value(), 1);
    EXPECT_TRUE(linkJoins({0, 17, 2, 3}, {0, 1, 2, 3, 1}));

    QTest::keyClick(slider, Qt::Key_Left);
    EXPECT_FALSE(canvas(Result).areaOfSlot(625));
}

TEST_F(Panes, AnAxisCanGoToRows) {
    moveAxis("sourceAxes", 3, "Rows");
    EXPECT_EQ(pointOf(Source, {0, 0, 0, 1}).x(), pointOf(Source, {0, 0, 0, 0}).x());
    EXPECT_GT(pointOf(Source, {0, 0, 0, 1}).y(), pointOf(Source, {0, 0, 0, 0}).y());
}

TEST_F(Panes, ZoomKeepsTheCursorsCellAndHoverBringsTheCounterpartIntoView) {
    const QPoint cursor = pointOf(Result, {0, 0, 1, 2, 8});
    scroll(cursor, 7);
    EXPECT_EQ(text("resultIndex"), "0, 0, 1, 2, 8");
    EXPECT_FALSE(canvas(Result).areaOfSlot(625));

    const QPoint before = pointOf(Result, {0, 0, 1, 2, 8});
    drag(cursor, cursor + QPoint(-20, 30), Qt::RightButton);
    EXPECT_EQ(pointOf(Result, {0, 0, 1, 2, 8}) - before, QPoint(-20, 30));

    moveTo(pointOf(Source, {0, 17, 2, 3}));
    EXPECT_TRUE(canvas(Result).areaOfSlot(625));
    QTest::keyClick(window.windowHandle(), Qt::Key_0);
    EXPECT_TRUE(canvas(Result).areaOfSlot(0));
}

TEST_F(Panes, AValueIsPrintedWholeOrNotAtAll) {
    drop(writeTensor("thirds.npy", std::vector<double>(400, -1.0 / 3), DType::Float32, {20, 20}));
    const auto firstCellHasText = [&](double hiddenPx) {
        document.view().setCamera(Source, {.cellPx = 120, .scrollX = hiddenPx});
        settle();
        const QRect inside = canvas(Source).areaOfSlot(0).value().toRect().adjusted(60, 4, -4, -4);
        const QImage cell = canvas(Source).grab(inside).toImage();
        QImage plain = cell;
        plain.fill(cell.pixel(0, 0));
        return cell != plain;
    };
    EXPECT_TRUE(firstCellHasText(4));
    EXPECT_FALSE(firstCellHasText(40));
}

TEST_F(Panes, OneNanAmongAMillionIsMarked) {
    std::vector<double> values(1'000'000, 1);
    values[613'377] = NAN;
    drop(writeTensor("big.npy", values, DType::Float32, {1000, 1000}));
    EXPECT_EQ(text("nonFinite"), "1 / 0");
    const QImage near = window.grab({pointOf(Source, {613, 377}) - QPoint(6, 6), QSize(13, 13)}).toImage();
    int badgePixels = 0;
    for (int i = 0; i < 13 * 13; ++i) badgePixels += near.pixel(i % 13, i / 13) == kOddityColour ? 1 : 0;
    EXPECT_GT(badgePixels, 20);
}

TEST_F(Panes, ShowEveryRankFromZeroToSixInAFourBitType) {
    enter("to", "plain");
    enter("cast", "int4");
    Shape shape;
    for (int rank = 0; rank <= 6; ++rank, shape.push_back(2 + rank % 2)) {
        std::vector<double> values(elementCount(shape), 0);
        values.back() = -3;
        drop(writeTensor(QString("rank%1.npy").arg(rank), values, DType::Float32, shape));
        moveTo(pointOf(Result, unflatten(shape, elementCount(shape) - 1)));
        EXPECT_EQ(text("resultValue"), "-3") << rank;
        EXPECT_EQ(widget("resultBits").accessibleDescription(), "sign 1, value 101") << rank;
        EXPECT_TRUE(says("resultOffset", rank == 0 || rank == 1 ? "low" : "high")) << rank;
        moveTo({5, 5});
    }
}

TEST_F(Panes, AnEmptyTensorHasNothingToPointAt) {
    drop(writeTensor("empty.npy", {}, DType::Float32, {0, 3}));
    EXPECT_FALSE(document.problem());
    const QPoint middle = canvas(Result).mapTo(&window, canvas(Result).rect().center());
    click(middle);
    scroll(middle, 2);
    QTest::keyClick(window.windowHandle(), Qt::Key_Right);
    EXPECT_FALSE(document.view().activeSpot());
    EXPECT_EQ(text("range"), "–");
}

TEST_F(Panes, FollowTheViewMenusTheme) {
    const QPoint corner = canvas(Source).mapTo(&window, QPoint(2, 2));
    EXPECT_EQ(colourAt(corner), Qt::white);
    openMenu("View");
    pickFromMenu("Theme");
    pickFromMenu("Dark");
    settle();
    EXPECT_LT(colourAt(corner).lightness(), 50);
    EXPECT_LT(colourAt(widget("histogram").mapTo(&window, QPoint(1, 1))).lightness(), 50);
}

}  // namespace
}  // namespace layoutscope
