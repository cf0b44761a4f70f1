// The window at real sizes, drawn off screen. Select these with --benchmark_filter=window/, as the memory that other
// entries leave behind would count against them.

#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <unistd.h>

#include <QApplication>
#include <QDeadlineTimer>
#include <QElapsedTimer>
#include <QFile>
#include <QLineEdit>
#include <QMouseEvent>
#include <QScrollBar>
#include <QTableView>
#include <QTemporaryDir>
#include <QTimer>
#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>
#include <thread>

#include "core/base/fail.h"
#include "core/base/parallel.h"
#include "core/examples/examples.h"
#include "tests/bench/cases.h"
#include "ui/document/search.h"
#include "ui/main_window.h"
#include "ui/panes/canvas.h"
#include "ui/panes/linked_panes.h"
#include "ui/theme.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kSide = 16384;  ///< Of a float32 matrix of 1 GiB.
constexpr std::int64_t kNanPosition = 12345 * kSide + 6789;
constexpr int kManyTensors = 100'000;

/// A safetensors file of equal matrices, whose data is a hole. Returns where the data starts.
std::int64_t writeCheckpoint(const std::filesystem::path& path, int count, std::int64_t side) {
    const std::int64_t bytes = side * side * 4;
    std::string header;
    for (int i = 0; i < count; ++i) {
        header +=
            fmt::format(R"({}"layers.{}.expert{}.weight":{{"dtype":"F32","shape":[{},{}],"data_offsets":[{},{}]}})",
                        i == 0 ? '{' : ',', i / 100, i % 100, side, side, i * bytes, (i + 1) * bytes);
    }
    header += "}" + std::string(7 - header.size() % 8, ' ');
    const std::int64_t length = std::ssize(header);
    std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(&length), 8) << header;
    std::filesystem::resize_file(path, 8 + length + count * bytes);
    return 8 + length;
}

/// They last as long as the program.
struct Files {
    Files() {
        applyTheme(ThemeChoice::Light);
        writeCheckpoint(many, kManyTensors, 2);
    }

    /// Written when it is first asked for.
    [[nodiscard]] std::filesystem::path large() const {
        const std::filesystem::path checkpoint = folder.filePath("checkpoint.safetensors").toStdString();
        if (std::filesystem::exists(checkpoint)) return checkpoint;
        const std::int64_t start = writeCheckpoint(checkpoint, 10, kSide);
        std::fstream file(checkpoint, std::ios::binary | std::ios::in | std::ios::out);
        std::vector<float> noise(2 * kSide);
        std::minstd_rand random;
        std::ranges::generate(noise, [&] { return std::normal_distribution<float>()(random); });
        file.seekp(start);
        for (std::int64_t row = 0; row < kSide; ++row)
            file.write(reinterpret_cast<const char*>(&noise[random() % kSide]), kSide * 4);
        const float nan = NAN;
        if (!file.seekp(start + kNanPosition * 4).write(reinterpret_cast<const char*>(&nan), 4).flush())
            fail("{} cannot be written", checkpoint.string());
        // Or else the kernel would still be writing it while frames are timed.
        if (QFile written(checkpoint); written.open(QFile::ReadOnly)) fdatasync(written.handle());
        return checkpoint;
    }

    QTemporaryDir folder;
    std::filesystem::path many = folder.filePath("many.safetensors").toStdString();
};

const Files& files() {
    // Qt does not allow its application to be destroyed after main() has returned.
    [[maybe_unused]] static const QApplication* application = [] {
        static int argc = 1;
        static char name[] = "layoutscope-bench";
        static char* argv[] = {name, nullptr};
        qputenv("QT_QPA_PLATFORM", "offscreen");
        qputenv("QT_LOGGING_RULES", "default.warning=false");
        return new QApplication(argc, argv);
    }();
    static const Files kFiles;
    return kFiles;
}

double privateMegabytes() {
    std::ifstream status("/proc/self/status");
    double kilobytes = 0;
    for (std::string word; status >> word;) {
        if (word == "RssAnon:") status >> kilobytes;
    }
    return kilobytes * 1024 / 1e6;
}

/// How long a hypervisor has kept this machine's cores from running, in all.
double stolenMs() {
    std::ifstream times("/proc/stat");
    std::string field;
    for (int column = 0; column <= 8; ++column) times >> field;
    return std::stod(field) * 1e3 / static_cast<double>(sysconf(_SC_CLK_TCK));
}

