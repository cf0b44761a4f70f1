#include <QApplication>
#include <QFile>
#include <QScreen>
#include <QTimer>
#include <cstdio>

#include "app/flags/flags.h"
#include "app/flags/terminal_text.h"
#include "app/gui/options.h"
#include "core/base/fail.h"
#include "core/io/output_file.h"
#include "core/view/locate.h"
#include "ui/export/figure.h"
#include "ui/main_window.h"
#include "ui/pages.h"
#include "ui/panels/welcome_card.h"
#include "ui/preferences.h"
#include "ui/widgets/text.h"

namespace layoutscope {
namespace {

ThemeChoice themeOf(const Options& options) {
    return options.theme.empty() && options.isInteractive() ? rememberedTheme() : themeNamed(qText(options.theme));
}

QSize parseSize(const std::string& text) {
    const std::vector<std::int64_t> size = parseIntegerList(text, "size");
    if (size.size() != 2 || !contains({8193, 8193}, size)) fail("--size is '{}', but should be like 1280x720", text);
    return {static_cast<int>(size[0]), static_cast<int>(size[1])};
}

/// Turns to the page and selects the element that were asked for, in the first scene that has a tensor.
void followFlagsWhenShown(MainWindow& window, const Options& options) {
    Document& document = window.document();
    const auto follow = [&window, &document, &options, isDone = std::make_shared<bool>()] {
        // Until an audit has finished, the pair that it shows may still change.
        const std::shared_ptr<const PairList>& pairs = document.audit().list();
        const bool audits = document.settings().listsPairs();
        if (audits && (!pairs || !pairs->isFinished() || document.diagnosis() == nullptr)) return;
        if (document.scene() == nullptr || document.isPreparing()) return;
        if (std::exchange(*isDone, true) || document.problem()) return;
        try {
            if (!options.page.empty() && !window.pages().showPage(qText(options.page))) {
                fail("--page: there is no page '{}' here, only {}", options.page,
                     window.pages().titles().join(", ").toStdString());
            }
            if (!options.select.empty())
                document.view().jumpTo(locate(*document.scene(), Side::Source, Address::Element, options.select));
        } catch (const Error& error) {
            document.reportFailure(error.what());
        }
    };
    for (const auto changed : {&Document::sceneChanged, &Document::pairsChanged, &Document::activityChanged})
        QObject::connect(&document, changed, &window, follow, Qt::QueuedConnection);
}

void waitUntilSettled() {
    // A round of layout can start new work, so quiet has to last.
    QEventLoop loop;
    QTimer poll;
    int quietRounds = 0;
    QObject::connect(&poll, &QTimer::timeout, &loop, [&] {
        quietRounds = LatestJob::anyBusy() ? 0 : quietRounds + 1;
        if (quietRounds == 3) loop.quit();
    });
    poll.start(10);
    loop.exec();
}

/// Throws the document's problem, if it has one once all work has ended.
void settle(const Document& document) {
    waitUntilSettled();
    if (const std::optional<Problem>& problem = document.problem()) {
        if (!problem->field) throw Error(problem->message);
        if (problem->ofThreads)
            throw Error(explainThreadsError(problem->message, problem->where, document.settings().threads.layout));
        const FieldError error = problem->where ? FieldError(*problem->field, {problem->message, *problem->where})
                                                : FieldError(*problem->field, problem->message, problem->suggestion);
        const Settings& settings = document.settings();
        throw Error(problem->ofReference ? explainFieldError(error, settings.comparison->reference, {}, "ref-")
                                         : explainFieldError(error, settings.input, settings.target));
    }
}

void saveScreenshot(QWidget& window, const std::string& path, const std::vector<std::filesystem::path>& inputs) {
    OutputFile(path, inputs).commitText(pngOf(window.grab().toImage()));
}

/// The frame's size is not known until the window shows, so this leaves room for a usual one.
void fitToScreen(QWidget& window) {
    constexpr QSize kFramePx(8, 40);
    window.resize(window.size().boundedTo(window.screen()->availableSize() - kFramePx));
}

int run(const Options& options) {
    applyTheme(themeOf(options));
    Document document(options.isInteractive());
    MainWindow window(document);
    if (options.isInteractive()) {
        fitToScreen(window);
        restoreGeometry(window);
        QObject::connect(&document, &Document::listingsChanged, &window, [&document] {
            for (const WantedFile& file : document.settings().files())
                rememberFile(QFile::decodeName(file.path.c_str()));
        });
    }
    if (!options.size.empty()) window.resize(parseSize(options.size));
    followFlagsWhenShown(window, options);
    const auto example = std::ranges::find(exampleComparisons(), options.example, &ExampleComparison::title);
    options.example.empty() ? document.start(options.settings) : showExample(document, *example);
    window.show();
    if (!options.isInteractive()) {
        settle(document);
        if (!options.screenshot.empty()) saveScreenshot(window, options.screenshot, document.sources().files());
        if (!options.figure.empty()) exportFigure(document, window.panes(), options.figure);
        settle(document);
        return 0;
    }
    const int code = QApplication::exec();
    rememberGeometry(window);
    return code;
}

}  // namespace
}  // namespace layoutscope

int main(int argc, char** argv) {
    using namespace layoutscope;
    try {
        // Flags come first, so that --help needs no display.
        const Options options = parseOptions(argc, argv);
        if (options.exitCode) return *options.exitCode;
        int qtArgc = 1;
        const QApplication application(qtArgc, argv);
        QApplication::setOrganizationName("layoutscope");
        QApplication::setApplicationName("layoutscope");
        QApplication::setDesktopFileName("layoutscope");
        return run(options);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "layoutscope: %s\n", error.what());
        return kExitTrouble;
    }
}
