// Every kind of file that the window writes, where writing fails and where the locale is not English.

#include <sys/resource.h>
#include <unistd.h>

#include <QAbstractButton>
#include <QDir>
#include <QLabel>
#include <QToolButton>
#include <clocale>
#include <csignal>

#include "tests/support/sample_files.h"
#include "tests/ui/window_fixture.h"
#include "ui/file_actions.h"
#include "ui/pages.h"

namespace layoutscope {
namespace {

constexpr auto kFolder = "mes données ü";

class Writing : public WindowTest {
protected:
    struct Output {
        QString name;
        std::function<void()> ask;
        const Settings* shows = nullptr;  ///< What must be shown for it.
    };

    void SetUp() override {
        WindowTest::SetUp();
        ASSERT_TRUE(QDir(folder.path()).mkpath(place));
        const std::vector<double> values{0.5, -1.25, 1234.5, 0.1, 7, 8};
        const QString reference = writeTensor("référence 1.npy", values, DType::Float32, {2, 3});
        drop(reference);
        drop(writeTensor("à tester.npy", values, DType::Float32, {2, 3}));
        enter("to", "FRACTAL_NZ");
        converting = document.settings();
        press(Qt::Key_D, Qt::ControlModifier);
        comparing = auditing = document.settings();
        auditing.comparison->kind = ComparisonKind::Checkpoints;
        probed = probing(converting, document.scene()->conversion);
        show(converting);
    }

    void show(const Settings& settings) {
        if (document.settings() != settings) document.apply(settings);
        window.pages().showPage("Steps");
        settle();
    }

    [[nodiscard]] std::vector<Output> outputs() {
        const auto pressing = [this](const char* button) {
            return [this, button] { widget<QAbstractButton>(button).click(); };
        };
        const auto figure = [this] { askToExportFigure(window); };
        const auto tensor = [this] { askToExportTensor(window); };
        return {{"é.svg", figure, &converting},
                {"é.pdf", figure, &converting},
                {"é.png", figure, &converting},
                {"étape.svg", pressing("exportStep"), &converting},
                {"é.npy", tensor, &converting},
                {"é.safetensors", tensor, &converting},
                {"é.csv", [this] { askToExportMapping(window); }, &converting},
                {"é.layoutscope", [this] { askToSaveWorkspace(window); }, &converting},
                {"décodé.npy", tensor, &comparing},
                {"sonde é.npy", pressing("saveProbes"), &probed},
                {"é.html", [this] { askToSaveReport(window); }, &auditing},
                {"é.json", [this] { askToSaveConvention(window); }, &auditing},
                {"comparé.svg", figure, &comparing},
                {"comparé.layoutscope", [this] { askToSaveWorkspace(window); }, &comparing}};
    }

    void write(const Output& output) {
        show(*output.shows);
        output.ask();
        answerFileDialog(place + "/" + output.name);
    }

    /// What the problem's notice says, which is then dismissed.
    std::string takeNotice() {
        const QWidget* notice = &widget("problem");
        std::string said = notice->isVisible() ? notice->findChild<QLabel*>()->text().toStdString() : "";
        notice->findChild<QToolButton*>()->click();
        return said;
    }

    /// By name, hidden ones included. They are then removed.
    [[nodiscard]] QMap<QString, QByteArray> takeFiles() const {
        QMap<QString, QByteArray> files;
        for (const QFileInfo& entry : QDir(place).entryInfoList(QDir::Files | QDir::Hidden)) {
            QFile file(entry.filePath());
            files[entry.fileName()] = file.open(QIODevice::ReadOnly) ? file.readAll() : "unreadable";
            file.remove();
        }
        return files;
    }

    void expectEachToFail(const std::string& cause) {
        for (const Output& output : outputs()) {
            write(output);
            EXPECT_CONTAINS(takeNotice(), (place + "/" + output.name).toStdString() + ": " + cause);
        }
    }

    QString place = folder.filePath(kFolder);
    Settings converting;
    Settings comparing;
    Settings auditing;
    Settings probed;
};

TEST_F(Writing, OnADiskThatFillsUpLeavesNothingAndSaysWhy) {
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
    const rlimit small{16, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
    expectEachToFail("File too large");
    // The same failure is told again, and only success takes it away.
    const Output again = outputs()[7];
    write(again);
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    EXPECT_TRUE(says("problem", "File too large"));
    EXPECT_EQ(takeFiles().size(), 0);
    write(again);
    EXPECT_EQ(text("problem"), "");
    EXPECT_EQ(takeFiles().keys(), QStringList{again.name});
}

TEST_F(Writing, InAReadOnlyFolderLeavesNothingAndSaysWhy) {
    constexpr uid_t kNobody = 65534;
    for (const QString& path : {folder.path(), place}) {
        std::filesystem::permissions(path.toStdString(), static_cast<std::filesystem::perms>(0555));
    }
    // The superuser may write anywhere.
    const uid_t user = geteuid();
    ASSERT_EQ(seteuid(user == 0 ? kNobody : user), 0);
    expectEachToFail("Permission denied");
    ASSERT_EQ(seteuid(user), 0);
    std::filesystem::permissions(folder.path().toStdString(), std::filesystem::perms::owner_all);
    EXPECT_EQ(takeFiles().size(), 0);
}

TEST_F(Writing, UnderADecimalCommaGivesTheSameBytes) {
    const auto writeAll = [this] {
        window.activateWindow();
        ASSERT_TRUE(QTest::qWaitForWindowActive(&window));
        show(converting);
        enter("colourHigh", "");
        enter("colourHigh", "2.5");
        document.edit([](Settings& settings) { settings.target.scale = "0.5"; });
        document.reload();
        settle();
        converting = document.settings();
        for (const Output& output : outputs()) write(output);
    };
    writeAll();
    QMap<QString, QByteArray> english = takeFiles();
    ASSERT_EQ(english.size(), std::ssize(outputs()));
    EXPECT_CONTAINS(english["é.csv"].toStdString(), "\n0,1,1,4,-1.25,1,2,-0.625\n");
    EXPECT_CONTAINS(english["é.layoutscope"].toStdString(), R"("high": 2.5)");
    EXPECT_CONTAINS(english["é.layoutscope"].toStdString(), R"("file": "../à tester.npy")");

    const QString locale = "de_DE.ISO-8859-1";
    qputenv("LOCPATH", folder.path().toUtf8());
    // NOLINTNEXTLINE(bugprone-command-processor): after QProcess's vfork, ThreadSanitizer misses this thread's locks.
    if (std::system(R"(localedef -i de_DE -f ISO-8859-1 "$LOCPATH/de_DE.ISO-8859-1")") != 0) {
        GTEST_SKIP() << "localedef cannot make a German locale";
    }
    const std::string usual = std::setlocale(LC_ALL, nullptr);
    ASSERT_NE(std::setlocale(LC_ALL, qPrintable(locale)), nullptr);
    ASSERT_STREQ(std::localeconv()->decimal_point, ",");
    QLocale::setDefault(QLocale::German);
    writeAll();
    drop(place + "/é.layoutscope");
    EXPECT_EQ(document.settings().colouring.range.high, 2.5);
    QMap<QString, QByteArray> german = takeFiles();
    QLocale::setDefault(QLocale::system());
    std::setlocale(LC_ALL, usual.c_str());
    for (const QString& name : english.keys()) {
        // A PDF holds the time at which it was made.
        const bool same =
            name.endsWith("pdf") ? german[name].size() == english[name].size() : german[name] == english[name];
        EXPECT_TRUE(same) << name.toStdString();
    }
}

}  // namespace
}  // namespace layoutscope
