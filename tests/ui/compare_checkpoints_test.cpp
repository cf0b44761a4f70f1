#include <QApplication>
#include <QInputDialog>
#include <QListWidget>
#include <QTableView>
#include <QTimer>

#include "tests/core/analysis/weights.h"
#include "tests/ui/window_fixture.h"
#include "ui/pages.h"
#include "ui/widgets/row_delegate.h"

namespace layoutscope {
namespace {

class TwoCheckpoints : public WindowTest {
protected:
    /// The keys are permuted for the queries' head count.
    void SetUp() override {
        WindowTest::SetUp();
        original = write("a.safetensors", safetensorsFile(SmallLlama().original));
        converted = write("b.gguf", SmallLlama(4).gguf());
    }

    [[nodiscard]] QString write(const QString& name, const std::string& bytes) const {
        return writeBytes(name, QByteArray::fromStdString(bytes));
    }

    [[nodiscard]] QTableView& pairs() const { return widget<QTableView>("pairs"); }
    [[nodiscard]] std::string titleAt(int row) const {
        return pairs().model()->index(row, 0).data().toString().toStdString();
    }

    void clickPair(int row) {
        click(pairs().viewport()->mapTo(&window, pairs().visualRect(pairs().model()->index(row, 0)).center()));
        settle();
    }

