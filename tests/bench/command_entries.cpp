// Whole commands on files in the page cache, from start to exit, each by turns with `cat` of the same files.

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <thread>

#include "core/base/fail.h"
#include "core/io/tensor_writer.h"
#include "tests/bench/cases.h"
#include "tests/bench/random_values.h"
#include "tests/support/sample_files.h"

namespace layoutscope::bench {
namespace {

const Shape kActivations{8, 256, 224, 224};
/// As many elements as that.
constexpr std::int64_t kRows = 25088;
constexpr std::int64_t kColumns = 4096;

struct Command {
    const char* name;
    const char* words;  ///< Those that name an input are made when first needed.
    int exitCode = 0;
};

constexpr Command kCommands[] = {
    {"stats", "info --stats f32.npy"},
    {"stats_f16", "info --stats f16.npy"},
    {"stats_5hd", "info --stats 5hd.safetensors"},
    {"compare", "compare f32.npy f16.npy"},
    {"compare_5hd", "compare f32.npy 5hd.bin --dtype float16 --from NC1HWC0"},
    {"compare_nhwc", "compare f32.npy nhwc.safetensors"},
    {"compare_two_layouts", "compare reversed.safetensors nhwc.safetensors"},
    {"compare_int8", "compare i8.npy i8.safetensors"},
    {"compare_int64", "compare i64.npy i64.safetensors"},
    {"compare_all_wrong", "compare f32.npy 5hd.bin --dtype float16", 1},
    {"audit", "audit f32.npy f16.npy"},
    {"audit_5hd", "audit f32.npy 5hd.safetensors"},
    {"explain_5hd", "explain f32.npy 5hd.bin", 1},
    {"explain_hole", "explain f32.npy hole.bin", 1},
    {"restore_5hd", "explain f32.npy 5hd.bin --restore restored.npy", 1},
    {"probe_check", "probe --shape 8,256,224,224 --dtype int32 --to NHWC --check packed.bin"},
    {"stats_q4_0", "info --stats q4_0.gguf"},
    {"stats_gptq", "info --stats gptq.safetensors --tensor w.weight"},
    {"stats_int8", "info --stats int8.safetensors --tensor w.weight"},
    {"compare_f32", "compare weight.npy same.npy"},
    {"compare_q4_0", "compare weight.npy q4_0.gguf"},
};

struct Outcome {
    double seconds = 0;
    int exitCode = 0;
    double privateMegabytes = 0;
};

/// Zero once the process has ended.
double privateMegabytesOf(pid_t process) {
    std::ifstream status(fmt::format("/proc/{}/status", process));
    std::string word;
    while (status >> word && word != "RssAnon:") word.clear();
    double kibibytes = 0;
    status >> kibibytes;
    return kibibytes * 1024 / 1e6;
}

/// Watching the memory takes processor time, so such a run is not one to time.
Outcome runProgram(std::vector<std::string> words, const std::filesystem::path& folder, bool watchesMemory = false) {
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_WRONLY, 0);
    const auto start = std::chrono::steady_clock::now();
    pid_t process = 0;
    const int error = posix_spawnp(&process, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) fail("cannot start {}", words[0]);
    Outcome outcome;
    int status = 0;
    while (waitpid(process, &status, watchesMemory ? WNOHANG : 0) == 0) {
        outcome.privateMegabytes = std::max(outcome.privateMegabytes, privateMegabytesOf(process));
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    outcome.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    outcome.exitCode = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    return outcome;
}

std::vector<std::string> commandLineOf(const std::string& words) {
    std::vector<std::string> line{LAYOUTSCOPE_CLI};
    std::istringstream stream(words);
    std::copy(std::istream_iterator<std::string>(stream), {}, std::back_inserter(line));
    return line;
}

std::string randomBytes(std::int64_t count) {
    std::vector<std::uint64_t> words(count / 8);
    std::ranges::generate(words, std::mt19937_64(count));
    return bytesOf(words);
}

/// 1/16 in float16.
std::string scalesOf(std::int64_t count) {
    return bytesOf(std::vector<std::uint16_t>(count, 0x2C00));
}

std::string q4File() {
    constexpr std::int64_t kBlockBytes = 18;
    std::string blocks = randomBytes(kRows * kColumns / 32 * kBlockBytes);
    // A quantiser gives each block's largest value the code 0.
    for (std::size_t at = 0; at < blocks.size(); at += kBlockBytes) blocks.replace(at, 3, scalesOf(1) + '\0');
    return ggufFile({{"w", "Q4_0", {kRows, kColumns}, blocks}});
}

std::string gptqFile() {
    constexpr std::int64_t kGroups = kColumns / 128;
    return safetensorsFile({{"w.qweight", "I32", {kColumns / 8, kRows}, randomBytes(kRows * kColumns / 2)},
                            {"w.qzeros", "I32", {kGroups, kRows / 8}, std::string(kGroups * kRows / 2, '\x77')},
                            {"w.scales", "F16", {kGroups, kRows}, scalesOf(kGroups * kRows)}});
}

std::string int8File() {
    return safetensorsFile({{"w.weight", "I8", {kRows, kColumns}, randomBytes(kRows * kColumns)},
                            {"w.weight_scale", "F16", {kRows, 1}, scalesOf(kRows)}});
}

/// Makes the file unless it is there. False if the word names no input.
bool provide(const std::string& name, const ScratchFolder& folder) {
    static const std::map<std::string, std::string (*)()> packed{
        {"q4_0.gguf", q4File}, {"gptq.safetensors", gptqFile}, {"int8.safetensors", int8File}};
    // The input that each is converted from, and the flags.
    static const std::map<std::string, std::pair<std::string, std::string>> converted{
        {"f16.npy", {"f32.npy", "--cast float16"}},
        {"5hd.bin", {"f32.npy", "--cast float16 --to NC1HWC0"}},
        {"hole.bin", {"f32.npy", "--cast float16 --to NC1HWC0"}},
        {"5hd.safetensors", {"f32.npy", "--cast float16 --to NC1HWC0"}},
        {"nhwc.safetensors", {"f32.npy", "--cast float16 --to NHWC"}},
        {"reversed.safetensors", {"f32.npy", "--to dcba"}},
        {"i8.npy", {"f32.npy", "--cast int8 --scale 20"}},
        {"i8.safetensors", {"i8.npy", ""}},
        {"i64.npy", {"f32.npy", "--cast int64 --scale 1e17"}},
        {"i64.safetensors", {"i64.npy", ""}},
        {"packed.bin", {"probe.npy", "--to NHWC"}},
        {"weight.npy", {"q4_0.gguf", "--cast float32"}},
        {"same.npy", {"weight.npy", ""}}};
    const auto run = [&](const std::string& words) {
        if (runProgram(commandLineOf(words), folder.path()).exitCode != 0) fail("'{}' failed", words);
    };
    const bool isInput = name == "f32.npy" || name == "probe.npy" || packed.contains(name) || converted.contains(name);
    if (!isInput || exists(folder.path() / name)) return isInput;
    if (packed.contains(name)) {
        folder.write(name, packed.at(name)());
    } else if (converted.contains(name)) {
        const auto& [source, flags] = converted.at(name);
        provide(source, folder);
        run(fmt::format("convert {} {} -o {}", source, flags, name));
        if (name == "hole.bin") {
            std::fstream file(folder.path() / name, std::ios::in | std::ios::out | std::ios::binary);
            file.seekp(std::int64_t{1} << 26) << std::string(8192, '\0');
        }
    } else if (name == "probe.npy") {
        run("probe --shape 8,256,224,224 --dtype int32 -o probe.npy");
    } else {
        const Tensor values = randomValues(kActivations, 1, 0);
        TensorWriter writer(folder.path() / name, "", values.dtype(), values.layout(), {});
        writer.write(values.stored().footprint());
        writer.commit();
    }
    return true;
}

void timeCommand(benchmark::State& state, const Command& command) {
    static const ScratchFolder folder;
    const std::vector<std::string> line = commandLineOf(command.words);
    std::vector<std::string> cat{"cat"};
    std::ranges::copy_if(line, std::back_inserter(cat), [&](const std::string& word) { return provide(word, folder); });
    sync();
    const Outcome watched = runProgram(line, folder.path(), true);
    if (watched.exitCode != command.exitCode) return failEntry(state, fmt::format("exit code {}", watched.exitCode));
    double least = HUGE_VAL;
    double leastCat = HUGE_VAL;
    while (state.KeepRunning()) {
        leastCat = std::min(leastCat, runProgram(cat, folder.path()).seconds);
        const double seconds = runProgram(line, folder.path()).seconds;
        least = std::min(least, seconds);
        state.SetIterationTime(seconds);
    }
    state.counters["best_s"] = least;
    state.counters["over_cat"] = least / leastCat;
    state.counters["private_MB"] = watched.privateMegabytes;
}

const bool kAdded = [] {
    for (const Command& command : kCommands) {
        benchmark::RegisterBenchmark(fmt::format("command/{}", command.name).c_str(), timeCommand, command)
            ->Iterations(3)
            ->UseManualTime()
            ->Unit(benchmark::kMillisecond);
    }
    return true;
}();

}  // namespace
}  // namespace layoutscope::bench