/// Threads that never rest. The scheduler treats them as it does those of another program in the same session.
std::vector<std::jthread> rivals(int count) {
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads) {
        thread = std::jthread([](const std::stop_token& stop) {
            while (!stop.stop_requested()) {
            }
        });
    }
    return threads;
}

/// A window on a file, converting to float16 FRACTAL_NZ, from the moment that both panes have a picture.
struct Session {
    explicit Session(const std::filesystem::path& path)
        : Session(Settings{.path = path, .target = {.to = "FRACTAL_NZ", .cast = "float16"}}) {}
    /// Or on any settings.
    explicit Session(const Settings& settings) {
        document.start(settings);
        window.show();
        waitFor([this] { return canvas(Side::Source).hasPicture() && canvas(Side::Result).hasPicture(); });
    }

    [[nodiscard]] Canvas& canvas(Side side) const { return window.panes().canvas(side); }

    void waitFor(const std::function<bool()>& done) {
        QTimer sampler;
        sampler.callOnTimeout([this] { peakMegabytes = std::max(peakMegabytes, privateMegabytes()); });
        sampler.start(10);
        while (!done() && !document.problem()) QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
        QCoreApplication::processEvents();
    }

    void settle() {
        waitFor([] { return !LatestJob::anyBusy(); });
    }

    void check(benchmark::State& state, bool right) const {
        if (document.problem() || !right)
            bench::failEntry(state,
                             document.problem() ? document.problem()->message : "the window shows the wrong thing");
    }

    Document document;
    MainWindow window{document};
    double peakMegabytes = 0;
};

/// From opening the file until both panes have a picture or, if it `finishes`, until the pictures are exact and all is
/// counted. If `busy`, rivals want every core meanwhile.
void openLarge(benchmark::State& state, bool finishes, bool busy) {
    const std::filesystem::path path = files().large();
    const std::vector<std::jthread> others = rivals(busy ? workerCount() : 0);
    for ([[maybe_unused]] const auto iteration : state) {
        QElapsedTimer clock;
        clock.start();
        Session session(path);
        if (finishes) session.settle();
        state.SetIterationTime(static_cast<double>(clock.nsecsElapsed()) / 1e9);
        const std::optional<CastReport>& report = session.document.castReport();
        session.check(state, session.document.listings().front()->tensors.size() == 10 &&
                                 (!finishes || (report && report->after.nanCount == 1 &&
                                                report->after.finiteCount == kSide * kSide - 1)));
    }
}

const bool kOpeningAdded = [] {
    for (const bool busy : {false, true}) {
        for (const bool finishes : {false, true}) {
            const std::string entry =
                fmt::format("window/{}{}", busy ? "busy/" : "", finishes ? "finished" : "first_picture");
            benchmark::RegisterBenchmark(entry.c_str(), openLarge, finishes, busy)
                ->UseManualTime()
                ->Iterations(finishes ? 2 : 5)
                ->Unit(benchmark::kMillisecond);
        }
    }
    return true;
}();

/// Until every count and every exact picture of three tensors is done.
void browse(benchmark::State& state) {
    Session session(files().large());
    const std::shared_ptr<const Listing> listing = session.document.listings().front();
    std::size_t next = 0;
    for ([[maybe_unused]] const auto iteration : state) {
        session.document.choose(*listing, listing->tensors[next++]);
        session.settle();
    }
    session.check(state, session.document.castReport().has_value());
    state.counters["private_MB"] = session.peakMegabytes;
}

void sendMouse(Canvas& canvas, QEvent::Type type, QPointF point, Qt::MouseButton held) {
    QMouseEvent event(type, point, point, type == QEvent::MouseMove ? Qt::NoButton : held, held, {});
    QApplication::sendEvent(&canvas, &event);
}

void scroll(Canvas& canvas, QPointF point, int notches) {
    QWheelEvent event(point, point, {}, {0, 120 * notches}, {}, {}, Qt::NoScrollPhase, false);
    QApplication::sendEvent(&canvas, &event);
}

