#include "tests/bench/share_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ostream>

#include "tests/bench/cases.h"

namespace layoutscope::bench {

namespace {

/// From the logarithms of each column's shares. Empty if there are none.
std::string meansRow(const std::string& title, const std::vector<std::vector<double>>& logShares) {
    if (std::ranges::all_of(logShares, &std::vector<double>::empty)) return {};
    std::string row = fmt::format("\n| {:27} |", title + ", geometric mean");
    for (const std::vector<double>& logs : logShares) {
        const double mean = std::exp(std::reduce(logs.begin(), logs.end()) / static_cast<double>(logs.size()));
        row += fmt::format(" {:>10} |", logs.empty() ? "" : fmt::format("{:.0f}%", 100 * mean));
    }
    return row;
}

}  // namespace

void ShareTableReporter::ReportRuns(const std::vector<Run>& runs) {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs) {
        const auto speed = run.counters.find("bytes_per_second");
        const bool counts = run.run_type == Run::RT_Iteration || run.aggregate_name == "median";
        if (counts && speed != run.counters.end())
            m_bytesPerSecond[run.run_name.function_name].push_back(speed->second);
    }
}

double ShareTableReporter::medianSpeed(const std::string& caseName, const std::string& entryName) const {
    const auto found = m_bytesPerSecond.find(caseName + "/" + entryName);
    if (found == m_bytesPerSecond.end()) return 0;
    std::vector<double> speeds = found->second;
    std::ranges::sort(speeds);
    return speeds[speeds.size() / 2];
}

void ShareTableReporter::Finalize() {
    std::vector<Entry> columns;
    std::ranges::copy_if(entries(), std::back_inserter(columns), [&](const Entry& entry) {
        return std::ranges::any_of(cases(), [&](const Case& row) { return medianSpeed(row.name, entry.name) > 0; });
    });
    if (columns.empty()) return;

    std::string table = fmt::format("\n| {:27} |", "Case");
    std::string rule = "\n|---|";
    for (const Entry& column : columns) {
        table += fmt::format(" {:>10} |", column.name);
        rule += "--:|";
    }
    table += rule;

    std::vector<std::vector<double>> mainLogs(columns.size());
    std::vector<std::vector<double>> otherLogs(columns.size());
    for (const Case& row : cases()) {
        if (std::ranges::none_of(columns, [&](const Entry& entry) { return medianSpeed(row.name, entry.name) > 0; }))
            continue;
        table += fmt::format("\n| {:27} |", "`" + row.name + "`");
        for (std::size_t at = 0; at < columns.size(); ++at) {
            const double speed = medianSpeed(row.name, columns[at].name);
            const double baseline = medianSpeed(row.name, columns[at].baseline);
            std::string cell = speed > 0 ? fmt::format("{:.1f} GB/s", speed / 1e9) : "";
            if (speed > 0 && baseline > 0 && columns[at].name != columns[at].baseline) {
                cell = fmt::format("{:.0f}%", 100 * speed / baseline);
                if (!row.isSized()) (row.isMain() ? mainLogs : otherLogs)[at].push_back(std::log(speed / baseline));
            }
            table += fmt::format(" {:>10} |", cell);
        }
    }

    GetOutputStream() << table << meansRow("Main cases", mainLogs) << meansRow("Other cases", otherLogs) << '\n';
}

}  // namespace layoutscope::bench
