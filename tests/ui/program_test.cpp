#include <gtest/gtest.h>

#include <QImage>
#include <QProcess>
#include <QTemporaryDir>

#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

class Screenshot : public testing::Test {
protected:
    /// The exit code.
    int run(const QStringList& arguments) {
        program.start(LAYOUTSCOPE_PROGRAM, arguments + QStringList{"--screenshot", path});
        EXPECT_TRUE(program.waitForFinished(120'000));
        EXPECT_EQ(program.exitStatus(), QProcess::NormalExit);
        return program.exitCode();
    }

    QTemporaryDir folder;
    QString path = folder.filePath("window.png");
    QProcess program;
};

TEST_F(Screenshot, HasTheSizeAndThemeThatWereAskedFor) {
    ASSERT_EQ(run({"--size", "1280x720", "--theme", "dark"}), 0);
    const QImage picture(path);
    EXPECT_EQ(picture.size(), QSize(1280, 720));
    EXPECT_LT(picture.pixelColor(2, 400).lightness(), 50);
}

TEST_F(Screenshot, HasEveryDevicePixelAtScaleTwo) {
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
    environment.insert("QT_SCALE_FACTOR", "2");
    program.setProcessEnvironment(environment);
    ASSERT_EQ(run({"--size", "1280x720"}), 0);
    EXPECT_EQ(QImage(path).size(), QSize(2560, 1440));
}

TEST_F(Screenshot, BadInputGivesCodeTwoAMessageAndNoFile) {
    const std::pair<QStringList, const char*> cases[] = {
        {{folder.filePath("missing.npy")}, "missing.npy"},
        {{"--to", "NOPE"}, "NOPE"},
        {{"--shape", "7,7"}, "--shape"},
        {{"--backend", "abacus"}, "abacus"},
        {{"--select", "0,20,0,0"}, "[0, 20, 0, 0]"},
        {{"--theme", "plaid"}, "plaid"},
        {{"--tensor", "nobody"}, "nobody"},
        {{"--example", "Three Tensors"}, "Two Tensors"},
        {{"--example", "two tensors", "--select", "0,3,0,0"}, "[1, 3, 72, 96]"},
    };
    for (const auto& [arguments, cause] : cases) {
        EXPECT_EQ(run(arguments), 2) << cause;
        EXPECT_TRUE(program.readAllStandardError().contains(cause)) << cause;
        EXPECT_FALSE(QFile::exists(path)) << cause;
    }
}

TEST_F(Screenshot, OfTwoFilesIsOfTheirAuditOrExplanation) {
    const ScratchFolder files;
    const QString model = files.write("a", safetensorsFile({{"v", "U8", {2}, "ab"}, {"w", "U8", {1}, "c"}})).c_str();
    const QString tensor = files.write("b", npyFile("|u1", "(2,)", "ab")).c_str();
    EXPECT_EQ(run({model, model, "--expect", "nonsense"}), 2);
    EXPECT_TRUE(program.readAllStandardError().contains("hf-gguf"));
    ASSERT_EQ(run({model, model, "--size", "1280x720"}), 0);
    EXPECT_EQ(QImage(path).size(), QSize(1280, 720));
    ASSERT_EQ(run({tensor, tensor, "--size", "1280x720", "--page", "Fix", "--select", "1"}), 0);
    EXPECT_EQ(QImage(path).size(), QSize(1280, 720));
    EXPECT_EQ(run({tensor, tensor, "--page", "Steps"}), 2);
    EXPECT_TRUE(program.readAllStandardError().contains("only Readings, Error by axis"));
    // A name for one side goes for both.
    EXPECT_EQ(run({model, model, "--tensor", "w"}), 0);
    EXPECT_EQ(run({model, model, "--tensor", "v", "--ref-tensor", "nobody"}), 2);
    EXPECT_TRUE(program.readAllStandardError().contains("--ref-tensor"));
}

TEST_F(Screenshot, OfTwoFilesTakesTheReferencesFlagsAndComesWithAFigure) {
    const ScratchFolder files;
    const QString reference = files.write("ref.bin", bytesOf<float>({1, 2, 3, 4, 5, 6})).c_str();
    const QString other = files.write("out.npy", npyFile("<f4", "(2, 3)", bytesOf<float>({1, 2, 3, 4, 5, 6}))).c_str();
    const QStringList exporting{reference, other, "--export", (files.path() / "f.svg").c_str()};
    EXPECT_EQ(run(exporting), 2);
    EXPECT_TRUE(program.readAllStandardError().contains("--ref-dtype"));
    EXPECT_EQ(files.fileNames().size(), 2);
    ASSERT_EQ(run(exporting + QStringList{"--ref-dtype", "float32", "--ref-shape", "2,3"}), 0);
    for (const char* part : {"ref.bin and out.npy", "all 6 values agree", ">Reference<", ">Other<", ">Error<"})
        EXPECT_CONTAINS(files.read("f.svg"), part);
}

TEST_F(Screenshot, ComesWithAFigureInEachFormat) {
    for (const auto& [name, start] : {std::pair("f.svg", "<?xml"), {"f.pdf", "%PDF"}, {"f.PNG", "\x89PNG"}}) {
        ASSERT_EQ(run({"--export", folder.filePath(name)}), 0) << name;
        QFile figure(folder.filePath(name));
        EXPECT_TRUE(figure.open(QIODevice::ReadOnly) && figure.readAll().startsWith(start)) << name;
    }
    for (const char* name : {"f.gif", "nowhere/f.svg"}) {
        EXPECT_EQ(run({"--export", folder.filePath(name)}), 2) << name;
        EXPECT_TRUE(program.readAllStandardError().contains(name)) << name;
    }
}

TEST_F(Screenshot, IsTheSameInEveryLocaleWithAccentsInThePaths) {
    const ScratchFolder files;
    const std::vector<float> values{0.125F, -1.5F, 0.3F, 0.7F};
    const QString tensor = files.write("é ü/à b.npy", npyFile("<f4", "(2, 2)", bytesOf(values))).c_str();
    path = (files.path() / "é ü/écran 1.png").c_str();
    QList<QImage> pictures;
    for (const char* locale : {"C", "C.UTF-8", "de_DE.UTF-8"}) {
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        environment.insert("LC_ALL", locale);
        program.setProcessEnvironment(environment);
        ASSERT_EQ(run({tensor, "--cast", "float16", "--scale", "0.5", "--select", "1,0", "--size", "1280x720"}), 0);
        pictures << QImage(path).copy(0, 0, 1280, 690);  // Without the status bar, which holds a time.
        ASSERT_TRUE(QFile::remove(path));
    }
    EXPECT_EQ(pictures.count(pictures.front()), 3);
}

TEST_F(Screenshot, ThatCannotBeWrittenSaysSo) {
    path = folder.filePath("nowhere/window.png");
    EXPECT_EQ(run({}), 2);
    EXPECT_TRUE(program.readAllStandardError().contains("nowhere"));
}

}  // namespace
}  // namespace layoutscope
