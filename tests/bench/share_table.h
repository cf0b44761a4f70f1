#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace layoutscope::bench {

/// The usual console report, followed by a Markdown table of each entry's median speed as a share of its baseline's.
class ShareTableReporter final : public benchmark::ConsoleReporter {
public:
    ShareTableReporter() : ConsoleReporter(OO_None) {}

    void ReportRuns(const std::vector<Run>& runs) override;
    void Finalize() override;

private:
    /// Zero if the entry did not run.
    [[nodiscard]] double medianSpeed(const std::string& caseName, const std::string& entryName) const;

    std::map<std::string, std::vector<double>> m_bytesPerSecond;  ///< By CASE/ENTRY.
};

}  // namespace layoutscope::bench