/// Sends sixty events a second while the background work runs. A frame lasts from the moment that its event is due, so
/// that any wait for a core counts, until the painting is done.
void timeFrames(benchmark::State& state, const std::function<void(int frame)>& act) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kFrame(16);
    std::vector<double> framesMs;
    const double stolenBeforeMs = stolenMs();
    Clock::time_point due = Clock::now();
    for ([[maybe_unused]] const auto iteration : state) {
        QEventLoop idle;
        const auto untilDue = std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now());
        QTimer::singleShot(std::max(untilDue, {}), Qt::PreciseTimer, &idle, &QEventLoop::quit);
        idle.exec();
        act(static_cast<int>(framesMs.size()));
        QCoreApplication::processEvents();
        const Clock::time_point done = Clock::now();
        framesMs.push_back(std::chrono::duration<double, std::milli>(done - due).count());
        state.SetIterationTime(framesMs.back() / 1e3);
        due = std::max(due + kFrame, done);
    }
    std::ranges::sort(framesMs);
    state.counters["p95_ms"] = framesMs[framesMs.size() * 95 / 100];
    state.counters["worst_ms"] = framesMs.back();
    state.counters["stolen_ms"] = stolenMs() - stolenBeforeMs;
    state.counters["late"] = static_cast<double>(framesMs.end() - std::ranges::upper_bound(framesMs, kFrame.count()));
}

QPointF circling(const QWidget& canvas, int frame) {
    return QPointF(canvas.rect().center()) + 100 * QPointF(std::cos(frame / 9.0), std::sin(frame / 7.0));
}

/// Each gesture is timed in one pane, either from the first picture on or once all background work is done.
struct Trial {
    Side side = Side::Source;
    bool settled = false;
};

void hover(benchmark::State& state, Trial trial) {
    Session session(files().large());
    Canvas& canvas = session.canvas(trial.side);
    if (trial.settled) session.settle();
    timeFrames(state, [&](int frame) { sendMouse(canvas, QEvent::MouseMove, circling(canvas, frame), Qt::NoButton); });
    session.check(state, session.window.panes().link().has_value());
}

void pan(benchmark::State& state, Trial trial) {
    Session session(files().large());
    Canvas& canvas = session.canvas(trial.side);
    scroll(canvas, canvas.rect().center(), 8);
    if (trial.settled) session.settle();
    sendMouse(canvas, QEvent::MouseButtonPress, circling(canvas, 0), Qt::RightButton);
    const Camera before = session.document.view().camera(trial.side);
    timeFrames(state,
               [&](int frame) { sendMouse(canvas, QEvent::MouseMove, circling(canvas, frame), Qt::RightButton); });
    session.check(state, canvas.hasPicture() && session.document.view().camera(trial.side) != before);
}

/// From the whole tensor down to cells that print their value, and back.
void zoom(benchmark::State& state, Trial trial) {
    Session session(files().large());
    Canvas& canvas = session.canvas(trial.side);
    if (trial.settled) session.settle();
    const QPointF point = circling(canvas, 3);
    timeFrames(state, [&](int frame) { scroll(canvas, point, frame % 60 < 30 ? 1 : -1); });
    session.check(state, canvas.hasPicture());
}

enum class TileGesture { Hover, Pan, Zoom };

/// A 128 by 128 tile beside the registers of four warps, with the thread in every cell, and the conflicts below.
void workOnTile(benchmark::State& state, TileGesture gesture) {
    constexpr double kLabelledCellPx = 26;
    files();
    Session session(Settings{.input = {.tensor = std::string(kAnyShapeExample), .shape = "128,128"},
                             .target = {.to = "(128,128):(128,1)"},
                             .threads = {.layout = "WGMMA_M64_D"}});
    ViewState& view = session.document.view();
    for (const Side side : kSides) view.setCamera(side, {kLabelledCellPx, 1000, 1000});
    session.settle();
    Canvas& canvas = session.canvas(Side::Source);
    if (gesture == TileGesture::Pan) sendMouse(canvas, QEvent::MouseButtonPress, circling(canvas, 0), Qt::RightButton);
    timeFrames(state, [&](int frame) {
        if (gesture == TileGesture::Zoom) return scroll(canvas, circling(canvas, 3), frame % 16 < 8 ? -1 : 1);
        sendMouse(canvas, QEvent::MouseMove, circling(canvas, frame),
                  gesture == TileGesture::Pan ? Qt::RightButton : Qt::NoButton);
    });
    session.check(state, session.document.settings().colouring.by == ColourBy::Thread &&
                             session.document.scene()->access->hasConflicts());
}

const bool kTileAdded = [] {
    for (const auto& [name, gesture] : {std::pair("window/tile/hover", TileGesture::Hover),
                                        {"window/tile/pan", TileGesture::Pan},
                                        {"window/tile/zoom", TileGesture::Zoom}})
        benchmark::RegisterBenchmark(name, workOnTile, gesture)
            ->UseManualTime()
            ->Iterations(480)
            ->Unit(benchmark::kMillisecond);
    return true;
}();