    QString original;
    QString converted;
};

TEST_F(TwoCheckpoints, ShowTheFirstFailureAsItWillBeReadAndAnyPairOnAClick) {
    drop({converted, original});
    EXPECT_EQ(text("verdict"), "Fails");
    EXPECT_TRUE(says("account", "3 of 6 pairs ok — 3 k_proj tensors permuted for 4 heads, expected 2"));
    EXPECT_TRUE(says("details", "model.layers.0.self_attn.k_proj.weight → blk.0.attn_k.weight"));
    EXPECT_EQ(pairs().currentIndex().row(), 0);
    EXPECT_GT(document.scene()->compared->measurement->maxAbsError, 1);
    EXPECT_EQ(document.sources().pair->error, text("RMS error"));
    press(Qt::Key_K, Qt::ControlModifier);
    press(Qt::Key_Right);
    EXPECT_EQ(text("Wrong"), "0 of 512");
    EXPECT_TRUE(says("details", "expected 2"));

    clickPair(5);
    EXPECT_TRUE(says("details", "blk.2.attn_q.weight"));
    EXPECT_EQ(text("dtype") + " " + text("Tolerance") + " " + text("Wrong"), "Q4_0 quantised 0 of 1,024");
    enter("from", "plain");
    EXPECT_TRUE(says("details", "As described"));
    EXPECT_TRUE(says("account", "3 of 6 pairs ok"));
    clickPair(1);
    EXPECT_EQ(text("Wrong"), "0 of 1,024");
    clickPair(5);
    EXPECT_EQ(text("from"), "plain");
    for (int step = 0; step < 2; ++step) press(Qt::Key_Z, Qt::ControlModifier);
    EXPECT_EQ(std::pair(pairs().currentIndex().row(), text("from")), std::pair(5, std::string("plain")));
}

TEST_F(TwoCheckpoints, AreFilteredSortedAndSteppedThroughWithTheKeyboardAlone) {
    press(Qt::Key_O, Qt::ControlModifier);
    answerFileDialog(original);
    press(Qt::Key_D, Qt::ControlModifier);
    answerFileDialog(converted);
    press(Qt::Key_P);
    EXPECT_TRUE(says("details", "blk.1.attn_k"));
    press(Qt::Key_F, Qt::ControlModifier);
    type("ATTN_Q");
    EXPECT_EQ(pairs().model()->rowCount(), 3);
    type("\n");
    EXPECT_TRUE(says("details", "blk.0.attn_q"));
    press(Qt::Key_End, Qt::ControlModifier);
    press(Qt::Key_Up);
    EXPECT_TRUE(says("details", "blk.1.attn_q"));
    press(Qt::Key_F, Qt::ControlModifier);
    type("layers");
    tabTo("pairOrder");
    press(Qt::Key_Down);
    QTest::keyClick(QApplication::activePopupWidget(), Qt::Key_Down);
    type("\n");
    EXPECT_EQ(titleAt(1), "…1.self_attn.k_proj.weight");
    EXPECT_EQ(titleAt(pairs().currentIndex().row()), "…1.self_attn.q_proj.weight");
}

TEST_F(TwoCheckpoints, LeadFromTheChartAndTheFindingsToAPair) {
    drop({original, converted});
    const QWidget& chart = widget("layerErrors");
    click(chart.mapTo(&window, QPoint(chart.width() - 2, chart.height() / 2)));
    settle();
    EXPECT_TRUE(says("details", "blk.2."));
    const auto& findings = widget<QListWidget>("findings");
    EXPECT_CONTAINS(findings.item(1)->text().toStdString(), "3 q_proj tensors");
    const QListWidgetItem& last = *findings.item(findings.count() - 1);
    EXPECT_TRUE(last.text().startsWith("expected "));
    EXPECT_EQ(last.data(RowDelegate::Mark).toString().toStdString(), "·");
    click(findings.viewport()->mapTo(&window, findings.visualItemRect(findings.item(1)).center()));
    settle();
    EXPECT_TRUE(says("details", "blk.0.attn_q"));
}

TEST_F(TwoCheckpoints, KeepTheirConventionAndPairsByHandInAWorkspace) {
    drop({original, converted});
    choose("convention", "hf-gguf");
    EXPECT_TRUE(says("account", "3 of 6 pairs ok under hf-gguf"));
    openMenu("Compare");
    QTimer::singleShot(0, [] {
        auto& dialog = dynamic_cast<QInputDialog&>(*QApplication::activeModalWidget());
        dialog.setTextValue("blk.1.attn_k.weight");
        QTest::keyClick(&dialog, Qt::Key_Return);
    });
    pickFromMenu("Pair With");
    settle();
    const std::string details = text("details");
    EXPECT_CONTAINS(details, "its samples match model.layers.1.self_attn.k_proj.weight");
    press(Qt::Key_W);
    const Workspace saved = document.workspace();
    press(Qt::Key_S, Qt::ControlModifier);
    answerFileDialog(folder.filePath("audit"));
    press(Qt::Key_W, Qt::ControlModifier);
    EXPECT_TRUE(widget("tensors").isVisible() && !pairs().isVisible());
    drop(folder.filePath("audit.layoutscope"));
    EXPECT_EQ(document.workspace(), saved);
    EXPECT_EQ(text("details"), details);
}

TEST_F(TwoCheckpoints, ShowWhatThereIsOfAPairThatCannotBeMeasured) {
    const Weights weights = Weights::random(4, 8, 1);
    drop({write("r.safetensors", safetensorsFile({weights.named("cut"), Weights::random(5, 5, 2).named("lost")})),
          write("o.safetensors",
                safetensorsFile({Weights::random(3, 8, 1).named("cut"), Weights::random(2, 2, 3).named("<b>new")}))});
    ASSERT_EQ(pairs().model()->rowCount(), 3);
    const std::pair<bool, bool> pictures[] = {{true, true}, {true, false}, {false, true}};
    for (int row = 0; row < 3; ++row) {
        clickPair(row);
        EXPECT_EQ(std::pair(canvas(Side::Source).hasPicture(), canvas(Side::Result).hasPicture()), pictures[row]);
        EXPECT_FALSE(window.panes().canvases().at(2)->hasPicture());
        const Side side = row == 2 ? Side::Result : Side::Source;
        drag(pointOf(side, {0, 0}), pointOf(side, {1, 1}));
        EXPECT_FALSE(window.panes().link());
        for (const QString& page : window.pages().titles()) showPage(page);
        for (const Qt::Key key : {Qt::Key_W, Qt::Key_N, Qt::Key_D, Qt::Key_S, Qt::Key_F}) press(key);
        EXPECT_EQ(text("Wrong") + text("problem"), "");
    }
    EXPECT_TRUE(says("details", "<b>new: not in the reference"));
}

TEST_F(TwoCheckpoints, PassOnceTheConversionIsMended) {
    drop({original, converted});
    std::ignore = write("b.gguf", SmallLlama().gguf());
    EXPECT_TRUE(comesToSay("verdict", "Passes"));
}

TEST_F(TwoCheckpoints, HaveNoVerdictAndNoReportOnceCancelled) {
    drop({original, converted});
    document.edit([](Settings& settings) { settings.comparison->expected = "hf-gguf"; });
    EXPECT_EQ(text("verdict"), "Checking");
    document.cancel();
    settle();
    EXPECT_EQ(text("verdict"), "Stopped");
    openMenu("File");
    pickFromMenu("Save Report");
    EXPECT_EQ(QApplication::activeModalWidget(), nullptr);
    QApplication::activePopupWidget()->hide();
    press(Qt::Key_F5);
    EXPECT_EQ(text("verdict"), "Fails");
}

TEST_F(TwoCheckpoints, GiveWayToTwoOfTheirTensors) {
    drop({original, converted});
    enter("otherChoice", "a.safetensors: model.layers.0.self_attn.k_proj.weight");
    EXPECT_EQ(text("verdict"), "Match");
    EXPECT_FALSE(pairs().isVisible());
    choose("otherChoice", "b.gguf");
    EXPECT_TRUE(says("account", "3 of 6 pairs ok"));
}

}  // namespace
}  // namespace layoutscope
