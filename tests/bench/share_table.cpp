#include "tests/bench/share_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "tests/bench/cases.h"

namespace layoutscope::bench {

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

    std::string table = fmt::format("\n| {:26} |", "Case");
    std::string rule = "\n|---|";
    for (const Entry& column : columns) {
        table += fmt::format(" {:>10} |", column.name);
        rule += "--:|";
    }
    table += rule;

    std::vector<std::vector<double>> logShares(columns.size());
    for (const Case& row : cases()) {
        if (std::ranges::none_of(columns, [&](const Entry& entry) { return medianSpeed(row.name, entry.name) > 0; }))
            continue;
        table += fmt::format("\n| {:26} |", "`" + row.name + "`");
        for (std::size_t at = 0; at < columns.size(); ++at) {
            const double speed = medianSpeed(row.name, columns[at].name);
            const double baseline = medianSpeed(row.name, columns[at].baseline);
            std::string cell = speed > 0 ? fmt::format("{:.1f} GB/s", speed / 1e9) : "";
            if (speed > 0 && baseline > 0 && columns[at].name != columns[at].baseline) {
                cell = fmt::format("{:.0f}%", 100 * speed / baseline);
                if (row.isMain()) logShares[at].push_back(std::log(speed / baseline));
            }
            table += fmt::format(" {:>10} |", cell);
        }
    }

    table += fmt::format("\n| {:26} |", "Main cases, geometric mean");
    for (const std::vector<double>& logs : logShares) {
        double sum = 0;
        for (const double log : logs) sum += log;
        const double mean = std::exp(sum / static_cast<double>(logs.size()));
        table += fmt::format(" {:>10} |", logs.empty() ? "" : fmt::format("{:.0f}%", 100 * mean));
    }
    GetOutputStream() << table << '\n';
}

}  // namespace layoutscope::bench
