// Pasted layouts and threads in the window. The expected places follow from PTX's tables of fragments, by hand.

#include <QApplication>
#include <QClipboard>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QPushButton>
#include <numeric>

#include "core/view/thread_view.h"
#include "tests/ui/window_fixture.h"
#include "ui/fields/field_box.h"
#include "ui/teach/bank_figure.h"

namespace layoutscope {
namespace {

constexpr auto kTritonDump =
    R"(#blocked = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [32, 1], warpsPerCTA = [2, 1], order = [1, 0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
%1 = ttg.local_load %0 : !ttg.memdesc<64x32xf32, #shared, #smem> -> tensor<64x32xf32, #blocked>
)";

class Threads : public WindowTest {
protected:
    void paste(const QString& pasted) {
        QApplication::clipboard()->setText(pasted);
        tabTo("sourceCanvas");
        press(Qt::Key_V, Qt::ControlModifier);
    }

    void pasteInto(const char* box, const QString& pasted) {
        QApplication::clipboard()->setText(pasted);
        tabTo(box);
        for (const Qt::Key key : {Qt::Key_A, Qt::Key_V}) press(key, Qt::ControlModifier);
        press(Qt::Key_Return);
    }

    void useThreads(const QString& threads) {
        showPage("Threads");
        enter("threads", threads);
    }

    /// A matrix whose values are their own row-major positions.
    [[nodiscard]] static std::vector<double> counting(std::size_t count) {
        std::vector<double> values(count);
        std::iota(values.begin(), values.end(), 0);
        return values;
    }

    /// What a cell is coloured by, and prints.
    [[nodiscard]] double numberAt(Side side, std::int64_t slot) const {
        const Shading shading(*document.scene(), side, document.settings().colouring);
        return Shading::Reader(shading).numberAt(slot, SlotReader(document.scene()->buffers[side]).valueAt(slot));
    }

