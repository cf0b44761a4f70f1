#include "app/cli/console.h"

#include <cstdio>

#include "app/cli/caller.h"
#include "app/cli/json.h"
#include "app/flags/terminal_text.h"
#include "core/io/quoting.h"

namespace layoutscope::cli {
namespace {

void appendTable(std::string& text, const Row& headings, const std::vector<Row>& rows) {
    constexpr std::size_t kWidestPadded = 72;
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], columnsOf(printable(row[i])));
    }
    for (std::size_t i = 0; i < std::min(headings.size(), widths.size()); ++i) {
        if (widths[i] > 0) widths[i] = std::max(widths[i], headings[i].size());
    }
    const auto appendRow = [&](const Row& row) {
        std::string line;
        for (std::size_t i = 0; i < std::min(row.size(), widths.size()); ++i) {
            if (widths[i] == 0) continue;
            const std::string cell = printable(row[i]);
            line += cell;
            line.append(std::max(std::min(widths[i], kWidestPadded), columnsOf(cell)) - columnsOf(cell) + 2, ' ');
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    };
    if (!headings.empty() && !rows.empty()) appendRow(headings);
    for (const Row& row : rows) appendRow(row);
}

}  // namespace

std::string terminalText(const TextReport& report) {
    std::string text;
    for (const auto& part : report) {
        if (const auto* table = std::get_if<Table>(&part)) {
            appendTable(text, table->headings, table->rows);
        } else {
            text += printable(std::get<std::string>(part)) + "\n";
        }
    }
    return text;
}

std::string jsonText(const Json& json) {
    return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void printLine(std::string_view text) {
    printText({std::string(text)});
}

void printTable(const Row& headings, const std::vector<Row>& rows) {
    printText({Table{headings, rows}});
}

void printJson(const Json& json) {
    std::puts(jsonText(json).c_str());
}

void printText(const TextReport& text) {
    caller().print(text);
}

void printNote(std::string_view text) {
    caller().note(text);
}

void printNotes(const std::vector<std::string>& notes) {
    for (const std::string& note : notes) printNote(note);
}

}  // namespace layoutscope::cli
