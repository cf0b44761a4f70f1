#include "app/cli/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <memory>

#include "app/cli/json.h"
#include "app/flags/terminal_text.h"
#include "core/io/quoting.h"

namespace layoutscope::cli {

void printLine(std::string_view text) {
    std::puts(printable(text).c_str());
}

void printTable(const Row& headings, const std::vector<Row>& rows) {
    constexpr std::size_t kWidestPadded = 72;
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], columnsOf(printable(row[i])));
    }
    for (std::size_t i = 0; i < std::min(headings.size(), widths.size()); ++i) {
        if (widths[i] > 0) widths[i] = std::max(widths[i], headings[i].size());
    }
    const auto printRow = [&](const Row& row) {
        std::string line;
        for (std::size_t i = 0; i < std::min(row.size(), widths.size()); ++i) {
            if (widths[i] == 0) continue;
            const std::string cell = printable(row[i]);
            line += cell;
            line.append(std::max(std::min(widths[i], kWidestPadded), columnsOf(cell)) - columnsOf(cell) + 2, ' ');
        }
        std::puts(line.substr(0, line.find_last_not_of(' ') + 1).c_str());
    };
    if (!headings.empty() && !rows.empty()) printRow(headings);
    for (const Row& row : rows) printRow(row);
}

void printJson(const Json& json) {
    std::puts(json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace).c_str());
}

void printText(const TextReport& text) {
    for (const auto& part : text) {
        const auto* table = std::get_if<Table>(&part);
        table != nullptr ? printTable(table->headings, table->rows) : printLine(std::get<std::string>(part));
    }
}

void printNote(std::string_view text) {
    std::fputs(fmt::format("note: {}\n", printable(text)).c_str(), stderr);
}

void printNotes(const std::vector<std::string>& notes) {
    for (const std::string& note : notes) printNote(note);
}

std::function<void(double)> progressLine(std::string label) {
    struct Line {
        std::chrono::steady_clock::time_point drawn = std::chrono::steady_clock::now();
        bool shown = false;

        ~Line() {
            if (shown) std::fputs("\r\x1b[K", stderr);
        }
    };
    return [label = std::move(label), line = std::make_shared<Line>()](double share) {
        const auto now = std::chrono::steady_clock::now();
        if (now - line->drawn < std::chrono::milliseconds(200) || isatty(STDERR_FILENO) == 0) return;
        line->drawn = now;
        line->shown = true;
        std::fputs(fmt::format("\r{} {:3.0f}%", label, 100 * share).c_str(), stderr);
    };
}

}  // namespace layoutscope::cli
