#include "app/cli/caller.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "app/cli/json.h"
#include "core/analysis/audit/audit.h"
#include "core/io/open.h"
#include "core/io/quoting.h"

namespace layoutscope::cli {
namespace {

thread_local Caller* chosenCaller = nullptr;

}  // namespace

Listing Caller::open(const std::string& name, const InputDescription& description) {
    return openListing(name, description);
}

std::shared_ptr<const Listing> Caller::openCheckpoint(const std::string& name) {
    return auditing::openCheckpoint(name);
}

PassControl Caller::watch(const std::string& label) {
    struct Line {
        std::chrono::steady_clock::time_point drawn = std::chrono::steady_clock::now();
        bool shown = false;

        ~Line() {
            if (shown) std::fputs("\r\x1b[K", stderr);
        }
    };
    const auto draw = [label, line = std::make_shared<Line>()](double share) {
        const auto now = std::chrono::steady_clock::now();
        if (now - line->drawn < std::chrono::milliseconds(200) || isatty(STDERR_FILENO) == 0) return;
        line->drawn = now;
        line->shown = true;
        std::fputs(fmt::format("\r{} {:3.0f}%", label, 100 * share).c_str(), stderr);
    };
    return {.progress = draw};
}

void Caller::present(const Report& report, bool asJson) {
    asJson ? printJson(report.json()) : report.print();
}

void Caller::print(const TextReport& text) {
    std::fputs(terminalText(text).c_str(), stdout);
}

void Caller::note(std::string_view text) {
    std::fputs(fmt::format("note: {}\n", printable(text)).c_str(), stderr);
}

void Caller::warn(std::string_view text) {
    std::fflush(stdout);  // So that the warnings come last in a log of both streams.
    std::fputs(fmt::format("warning: {}\n", text).c_str(), stderr);
}

Caller& caller() {
    static Caller terminal;
    return chosenCaller != nullptr ? *chosenCaller : terminal;
}

CallerScope::CallerScope(Caller& chosen) : m_previous(std::exchange(chosenCaller, &chosen)) {}

CallerScope::~CallerScope() {
    chosenCaller = m_previous;
}

}  // namespace layoutscope::cli
