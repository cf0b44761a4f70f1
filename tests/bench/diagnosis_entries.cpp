// explain() from start to verdict, on a million and on a hundred million elements; compare beside audit; and pairing.

#include <fmt/core.h>

#include <chrono>
#include <random>

#include "core/analysis/audit/audit.h"
#include "core/analysis/compare/compare.h"
#include "core/analysis/explain/explain.h"
#include "tests/bench/cases.h"
#include "tests/bench/random_values.h"
#include "tests/support/listed_tensor.h"

namespace layoutscope::bench {
namespace {

struct Story {
    const char* name;
    const char* layout;
    DType dtype;
    Verdict verdict;
    double scale = 1;
    float noise = 0;
    bool related = true;
};

const Shape kLargeShape{40, 250, 80, 125};
constexpr const char* kUnnamed = "(n1 n0) (c1 c0) h w -> c1 h n1 w n0 c0, n0=4, c0=24";

constexpr Story kStories[] = {
    {"match", "plain", DType::Float32, Verdict::Match},
    {"catalog_noisy", "NC1HWC0", DType::Float16, Verdict::Explained, 1, 2e-3F},
    {"unnamed_noisy", kUnnamed, DType::Float16, Verdict::Explained, 1, 2e-3F},
    {"unnamed_int8", kUnnamed, DType::Int8, Verdict::Explained, 30},
    {"unrelated", "plain", DType::Float32, Verdict::Unexplained, 1, 0, false},
    {"unrelated_int8", "NC1HWC0", DType::Int8, Verdict::Unexplained, 30, 0, false},
};

void timeStory(benchmark::State& state, const Story& story, const Shape& shape) {
    const Tensor reference = randomValues(shape, 1, 0);
    const Conversion packing{.source = randomValues(shape, story.related ? 1 : 2, story.noise),
                             .layout = Layout::make(story.layout, shape, story.dtype),
                             .dtype = story.dtype,
                             .cast = {.rescale = Rescale{story.scale, 0}}};
    const StoredArray packed = Converter("cpu").convert(packing).tensor.stored();
    const Suspect bare{Tensor({.storage = packed.storage, .shape = {packing.resultBytes()}}), false};
    while (state.KeepRunning()) {
        const Verdict verdict = explain(reference, bare).verdict;
        if (verdict != story.verdict) return failEntry(state, fmt::format("the verdict is {}", nameOf(verdict)));
    }
}

/// Both commands on one pair of a hundred million elements, by turns, so that both meet the same machine.
void timeCompareBesideAudit(benchmark::State& state, const char* layout, DType dtype) {
    const Tensor reference = randomValues(kLargeShape, 1, 0);
    const Tensor other = Converter("cpu").convert({reference, Layout::make(layout, kLargeShape, dtype), dtype}).tensor;
    std::array<double, 2> least{HUGE_VAL, HUGE_VAL};
    while (state.KeepRunning()) {
        for (const int audits : {0, 1}) {
            const auto start = std::chrono::steady_clock::now();
            const bool ok = audits == 1 ? auditing::runAudit(listingOf(reference), listingOf(other)).ok()
                                        : compareTensors(reference, other).equal();
            least[audits] = std::min(least[audits],
                                     std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
            if (!ok) return failEntry(state, "a sound pair did not pass");
        }
    }
    state.counters["compare_s"] = least[0];
    state.counters["audit_s"] = least[1];
    state.counters["compare_over_audit"] = least[0] / least[1];
}

/// Experts of 32x32 whose names say nothing, stored in another order.
double secondsToPairByContent(benchmark::State& state, int count) {
    constexpr std::int64_t kPrimeStep = 7919;
    const auto entryOf = [](std::string name, std::int64_t seed) {
        TensorEntry entry = listingOf(randomValues({32, 32}, seed, 0))->tensors.front();
        entry.name = std::move(name);
        return entry;
    };
    const auto reference = std::make_shared<Listing>();
    const auto other = std::make_shared<Listing>();
    for (int i = 0; i < count; ++i) {
        reference->tensors.push_back(entryOf(fmt::format("layers.{}.experts.{}.weight", i / 250, i % 250), i));
        other->tensors.push_back(entryOf(fmt::format("t{:x}", std::mt19937_64(i)()), i * kPrimeStep % count));
    }
    const auto start = std::chrono::steady_clock::now();
    if (!auditing::runAudit(reference, other).ok()) failEntry(state, "a sound conversion did not pass");
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void timePairing(benchmark::State& state) {
    while (state.KeepRunning()) {
        for (const int count : {1'000, 10'000, 90'000})
            state.counters[fmt::format("s_{}", count)] = secondsToPairByContent(state, count);
    }
    state.counters["10000_over_1000"] = state.counters["s_10000"] / state.counters["s_1000"];
}

const bool kAdded = [] {
    benchmark::RegisterBenchmark("measure/pairing", timePairing)->Iterations(1)->Unit(benchmark::kSecond);
    for (const auto& [layout, dtype] :
         {std::pair("plain", DType::Float32), {"plain", DType::Float16}, {"NC1HWC0", DType::Float16}}) {
        benchmark::RegisterBenchmark(fmt::format("measure/{}_{}", layout, nameOf(dtype)).c_str(),
                                     timeCompareBesideAudit, layout, dtype)
            ->Iterations(7)
            ->UseRealTime()
            ->Unit(benchmark::kMillisecond);
    }
    for (const auto& [size, shape] : {std::pair("1M", Shape{10, 100, 25, 40}), {"100M", kLargeShape}}) {
        for (const Story& story : kStories) {
            benchmark::RegisterBenchmark(fmt::format("explain/{}/{}", size, story.name).c_str(), timeStory, story,
                                         shape)
                ->Iterations(1)
                ->UseRealTime()
                ->Unit(benchmark::kMillisecond);
        }
    }
    return true;
}();

}  // namespace
}  // namespace layoutscope::bench
