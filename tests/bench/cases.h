#pragma once

// The conversions that are timed. Each way of running them is an entry, named CASE/ENTRY, that a file adds for itself.

#include <benchmark/benchmark.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/convert/conversion.h"

namespace layoutscope::bench {

/// One side of a conversion.
struct Side {
    DType dtype;
    std::string layout;
    std::string onednnTag;  ///< The same bytes in oneDNN's letters; empty if it has no such layout.
};

struct Case {
    std::string name;
    Shape shape;
    Side from;
    Side to;

    [[nodiscard]] bool isSized() const { return name.starts_with("size_"); }
    /// The rest are `other_` shapes, `extra_` features and a `size_` series.
    [[nodiscard]] bool isMain() const {
        return !name.starts_with("other_") && !name.starts_with("extra_") && !isSized();
    }
};

[[nodiscard]] const std::vector<Case>& cases();

/// A case with random data, and a buffer for the result whose pages have been touched.
struct Workload {
    Conversion conversion;
    std::shared_ptr<Buffer> result;

    [[nodiscard]] std::span<const std::byte> source() const { return conversion.source.stored().storage->bytes(); }
    /// Bytes read plus bytes written.
    [[nodiscard]] std::int64_t trafficBytes() const { return std::ssize(source()) + std::ssize(result->bytes()); }
};

/// Skips the entry with an error, and fails the program, unless `result` agrees with the reference backend at both
/// ends and in many stretches between them.
void checkResult(benchmark::State& state, const Conversion& conversion, std::span<const std::byte> result);

/// Skips the entry with an error, and makes the program's exit code 1.
void failEntry(benchmark::State& state, const std::string& why);
[[nodiscard]] bool anyEntryFailed();

struct Entry {
    std::string name;
    int rank = 0;  ///< A case's entries run, and are listed, by rising rank.
    /// Times the work and checks it. The result buffer holds no earlier result; `bytes_per_second` is set afterwards.
    std::function<void(benchmark::State& state, const Case& benchCase, const Workload& work)> run;
    std::function<bool(const Case& benchCase)> applies;  ///< Empty for all cases. Asked once main() has begun.
    bool manualTime = false;                             ///< It calls SetIterationTime().
    std::string baseline = "stream";                     ///< The entry that its speed is given as a share of.
};

/// For a file's static initialiser: `const bool kAdded = addEntries({...});`
bool addEntries(const std::vector<Entry>& added);
[[nodiscard]] const std::vector<Entry>& entries();

/// Hands every CASE/ENTRY to Google Benchmark.
void registerCases();

}  // namespace layoutscope::bench