    std::string codeFor(const QString& language) {
        showPage("Code");
        auto& list = widget<QListWidget>("languages");
        list.setCurrentItem(list.findItems(language, Qt::MatchExactly).value(0));
        return widget<QPlainTextEdit>("code").toPlainText().toStdString();
    }
};

TEST_F(Threads, PastedTextBringsItsShapeAndDtypeAndCanBeUndone) {
    pasteInto("to", "bf16[16,200]{1,0:T(8,128)(2,1)}");
    EXPECT_FALSE(document.problem());
    EXPECT_EQ(text("shape") + " " + text("dtype") + " " + text("cast"), "16, 200 bfloat16 bfloat16");
    EXPECT_EQ(document.scene()->conversion.layout.slotCount(), 16 * 256);
    press(Qt::Key_Z, Qt::ControlModifier);
    EXPECT_EQ(text("shape") + " " + text("to"), "1, 20, 4, 6 NC1HWC0");
}

TEST_F(Threads, NewTextWinsOverAShapeThatWasTypedBefore) {
    press(Qt::Key_N, Qt::ControlModifier);
    enter("shape", "4,4");
    paste("(_8,_64):(_64,_1)");
    EXPECT_EQ(text("shape"), "8, 64");
    enter("shape", "4,4");
    EXPECT_TRUE(says("fieldProblem", "[8, 64]"));
}

TEST_F(Threads, ANewTileDropsOnlyThreadsThatCannotReadIt) {
    paste(kTritonDump);
    paste("(_64,_32):(_33,_1)");
    EXPECT_FALSE(document.settings().threads.layout.empty());
    paste("bf16[16,200]{1,0:T(8,128)(2,1)}");
    EXPECT_FALSE(document.problem());
    EXPECT_EQ(text("shape"), "16, 200");
    useThreads("LDMATRIX");
    paste("f16[32,64]{1,0}");
    EXPECT_EQ(document.settings().threads.layout, "LDMATRIX");
    paste("f32[3,5]{0,1:T(2,2)}");
    EXPECT_FALSE(document.problem());
    EXPECT_EQ(text("shape"), "3, 5");
}

TEST_F(Threads, TextWithNoShapeAsksForOne) {
    useThreads("((_4,_8),(_2,_2)):((_32,_1),(_16,_8))");
    EXPECT_TRUE(says("fieldProblem", "does not hold the shape"));
    enter("shape", "16,8");
    click(pointOf(Side::Source, {9, 3}));
    EXPECT_EQ(text("holder"), "thread 5, reg 3");
}

TEST_F(Threads, BareBytesAreReadAsThePastedTextSays) {
    drop(writePacked("tile.bin", counting(64), {8, 8}, DType::Float32, "h w -> w h"));
    pasteInto("from", "f32[8,8]{0,1}");
    ASSERT_FALSE(document.problem());
    EXPECT_EQ(numberAt(Side::Result, 11), 11);
}

TEST_F(Threads, AnErrorInALongTextOfSeveralLinesIsMarkedAtItsCharacter) {
    const QString pasted =
        QString("// Ω\n").repeated(8000) + QString(kTritonDump).replace("perPhase = 1", "perPhase ~ 1");
    for (const char* box : {"to", "from"}) {
        pasteInto(box, pasted);
        EXPECT_TRUE(says("fieldProblem", "expected '=', but found '~'"));
        const int at = static_cast<int>(pasted.indexOf('~'));
        EXPECT_EQ(widget<FieldBox>(box).faultyRange(), std::pair(at, at + 1));
        EXPECT_EQ(widget<FieldBox>(box).cursorPosition(), at);
    }
}

TEST_F(Threads, AnErrorInTheThreadsIsMarkedInTheirBoxAndTheViewStays) {
    useThreads("LDMATRIX");
    enter("threads", "((4,8),2):((16,1);8)");
    EXPECT_EQ(widget<FieldBox>("threads").faultyRange(), std::pair(17, 18));
    EXPECT_FALSE(widget<FieldBox>("to").faultyRange());
    EXPECT_TRUE(document.scene()->showsRegisters());
}

TEST_F(Threads, TheOtherReadingOfASwizzleIsOneClickAway) {
    paste("S<3,4,3> o 0 o (8,64):(64,1)");
    EXPECT_TRUE(says("notes", "is read as acting on elements"));
    EXPECT_EQ(document.scene()->conversion.layout.slotOf({1, 0}), 64);
    widget("notes").findChild<QPushButton*>()->click();
    settle();
    EXPECT_EQ(document.scene()->conversion.layout.slotOf({1, 0}), 72);
    EXPECT_EQ(text("notes"), "");
}

TEST_F(Threads, ThreadsInTheLayoutBoxAreOfferedTheirOwn) {
    pasteInto("to",
              "tensor<16x8xf32, #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], instrShape "
              "= [16, 8]}>>");
    widget("fieldProblem").findChild<QPushButton*>()->click();
    settle();
    EXPECT_FALSE(document.problem());
    EXPECT_EQ(text("threadFacts"), "32 threads in 1 warp, each with 4 registers");
}

TEST_F(Threads, AFaultyDumpThatIsPastedOnTheWindowIsMarkedInItsBox) {
    const QString pasted = QString(kTritonDump).replace("perPhase = 1", "perPhase ~ 1");
    paste(pasted);
    EXPECT_EQ(widget<FieldBox>("to").cursorPosition(), pasted.indexOf('~'));
    EXPECT_FALSE(widget("fieldProblem").findChild<QPushButton*>()->isVisible());
}

TEST_F(Threads, ALayoutThatRepeatsAddressesIsMappedButNotWritten) {
    paste("(4,8):(0,1)");
    ASSERT_FALSE(document.problem());
    click(pointOf(Side::Result, {3, 5}));
    EXPECT_EQ(text("sourceOffset"), "5 (byte 10)");
    pasteInto("to", "(4,8):(0,1)");
    EXPECT_TRUE(says("fieldProblem", "can be read but not written"));
    paste("(2,3):(1,2)");
    EXPECT_EQ(text("shape") + " " + text("from"), "2, 3 plain");
}

TEST_F(Threads, TheyLoadTheValuesOfAQuantisedWeight) {
    const Listing& examples = *document.listings().back();
    document.choose(examples, findTensor(examples, "GPTQ weight"));
    settle();
    const double value = numberAt(Side::Source, 9 * 16 + 3);
    useThreads("MMA_M16N8K16_A");
    ASSERT_TRUE(document.scene()->showsRegisters());
    EXPECT_EQ(numberAt(Side::Result, 5 * 8 + 3), value);
    choose("colourBy", "by code");
    click(pointOf(Side::Result, {5, 3}));
    EXPECT_FALSE(document.problem());
    EXPECT_EQ(text("sourceIndex"), "9, 3");
}

TEST_F(Threads, NumbersInBracketsAreStillNumbers) {
    paste("((1, 2), (3, 4))");
    EXPECT_EQ(document.settings().path.extension(), ".txt");
}

TEST_F(Threads, ADumpGivesBothLayoutsAndARemedyRemovesItsConflicts) {
    paste(kTritonDump);
    // Lane r loads 16 bytes of row r, and rows have 128: 2 warps of 8 loads, each in 4 phases of 8 passes.
    EXPECT_EQ(text("loadFacts"), "8 loads a thread, of 16 bytes (4 elements)");
    EXPECT_EQ(text("sectorFacts"), "512 sectors of 32 bytes in 16 accesses, 50% used");
    EXPECT_EQ(text("bankFacts"), "8-way conflicts: 512 passes where 64 would do");
    for (const auto& [button, slots] : {std::pair("remedy", 64 * 32), {"otherRemedy", 63 * 36 + 32}}) {
        clickOn(button);
        EXPECT_EQ(text("bankFacts"), "no conflicts: 64 passes");
        EXPECT_EQ(document.scene()->conversion.layout.slotCount(), slots);
        EXPECT_EQ(text("dtype"), "float32");
        EXPECT_FALSE(widget("remedy").isVisible());
        press(Qt::Key_Z, Qt::ControlModifier);
    }
    choose("load", "4 bytes");
    EXPECT_EQ(text("bankFacts"), "32-way conflicts: 2,048 passes where 64 would do");
}

TEST_F(Threads, GluonsPythonGivesBothLayoutsAndLdmatrixIsCountedToo) {
    paste(
        "shared_memory_descriptor<fp16, [16, 64], SwizzledSharedLayout(8, 1, 1, [1, 0]), [16, 64]>\n"
        "<['16', '64'], fp16, DotOperandLayout(0, NVMMADistributedLayout([2, 0], [1, 1], [16, 8]), 2)>");
    EXPECT_EQ(text("loadFacts"), "16 loads a thread, of 4 bytes (2 elements)");
    EXPECT_EQ(text("ldmatrixFacts"), "with ldmatrix, 4 loads a warp; 8-way conflicts: 128 passes where 16 would do");
}

TEST_F(Threads, GluonsCountHasALineOfItsOwnWhereItDiffers) {
    // Lanes 0 and 16 want bytes 0 and 129, and Gluon itself gives 0.
    paste(
        "shared_memory_descriptor<int8, [2, 128], SwizzledSharedLayout(1, 1, 2, [1, 0]), [2, 128]>\n"
        "<['2', '128'], int8, DistributedLinearLayout([[0, 2], [0, 64]], "
        "[[0, 4], [0, 8], [0, 16], [0, 32], [1, 0]], [[0, 1]], [], [2, 128])>");
    EXPECT_EQ(text("bankFacts"), "2-way conflicts: 16 passes where 8 would do");
    EXPECT_EQ(text("gluonFacts"),
              "Gluon's bank_conflicts gives 0: it misses lanes that want different bytes of one bank");
}

TEST_F(Threads, TheTileAndTheRegistersAreLinkedBothWaysOnRealValues) {
    drop(writeTensor("a.npy", counting(256), DType::Float32, {16, 16}));
    enter("to", "plain");
    useThreads("MMA_M16N8K16_A");
    moveTo(pointOf(Side::Source, {9, 10}));
    EXPECT_EQ(text("mapping"), "tile[9, 10] → thread 5, register 6");
    EXPECT_TRUE(window.panes().link());
    moveTo(pointOf(Side::Result, {5, 3}));
    EXPECT_EQ(text("mapping"), "thread 5, register 3 → tile[9, 3]");
    EXPECT_EQ(text("resultValue") + ", " + text("resultOffset") + ", " + text("bank"), "147, 147 (byte 294), 9");
    EXPECT_EQ(numberAt(Side::Result, 5 * 8 + 3), 147);
    for (const auto& [subject, number] : {std::pair("by thread", 5),
                                          {"by warp", 0},
                                          {"by lane", 5},
                                          {"by register", 3},
                                          {"by bank", 9},
                                          {"by device offset", 147}}) {
        choose("colourBy", subject);
        EXPECT_EQ(numberAt(Side::Source, 147), number) << subject;
        EXPECT_EQ(numberAt(Side::Result, 5 * 8 + 3), number) << subject;
    }
    clickOn("asStored");
    EXPECT_EQ(document.scene()->buffers.result.layout.deviceShape(), (Shape{16, 16}));
}

TEST_F(Threads, ADeviceDumpIsLoadedFromItsOwnLayout) {
    drop(writePacked("smem.bin", counting(512), {8, 64}, DType::Float16, "SWIZZLE_128B"));
    pasteInto("from", "Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)");
    useThreads("LDMATRIX");
    EXPECT_EQ(text("bankFacts"), "no conflicts: 8 passes");
    click(pointOf(Side::Source, {13, 2}));  // Row 3, and column 2 of the second matrix.
    EXPECT_EQ(text("sourceValue") + ", " + text("sourceOffset"), "202, 210 (byte 420)");
}

TEST_F(Threads, CollidingLanesAreFramedAndCanBeClicked) {
    paste("(16,64):(64,1)");
    useThreads("LDMATRIX");
    click(pointOf(Side::Source, {3, 0}));
    EXPECT_EQ(companionsOf(*document.scene(), {Side::Source, 192}, Side::Source),
              (std::vector<std::int64_t>{192, 0, 64, 128, 256, 320, 384, 448}));
    auto& figure = widget<teach::BankFigure>("bankFigure");
    EXPECT_EQ(figure.accessibleDescription(), "Warp 0, registers 0-7: 32 passes in 4 phases, 16 sectors");
    figure.repaint();
    EXPECT_EQ(figure.areaOfLane(0).left(), figure.areaOfLane(7).left());
    click(figure.mapTo(&window, figure.areaOfLane(26).center().toPoint()));
    EXPECT_EQ(text("sourceIndex"), "10, 8");
}

TEST_F(Threads, CopiesEmptyRegistersAndElementsThatNoThreadHolds) {
    drop(writeTensor("a.npy", counting(12), DType::Float32, {4, 3}));
    enter("to", "plain");
    useThreads("((4,2),2):((1,0),4)");  // Threads t and t + 4 hold row t, but for its last column.
    click(pointOf(Side::Source, {1, 1}));
    EXPECT_EQ(text("holder"), "thread 1, reg 1 +1");
    const Scene& scene = *document.scene();
    const SelectionMask mask = SelectionMask::counterpart({{5, 0}, {5, 1}}, scene.buffers.result, scene.buffers.source);
    for (int slot = 0; slot < 12; ++slot) EXPECT_EQ(SelectionMask::Reader(mask).contains(slot), slot == 3 || slot == 4);
    click(pointOf(Side::Source, {1, 2}));
    EXPECT_EQ(text("holder"), "no thread");
    EXPECT_FALSE(window.panes().link());

    useThreads("MMA_M16N8_C");
    click(pointOf(Side::Result, {31, 3}));
    EXPECT_EQ(text("elementHeading"), "No element");
    press(Qt::Key_Escape);
    openMenu("File");
    pickFromMenu("Export Mapping");
    answerFileDialog(folder.filePath("map.csv"));
    const QList<QByteArray> rows = bytesOf("map.csv").split('\n');
    ASSERT_EQ(rows.size(), 130);
    EXPECT_TRUE(rows[0].endsWith(",device_value,thread,register"));
    EXPECT_EQ(rows[1 + 5 * 4], "1,2,5,20,5,5,10,5,5,0");
    EXPECT_EQ(rows[128], ",,,,,,,,,");
}

TEST_F(Threads, BothLayoutsAreShownBack) {
    press(Qt::Key_N, Qt::ControlModifier);
    enter("shape", "8,64");
    enter("to", "SWIZZLE_128B");
    EXPECT_EQ(codeFor("CuTe"), "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)");
    EXPECT_NE(codeFor("Linear bases").find("[0, 32], [1, 8], [2, 16], [4, 32]]"), std::string::npos);
    enter("to", "plain");
    enter("shape", "16,8");
    useThreads("MMA_M16N8_C");
    EXPECT_EQ(codeFor("Threads in CuTe"), "((_4,_8),(_2,_2)):((_32,_1),(_16,_8))");
    EXPECT_NE(codeFor("Threads as bases").find("register = [[0, 1], [8, 0]]"), std::string::npos);
    enter("shape", "15,8");
    EXPECT_TRUE(codeFor("Linear bases").starts_with("# No linear bases"));
}

TEST_F(Threads, AWorkspaceKeepsThem) {
    paste(kTritonDump);
    choose("load", "8 bytes");
    clickOn("asStored");
    press(Qt::Key_M);
    const Workspace saved = document.workspace();
    EXPECT_EQ(saved.settings.threads, (ThreadSettings{QString(kTritonDump).trimmed().toStdString(), "8", true}));
    EXPECT_TRUE(saved.settings.showsPath);
    EXPECT_EQ(parseWorkspace(workspaceJson(saved, "/dumps"), "/dumps"), saved);
}

TEST_F(Threads, TheBanksAndAllTheStepsAreFigures) {
    openMenu("Learn");
    pickFromMenu("Export All the Steps");
    answerFileDialog(folder.filePath("steps.svg"));
    const auto& steps = widget<QListWidget>("steps");
    ASSERT_GT(steps.count(), 3);
    for (int row = 0; row < steps.count(); ++row)
        EXPECT_TRUE(bytesOf("steps.svg").contains(steps.item(row)->text().toUtf8())) << row;
    paste(kTritonDump);
    clickOn("exportBanks");
    answerFileDialog(folder.filePath("banks.svg"));
    EXPECT_TRUE(bytesOf("banks.svg").contains("32 passes in 4 phases"));
}

}  // namespace
}  // namespace layoutscope