/// How late this machine makes frames by itself: no window, 3 ms of spinning for each, and the other cores kept busy.
void control(benchmark::State& state) {
    files();
    const std::vector<std::jthread> others = rivals(workerCount() - 1);
    timeFrames(state, [](int /*frame*/) {
        for (const QDeadlineTimer end(3, Qt::PreciseTimer); !end.hasExpired();) {
        }
    });
}

const bool kAdded = [] {
    for (const auto& [name, gesture] : {std::pair("hover", &hover), {"pan", &pan}, {"zoom", &zoom}}) {
        for (const Side side : kSides) {
            for (const bool settled : {false, true}) {
                const std::string entry = fmt::format("window/{}/{}/{}", name, side == Side::Source ? "host" : "device",
                                                      settled ? "settled" : "opening");
                benchmark::RegisterBenchmark(entry.c_str(), gesture, Trial{side, settled})
                    ->UseManualTime()
                    ->Iterations(settled ? 120 : 90)
                    ->Unit(benchmark::kMillisecond);
            }
        }
        const auto amongRivals = [act = gesture](benchmark::State& state) {
            std::ignore = files().large();
            const std::vector<std::jthread> others = rivals(workerCount());
            act(state, {Side::Result, false});
        };
        benchmark::RegisterBenchmark(fmt::format("window/busy/{}", name).c_str(), amongRivals)
            ->UseManualTime()
            ->Iterations(120)
            ->Unit(benchmark::kMillisecond);
    }
    return true;
}();

void findNan(benchmark::State& state) {
    Session session(files().large());
    session.settle();
    ViewState& view = session.document.view();
    for ([[maybe_unused]] const auto iteration : state) {
        view.setSelection({});
        selectNextLoss(session.document, nullptr);
        session.waitFor([&] { return !session.document.activity(); });
    }
    session.check(state, view.selection() && view.selection()->focus.slot == kNanPosition);
}

/// From a keystroke until the list is drawn.
void filter(benchmark::State& state) {
    Session session(files().many);
    session.settle();
    const QString typed = "layers.42.expert";
    auto* box = session.window.findChild<QLineEdit*>("filter");
    for ([[maybe_unused]] const auto iteration : state) {
        box->setText(typed.left(box->text().size() % typed.size() + 1));
        session.settle();
    }
    session.check(state, session.document.listings().front()->tensors.size() == kManyTensors);
}

/// A list of a hundred thousand pairs, while they are being checked or once they all are.
void workOnPairs(benchmark::State& state, bool filters, bool settled) {
    Session session(askingToCompare(files().many, files().many));
    if (settled) session.settle();
    const QString typed = "layers.42.expert";
    auto* box = session.window.findChild<QLineEdit*>("pairFilter");
    QScrollBar* bar = session.window.findChild<QTableView*>("pairs")->verticalScrollBar();
    timeFrames(state, [&](int frame) {
        filters ? box->setText(typed.left(frame % typed.size())) : bar->setValue(frame * 7919 % bar->maximum());
    });
    const std::shared_ptr<const PairList>& pairs = session.document.audit().list();
    session.check(state, pairs->rows().size() == kManyTensors && (!settled || pairs->finished()));
}

const bool kPairsAdded = [] {
    for (const bool filters : {false, true}) {
        for (const bool settled : {false, true}) {
            const std::string entry =
                fmt::format("window/pairs/{}/{}", filters ? "filter" : "scroll", settled ? "settled" : "checking");
            benchmark::RegisterBenchmark(entry.c_str(), workOnPairs, filters, settled)
                ->UseManualTime()
                ->Iterations(240)
                ->Unit(benchmark::kMillisecond);
        }
    }
    return true;
}();

BENCHMARK(browse)->Name("window/browse")->UseRealTime()->Iterations(3)->Unit(benchmark::kMillisecond);
BENCHMARK(control)->Name("window/control")->UseManualTime()->Iterations(1680)->Unit(benchmark::kMillisecond);
BENCHMARK(findNan)->Name("window/find_nan")->UseRealTime()->Iterations(2)->Unit(benchmark::kMillisecond);
BENCHMARK(filter)->Name("window/filter")->UseRealTime()->Iterations(16)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace layoutscope
