#include <QAbstractButton>
#include <QAbstractItemView>
#include <QTableWidget>

#include "tests/ui/window_fixture.h"
#include "ui/fields/field_box.h"

namespace layoutscope {
namespace {

class Fields : public WindowTest {
protected:
    [[nodiscard]] const Shape& deviceShape() const { return document.scene()->conversion.layout.deviceShape(); }

    void SetUp() override {
        WindowTest::SetUp();
        showPage("Cast");
    }

    /// The cells of a named row in the dialog that is open, once there is one.
    [[nodiscard]] std::string tableRow(const QString& name) const {
        const auto* table = window.findChild<QTableWidget*>();
        if (table == nullptr || !QTest::qWaitFor([&] { return table->rowCount() > 0; }, 60'000)) return "no table";
        QStringList cells;
        for (int row = 0; row < table->rowCount(); ++row) {
            if (table->verticalHeaderItem(row)->text() != name) continue;
            for (int column = 0; column < table->columnCount(); ++column) cells << table->item(row, column)->text();
        }
        return cells.join('|').toStdString();
    }
};

TEST_F(Fields, TypingTakesEffectWithoutEnter) {
    click(widget("to").mapTo(&window, QPoint(8, 10)));
    QTest::keyClick(&widget("to"), Qt::Key_A, Qt::ControlModifier);
    QTest::keyClicks(&widget("to"), "n c h w -> w h c n");
    EXPECT_TRUE(QTest::qWaitFor([&] { return deviceShape() == Shape{6, 4, 20, 1}; }, 60'000));
    EXPECT_EQ(text("to"), "n c h w -> w h c n");
}

TEST_F(Fields, TheLayoutListSearchesAndSaysWhatDoesNotFit) {
    enter("to", "plain");
    enter("shape", "2, 2, 5, 4, 6");
    openList("to");
    auto* list = qobject_cast<QAbstractItemView*>(QApplication::activePopupWidget());
    ASSERT_NE(list, nullptr);
    QTest::keyClicks(list, "c1hwc0");
    QStringList rows;
    for (int row = 0; row < list->model()->rowCount(); ++row) {
        const QModelIndex index = list->model()->index(row, 0);
        rows << index.data().toString() +
                    (index.data(Qt::ToolTipRole).toString().contains("Does not fit") ? " unfit" : "");
    }
    EXPECT_EQ(rows.front(), "NDC1HWC0");
    const QModelIndex last = list->model()->index(list->model()->rowCount() - 1, 0);
    EXPECT_EQ(last.data(Qt::ToolTipRole).toString().count("does not fit", Qt::CaseInsensitive), 1);
    EXPECT_TRUE(rows.contains("NC1HWC0 unfit"));
    pick("NDC1HWC0");
    EXPECT_EQ(deviceShape(), (Shape{2, 5, 1, 4, 6, 16}));
}

TEST_F(Fields, ABadPatternIsMarkedAndTheLastViewStays) {
    enter("to", "n c h w -> n h w oops");
    EXPECT_TRUE(says("fieldProblem", "oops"));
    EXPECT_EQ(widget<FieldBox>("to").faultyRange(), std::pair(17, 21));
    const QRect box(widget("to").mapTo(&window, QPoint()), widget("to").size());
    const QRect message(widget("fieldProblem").mapTo(&window, QPoint()), widget("fieldProblem").size());
    EXPECT_TRUE(box.translated(0, 10).intersects(message));

    moveTo(pointOf(Side::Source, {0, 17, 2, 3}));
    EXPECT_EQ(text("resultIndex"), "0, 1, 2, 3, 1");
    enter("to", "NHWC");
    EXPECT_EQ(text("fieldProblem"), "");
    EXPECT_EQ(deviceShape(), (Shape{1, 4, 6, 20}));
}

TEST_F(Fields, EachBoxIsBlamedForItsOwnFault) {
    for (const auto& [box, wrong] : {std::pair("dtype", "floot32"),
                                     {"shape", "7, 7"},
                                     {"from", "NOPE"},
                                     {"cast", "int3"},
                                     {"scale", "much"},
                                     {"bias", "some"},
                                     {"fill", "1e9"}}) {
        const QString right = QString::fromStdString(text(box));
        enter(box, wrong);
        EXPECT_TRUE(widget(box).property("faulty").toBool()) << box;
        EXPECT_NE(text("fieldProblem"), "") << box;
        EXPECT_EQ(deviceShape(), (Shape{1, 2, 4, 6, 16})) << box;
        enter(box, right);
        EXPECT_FALSE(document.problem()) << box;
    }
}

TEST_F(Fields, ScaleBiasSaturateAndFillReachTheResult) {
    enter("scale", "1e6");
    enter("bias", "1e7");
    EXPECT_TRUE(says("overflowed", ">480<"));
    QTest::mouseClick(&widget("saturate"), Qt::LeftButton, {}, {8, widget("saturate").height() / 2});
    settle();
    EXPECT_EQ(text("overflowed"), "0");
    EXPECT_TRUE(says("clamped", ">480<"));
    moveTo(pointOf(Side::Source, {0, 3, 1, 1}));
    EXPECT_EQ(text("resultValue"), "65504");

    openList("fill");
    pick("lowest");
    moveTo(pointOf(Side::Result, {0, 1, 2, 3, 9}));
    EXPECT_EQ(text("resultValue"), "-65504");
    EXPECT_EQ(text("resultPadding"), "288 slots, clean");
}

TEST_F(Fields, ALossLeadsToEachOfItsElements) {
    drop(writeTensor("x.npy", {1, 2, 3, 1e9, 5, -1e9}, DType::Float32, {2, 3}));
    const QWidget& figure = widget("overflowed");
    for (const char* expected : {"1, 0: inf", "1, 2: -inf"}) {
        click(figure.mapTo(&window, QPoint(figure.width() - 3, 7)));
        settle();
        EXPECT_EQ(text("sourceIndex") + ": " + text("resultValue"), expected);
    }
}

TEST_F(Fields, AnOperatorsNameSetsBothSides) {
    drop(writeTensor("x.npy", std::vector<double>(32, 1), DType::Int8, {1, 8, 2, 2}, "NCHW4"));
    enter("to", "NCHW4_NCHW32");
    if (auto* remedy = widget("fieldProblem").findChild<QAbstractButton*>(); remedy->isVisible()) {
        QTest::mouseClick(remedy, Qt::LeftButton);
        settle();
    }
    EXPECT_EQ(text("from"), "NCHW4");
    EXPECT_EQ(text("to"), "NCHW32");
    EXPECT_EQ(deviceShape(), (Shape{1, 1, 2, 2, 32}));
}

TEST_F(Fields, OtherNamesForTheSameBytesAreShown) {
    EXPECT_TRUE(says("otherNames", "CHW16"));
}

TEST_F(Fields, TheStatusBarNamesTheChosenBackend) {
    openList("backend");
    pick("reference");
    EXPECT_TRUE(says("run", "reference · "));
}

TEST_F(Fields, TheStatusBarGivesTheBandwidthOfWorkThatCanBeTimed) {
    drop(writeTensor("large.npy", std::vector<double>(1 << 20, 1), DType::Float32, {4, 4, 256, 256}));
    EXPECT_TRUE(says("run", "B/s"));
}

TEST_F(Fields, BackendsAreCompared) {
    QTest::keyClick(window.windowHandle(), Qt::Key_B, Qt::ControlModifier);
    EXPECT_TRUE(tableRow("cpu").ends_with("s||identical to the reference")) << tableRow("cpu");
}

TEST_F(Fields, TheDTypeTableHasEachFrameworksName) {
    openMenu("Tools");
    pickFromMenu("Dtype Table");
    EXPECT_TRUE(tableRow("float16").starts_with("16|65504|F16|")) << tableRow("float16");
    EXPECT_NE(tableRow("float16").find("CUDNN_DATA_HALF 2"), std::string::npos);
}

}  // namespace
}  // namespace layoutscope
