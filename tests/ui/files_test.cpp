#include <QAbstractItemModelTester>
#include <QDir>
#include <QPushButton>
#include <QTreeView>

#include "tests/core/analysis/values.h"
#include "tests/ui/window_fixture.h"

namespace layoutscope {
namespace {

class Files : public WindowTest {
protected:
    [[nodiscard]] QTreeView& tree() const { return widget<QTreeView>("tensors"); }

    [[nodiscard]] QModelIndex row(const QString& label) const {
        const QAbstractItemModel& model = *tree().model();
        return model.match(model.index(0, 0), Qt::DisplayRole, label, 1, Qt::MatchExactly | Qt::MatchRecursive)
            .value(0);
    }

    void clickRow(const QString& label) {
        ASSERT_TRUE(row(label).isValid()) << label.toStdString();
        click(tree().viewport()->mapTo(&window, tree().visualRect(row(label)).center()));
        settle();
    }

    [[nodiscard]] QString writeSafetensors(const QString& name, const QByteArray& header,
                                           const QByteArray& data) const {
        const std::uint64_t length = header.size();
        return writeBytes(name, QByteArray(reinterpret_cast<const char*>(&length), sizeof length) + header + data);
    }
};

TEST_F(Files, EveryExampleOpensWithPaddingOrItsStoredBytes) {
    for (const TensorEntry& example : document.listings().back()->tensors) {
        clickRow(QString::fromStdString(example.name));
        EXPECT_EQ(document.shown()->settings.input.tensor, example.name);
        const bool isQuantised = example.quantised || example.blocks;
        EXPECT_TRUE(isQuantised ? says("resultPane", "Stored") : says("resultPadding", "slots, clean")) << example.name;
    }
}

TEST_F(Files, AThreeChannelImageIsShownInColour) {
    clickRow("test card");
    EXPECT_EQ(colourAt(pointOf(Side::Source, {0, 0, 3, 66})), QColor(224, 32, 32));
}

TEST_F(Files, ARecordedLayoutFillsInReadAsAndDirtyPaddingIsFound) {
    std::vector<double> slots(256, 0);
    slots[16 + 2] = 7;
    slots[5 * 16 + 9] = 3;
    drop(writeTensor("dump.safetensors", slots, DType::Float16, {2, 3}, "FRACTAL_NZ"));
    EXPECT_EQ(text("from"), "FRACTAL_NZ");
    EXPECT_EQ(text("shape"), "2, 3");
    EXPECT_EQ(text("to"), "plain");
    EXPECT_EQ(text("sourcePadding"), "250 slots, 1 dirty");

    EXPECT_EQ(colourAt(pointOf(Side::Source, {0, 0, 5, 9}) + QPoint(-3, 0)).rgb(), kOddityColour);
    moveTo(pointOf(Side::Source, {0, 0, 5, 9}));
    EXPECT_EQ(text("elementHeading"), "Dirty padding");
    moveTo(pointOf(Side::Result, {1, 2}));
    EXPECT_EQ(text("mapping"), "host[1, 2] → device[0, 0, 1, 2]");
    EXPECT_EQ(text("resultValue"), "7");
}

TEST_F(Files, TheLogicalShapeIsAskedForWithTheLargestThatFits) {
    drop(writeTensor("dump.npy", counting(1536), DType::Float16, {24, 40}, "FRACTAL_NZ"));
    enter("from", "FRACTAL_NZ");
    EXPECT_TRUE(widget("shape").property("faulty").toBool());
    QTest::mouseClick(widget("fieldProblem").findChild<QPushButton*>(), Qt::LeftButton);
    settle();
    EXPECT_FALSE(document.problem());
    EXPECT_EQ(document.scene()->conversion.source.shape(), (Shape{32, 48}));
}

TEST_F(Files, RawBytesShowAsBytesUntilTheyAreDescribed) {
    drop(writeBytes("out.bin", QByteArray("\x01\x00\x02\x00\x03\x00\xFC\xFF", 8)));
    EXPECT_TRUE(says("notes", "give their dtype and shape"));
    EXPECT_EQ(document.scene()->conversion.source.shape(), Shape{8});
    enter("dtype", "int16");
    enter("shape", "2, -1");
    moveTo(pointOf(Side::Source, {1, 1}));
    EXPECT_EQ(text("sourceValue"), "-4");
}

TEST_F(Files, ATensorThatTheTargetDoesNotFitIsStillShown) {
    drop(writeTensor("six.npy", counting(64), DType::Float32, {2, 2, 2, 2, 2, 2}));
    EXPECT_TRUE(widget("to").property("faulty").toBool());
    EXPECT_EQ(text("range"), "0 … 63");
}

TEST_F(Files, ABadFileLeavesTheViewInPlace) {
    drop(folder.filePath("missing.npy"));
    EXPECT_TRUE(says("problem", "missing.npy"));
    QFile::resize(writeTensor("short.npy", counting(100), DType::Float32, {100}), 200);
    drop(folder.filePath("short.npy"));
    EXPECT_TRUE(says("problem", "short.npy"));
    moveTo(pointOf(Side::Source, {0, 17, 2, 3}));
    EXPECT_EQ(text("resultIndex"), "0, 1, 2, 3, 1");
}

TEST_F(Files, AFileCutShortWhileOpenGivesAMessage) {
    drop(writeTensor("x.npy", counting(100'000), DType::Float32, {100, 1000}));
    QFile::resize(folder.filePath("x.npy"), 200);
    enter("to", "h w -> w h");
    EXPECT_TRUE(says("problem", "x.npy"));
    EXPECT_EQ(text("range"), "0 … 99999");
}

TEST_F(Files, ScopesGroupFilterAndUnsupportedTensorsSayWhy) {
    const QAbstractItemModelTester tester(tree().model(), QAbstractItemModelTester::FailureReportingMode::Fatal);
    drop(writeSafetensors("net.safetensors",
                          R"({"enc.odd":{"dtype":"C64","shape":[1],"data_offsets":[0,8]},)"
                          R"("enc.<b>w":{"dtype":"U8","shape":[2],"data_offsets":[8,10]},)"
                          R"("head":{"dtype":"U8","shape":[1],"data_offsets":[10,11]}})",
                          "0123456789A"));
    EXPECT_EQ(document.settings().input.tensor, "enc.<b>w");
    EXPECT_EQ(row("<b>w").parent(), row("enc"));
    EXPECT_TRUE(row("<b>w").data(Qt::ToolTipRole).toString().contains("&lt;b&gt;w"));
    clickRow("odd");
    EXPECT_TRUE(says("problem", "C64"));

    QTest::keyClick(window.windowHandle(), Qt::Key_F, Qt::ControlModifier);
    QTest::keyClicks(QApplication::focusWidget(), "HEAD");
    settle();
    EXPECT_FALSE(row("enc").isValid());
    clickRow("head");
    EXPECT_EQ(text("range"), "65 … 65");
}

TEST_F(Files, AFolderOpensAsOneTree) {
    ASSERT_TRUE(QDir(folder.path()).mkpath("run/step"));
    std::ignore = writeTensor("run/step/a.npy", {1}, DType::Int8, {1});
    std::ignore = writeTensor("run/step/b.npy", {2}, DType::Int8, {1});
    drop(folder.filePath("run"));
    EXPECT_EQ(row("step").parent(), row("run"));
    ASSERT_EQ(tree().model()->rowCount(row("step")), 2);
    clickRow(tree().model()->index(1, 0, row("step")).data().toString());
    EXPECT_EQ(text("range"), "2 … 2");
}

}  // namespace
}  // namespace layoutscope
