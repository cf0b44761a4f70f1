#include <QApplication>
#include <QFile>
#include <QScreen>
#include <QTimer>
#include <cstdio>

#include "app/flags/flags.h"
#include "app/gui/options.h"
#include "core/base/fail.h"
#include "core/io/open.h"
#include "core/io/output_file.h"
#include "core/view/locate.h"
#include "ui/audit/audit_window.h"
#include "ui/explain/explain_window.h"
#include "ui/export/figure.h"
#include "ui/main_window.h"
#include "ui/pages.h"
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

/// Selects in the first scene that arrives.
void selectWhenShown(Document& document, const std::string& text) {
    const auto selectNow = [&document, text] {
        try {
            if (!document.problem())
                document.view().jumpTo(locate(*document.scene(), Side::Source, Address::Element, text));
        } catch (const Error& error) {
            document.reportFailure(error.what());
        }
    };
    QObject::connect(&document, &Document::sceneChanged, &document, selectNow,
                     static_cast<Qt::ConnectionType>(Qt::QueuedConnection | Qt::SingleShotConnection));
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
        const FieldError error = problem->where ? FieldError(*problem->field, {problem->message, *problem->where})
                                                : FieldError(*problem->field, problem->message, problem->suggestion);
        throw Error(explainFieldError(error, document.settings().input, document.settings().target));
    }
}

void saveScreenshot(QWidget& window, const std::string& path, const std::vector<std::filesystem::path>& inputs) {
    OutputFile(path, inputs).commitText(pngOf(window.grab().toImage()));
}

/// The two files as single tensors; empty if they are checkpoints, or if the audit is to say what is wrong with one.
std::optional<DescribedPair> tensorsToExplain(const Options& options) {
    const InputDescription& input = options.settings.input;
    const bool described = input != InputDescription{} || options.reference != InputDescription{};
    if (described && !options.expected.empty())
        fail("--expect audits whole files, so it takes no flag that describes a tensor");
    if (!options.expected.empty()) return std::nullopt;
    const auto tensorIn = [](const std::filesystem::path& path, const InputDescription& description) {
        return DescribedTensor{std::make_shared<const Listing>(openListing(path, description)), description};
    };
    try {
        DescribedPair pair{tensorIn(options.settings.path, options.reference), tensorIn(options.other, input)};
        if (described || pair.reference.listing->tensors.size() + pair.suspect.listing->tensors.size() == 2)
            return pair;
    } catch (const Error&) {
        if (described) throw;
    }
    return std::nullopt;
}

/// The frame's size is not known until the window shows, so this leaves room for a usual one.
void fitToScreen(QWidget& window) {
    constexpr QSize kFramePx(8, 40);
    window.resize(window.size().boundedTo(window.screen()->availableSize() - kFramePx));
}

int runAuditWindow(const Options& options) {
    AuditWindow window(options.settings.path, options.other, options.expected);
    if (options.isInteractive()) fitToScreen(window);
    if (!options.size.empty()) window.resize(parseSize(options.size));
    window.show();
    if (options.isInteractive()) return QApplication::exec();
    waitUntilSettled();
    if (!window.failure().empty()) throw Error(window.failure());
    saveScreenshot(window, options.screenshot, window.audit().inputs());
    return 0;
}

int run(Options options) {
    applyTheme(themeOf(options));
    const std::optional<DescribedPair> pair = options.other.empty() ? std::nullopt : tensorsToExplain(options);
    if (!options.other.empty() && !pair) return runAuditWindow(options);
    if (pair) options.settings.input = options.reference;
    Document document(options.isInteractive());
    MainWindow window(document);
    if (options.isInteractive()) {
        fitToScreen(window);
        restoreGeometry(window);
        QObject::connect(&document, &Document::listingsChanged, &window, [&document] {
            const std::filesystem::path& path = document.settings().path;
            if (!path.empty()) rememberFile(QFile::decodeName(path.c_str()));
        });
    }
    if (!options.size.empty()) window.resize(parseSize(options.size));
    if (!options.select.empty()) selectWhenShown(document, options.select);
    document.start(options.settings);
    window.show();
    if (!options.page.empty() && !window.pages().showPage(qText(options.page)))
        fail("--page: there is no page '{}'", options.page);
    QWidget* explaining = pair ? &ExplainWindow::of(window) : nullptr;
    if (pair) ExplainWindow::of(window).explainPair(*pair);
    if (!options.isInteractive()) {
        settle(document);
        std::vector<std::filesystem::path> inputs = document.shown()->listing->files;
        if (pair) std::ranges::copy(pair->suspect.listing->files, std::back_inserter(inputs));
        if (!options.screenshot.empty())
            saveScreenshot(explaining != nullptr ? *explaining : window, options.screenshot, inputs);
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
