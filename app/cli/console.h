#pragma once

// All output goes through here, so that text from a file cannot act on the terminal.

#include <chrono>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace layoutscope::cli {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

void printLine(std::string_view text);
/// Lines the columns up, and leaves out those that have nothing under their heading.
void printTable(const Row& headings, const std::vector<Row>& rows);
void printJson(const Json& json);
/// To stderr.
void printNote(std::string_view text);

/// A line on stderr that shows the share done, once work has lasted a moment. Silent unless stderr is a terminal.
class Progress {
public:
    explicit Progress(std::string label) : m_label(std::move(label)) {}
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void update(double share);

private:
    std::string m_label;
    std::chrono::steady_clock::time_point m_last = std::chrono::steady_clock::now();
    bool m_shown = false;
};

}  // namespace layoutscope::cli
