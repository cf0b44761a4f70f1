#include <QTableView>

#include "core/session/comparing.h"
#include "core/session/example_comparisons.h"
#include "tests/support/sample_files.h"
#include "tests/ui/window_fixture.h"

namespace layoutscope {
namespace {

class TwoDroppedRuns : public WindowTest {
protected:
    /// Its seventh convolution repeats the edge.
    void SetUp() override {
        WindowTest::SetUp();
        const auto example =
            std::ranges::find(exampleComparisons(), std::string_view("Two Runs"), &ExampleComparison::title);
        const Settings settings = example->write(files.path());
        drop({QString::fromStdString(settings.path), QString::fromStdString(settings.comparison->referencePath)});
    }

    ScratchFolder files;
};

TEST_F(TwoDroppedRuns, OpenAtTheCulpritWithItsBytesDecoded) {
    EXPECT_EQ(text("verdict"), "Fails");
    EXPECT_TRUE(says("account", "First bad layer: 13_relu7 (7_ConvRelu_out0)"));
    EXPECT_TRUE(says("details", "only at the border"));
    EXPECT_EQ(widget<QTableView>("pairs").currentIndex().row(), 6);
    EXPECT_EQ(text("dtype") + " " + text("from"), "float16 NC1HWC0");
    const PairList& list = *document.audit().list();
    EXPECT_EQ(list.rows()[7]->outcome.word, "downstream");
    EXPECT_EQ(std::ranges::count(list.errors().points, Plot::Mark::Wrong, &Plot::Point::mark), 1);

    document.choosePair(2);
    settle();
    EXPECT_EQ(document.scene()->compared->measurement->mismatched, 0);
    enter("from", "plain");
    EXPECT_TRUE(says("details", "As described"));
    EXPECT_TRUE(says("account", "First bad layer"));
}

TEST_F(TwoDroppedRuns, AreSavedAsAReportAndAsAWorkspace) {
    openMenu("File");
    pickFromMenu("Save Report");
    answerFileDialog(QString::fromStdString(files.path() / "trace.html"));
    EXPECT_CONTAINS(files.read("trace.html"), "First bad layer: 13_relu7");

    const QString workspace = QString::fromStdString(files.path() / "runs") + QString::fromUtf8(kWorkspaceExtension);
    press(Qt::Key_S, Qt::ControlModifier);
    answerFileDialog(workspace);
    document.apply(withoutComparison(document.settings()));
    settle();
    drop({workspace});
    EXPECT_TRUE(document.settings().compares(ComparisonKind::Runs));
    EXPECT_TRUE(says("details", "only at the border"));
}

}  // namespace
}  // namespace layoutscope
