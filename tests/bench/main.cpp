#include <algorithm>
#include <span>
#include <string_view>

#include "tests/bench/cases.h"
#include "tests/bench/share_table.h"

int main(int argc, char** argv) {
    using namespace layoutscope::bench;
    // A reporter of our own would override the format that was asked for.
    const bool ownFormat = std::ranges::none_of(
        std::span(argv, argc), [](std::string_view argument) { return argument.starts_with("--benchmark_format"); });
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    registerCases();
    ShareTableReporter table;
    benchmark::RunSpecifiedBenchmarks(ownFormat ? &table : nullptr);
    benchmark::Shutdown();
    return anyEntryFailed() ? 1 : 0;
}
