#include "ui/audit/audit_window.h"

#include <QApplication>
#include <QComboBox>
#include <QHeaderView>
#include <QInputDialog>
#include <QLabel>
#include <QListWidget>
#include <QPushButton>
#include <QTableView>
#include <QTimer>

#include "tests/core/analysis/weights.h"
#include "tests/ui/window_fixture.h"
#include "ui/audit/plot_view.h"
#include "ui/explain/side_by_side.h"

namespace layoutscope {
namespace {

class AuditWindowTest : public testing::Test {
protected:
    /// The keys are permuted for the queries' head count.
    AuditWindowTest()
        : window(folder.write("a.safetensors", safetensorsFile(SmallLlama().original)),
                 folder.write("b.gguf", SmallLlama(4).gguf())) {
        window.show();
        settle();
    }

    static void settle() {
        ASSERT_TRUE(QTest::qWaitFor([] { return !LatestJob::anyBusy(); }, 30000));
    }

    template <typename Widget>
    Widget& widget(const char* name) {
        return dynamic_cast<Widget&>(*window.findChild<QWidget*>(name));
    }
    std::string label(const char* name) { return widget<QLabel>(name).text().toStdString(); }
    void click(const char* button) { QTest::mouseClick(&widget<QPushButton>(button), Qt::LeftButton); }

    ScratchFolder folder;
    AuditWindow window;
};

TEST_F(AuditWindowTest, TheFindingComesToTheTopUnderAnyConvention) {
    EXPECT_EQ(label("auditVerdict"), "3 of 6 pairs ok");
    QTest::keyClick(&widget<QComboBox>("convention"), Qt::Key_Down);
    settle();
    EXPECT_EQ(label("auditVerdict"), "3 of 6 pairs ok under hf-gguf");
    EXPECT_CONTAINS(widget<QListWidget>("findings").item(0)->text().toStdString(),
                    "3 k_proj tensors permuted for 4 heads, expected 2");
    EXPECT_EQ(label("pairSummary"), "permuted for 4 heads, expected 2");
    EXPECT_EQ(widget<PlotView>("rowPlot").plot().points.size(), 2 * 16);
}

TEST_F(AuditWindowTest, TheFirstFindingIsSelectedThoughTheTableGotTheFocusMeanwhile) {
    auto& table = widget<QTableView>("pairs");
    QObject::connect(table.model(), &QAbstractItemModel::modelReset, &table, [&] {
        QFocusEvent focus(QEvent::FocusIn, Qt::ActiveWindowFocusReason);
        QApplication::sendEvent(&table, &focus);
    });
    QTest::keyClick(&widget<QComboBox>("convention"), Qt::Key_Down);
    settle();
    EXPECT_EQ(table.selectionModel()->selectedRows().size(), 1);
    EXPECT_EQ(label("pairSummary"), "permuted for 4 heads, expected 2");
}

TEST_F(AuditWindowTest, TheTableSortsAndTheChartSelects) {
    auto& table = widget<QTableView>("pairs");
    QHeaderView& header = *table.horizontalHeader();
    for (int times = 0; times < 2; ++times) {
        QTest::mouseClick(header.viewport(), Qt::LeftButton, {},
                          {header.sectionViewportPosition(AuditModel::Other) + 20, 5});
    }
    EXPECT_EQ(table.model()->index(0, AuditModel::Other).data().toString().toStdString(), "blk.2.attn_q.weight");
    auto& chart = widget<PlotView>("errorPlot");
    QTest::mouseClick(&chart, Qt::LeftButton, {}, chart.positionOf(1, chart.plot().points.at(2).y).toPoint());
    EXPECT_CONTAINS(table.currentIndex().siblingAtColumn(AuditModel::Other).data().toString().toStdString(), "blk.1.");
}

TEST_F(AuditWindowTest, ARowOpensSideBySideInTheReferencesOrder) {
    auto& table = widget<QTableView>("pairs");
    table.setCurrentIndex(table.model()->index(5, 0));
    click("openSideBySide");
    settle();
    const QList<QFrame*> frames = widget<QWidget>("pairWindow").findChildren<QFrame*>();
    const auto view =
        std::ranges::find_if(frames, [](QFrame* frame) { return dynamic_cast<SideBySide*>(frame) != nullptr; });
    const double error = dynamic_cast<SideBySide&>(**view).state().pair->comparison.maxAbsError;
    EXPECT_GT(error, 0);
    EXPECT_LE(error, 1.0 / 8);
}

TEST_F(AuditWindowTest, APairIsCorrectedByHand) {
    QTimer::singleShot(0, [] {
        auto& dialog = dynamic_cast<QInputDialog&>(*QApplication::activeModalWidget());
        dialog.setTextValue("blk.1.attn_k.weight");
        QTest::keyClick(&dialog, Qt::Key_Return);
    });
    click("pairWith");
    settle();
    EXPECT_EQ(window.audit().pairs.at(0).other.title(), "blk.1.attn_k.weight");
    EXPECT_EQ(label("pairSummary"),
              "holding another tensor's values: its samples match model.layers.1.self_attn.k_proj.weight");
}

TEST_F(AuditWindowTest, AFileThatWentMissingIsNamed) {
    std::filesystem::remove(folder.path() / "b.gguf");
    click("runAudit");
    settle();
    EXPECT_CONTAINS(window.failure(), "b.gguf: cannot open it");
    EXPECT_TRUE(widget<QWidget>("auditProblem").isVisible());
    EXPECT_FALSE(widget<QPushButton>("saveReport").isEnabled());
}

}  // namespace
}  // namespace layoutscope
