// The cuda and cudnn backends' work on the card, a copy there of the same traffic, and the transfers. All are timed
// with events, and exist only where there is a card.

#include <algorithm>
#include <functional>

#include "core/base/arithmetic.h"
#include "core/convert/cuda/program.h"
#include "core/convert/cuda/runtime_check.h"
#include "core/convert/cuda/transfers.h"
#include "core/convert/cudnn/library.h"
#include "core/convert/cudnn/type_choice.h"
#include "tests/bench/cases.h"

namespace layoutscope::bench {
namespace {

using namespace gpu;

/// Between two events, so that the wait for the first launch hardly counts.
constexpr int kRepeats = 10;

Device& device() {
    return runtimeTransfers()->device();
}

Staging& staging() {
    return runtimeTransfers()->staging();
}

CudnnLibrary* cudnnLibrary() {
    static const auto library = makeRuntimeCudnn();
    return library.get();
}

Allocation zerosOnCard(std::int64_t sizeBytes) {
    const std::int64_t rounded = roundUp(std::max<std::int64_t>(sizeBytes, 1), kVectorBytes);
    Allocation memory = device().allocate(rounded, "the benchmark");
    device().zero(memory.get(), rounded);
    return memory;
}

Allocation copyOnCard(std::span<const std::byte> bytes) {
    Allocation memory = zerosOnCard(std::ssize(bytes));
    staging().upload(memory.get(), bytes);
    return memory;
}

std::shared_ptr<CUevent_st> makeEvent() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "create an event");
    return {event, cudaEventDestroy};
}

void timeOnCard(benchmark::State& state, const std::function<void()>& enqueue) {
    const auto start = makeEvent();
    const auto stop = makeEvent();
    enqueue();  // Loads the kernel.
    while (state.KeepRunningBatch(kRepeats)) {
        check(cudaEventRecord(start.get()), "record an event");
        for (int repeat = 0; repeat < kRepeats; ++repeat) enqueue();
        check(cudaEventRecord(stop.get()), "record an event");
        check(cudaEventSynchronize(stop.get()), "finish its work");
        float milliseconds = 0;
        check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "time its work");
        state.SetIterationTime(milliseconds / 1e3);
    }
}

void checkOnCard(benchmark::State& state, const Workload& work, const Allocation& target) {
    staging().download(work.result->writable(), target.get());
    checkResult(state, work.conversion, work.result->bytes());
}

void checkCopy(benchmark::State& state, std::span<const std::byte> expected, const Allocation& card) {
    Buffer found(std::ssize(expected));
    staging().download(found.writable(), card.get());
    if (!std::ranges::equal(found.bytes(), expected)) failEntry(state, "the copy differs");
}

void gpuCopy(benchmark::State& state, const Workload& work) {
    const std::int64_t size = work.trafficBytes() / 2;
    const auto filled = work.source().first(std::min(size, std::ssize(work.source())));
    const Allocation in = zerosOnCard(size);
    const Allocation out = zerosOnCard(size);
    staging().upload(in.get(), filled);
    timeOnCard(state, [&] { check(cudaMemcpyAsync(out.get(), in.get(), size, cudaMemcpyDeviceToDevice), "copy"); });
    checkCopy(state, filled, out);
}

void cuda(benchmark::State& state, const Workload& work) {
    Program program(work.conversion);
    forEachNest(work.conversion, work.conversion.allSlots(), [&](const Nest& nest) { program.add(nest); });
    const Allocation source = copyOnCard(work.source());
    const Allocation tables = copyOnCard(program.tables());
    const Allocation target = zerosOnCard(work.conversion.resultBytes());
    timeOnCard(state, [&] {
        if (bitsOf(work.conversion.dtype) == 4) device().zero(target.get(), work.conversion.resultBytes());
        program.enqueue(device(), {source.get(), target.get(), tables.get()});
    });
    checkOnCard(state, work, target);
}

/// As a peer cuDNN gets its own float types, even where the backend would send bytes or decline. The check still holds.
TransformTypes peerTypes(const Conversion& conversion) {
    const auto isNative = [](DType dtype) { return dtype == DType::Float16 || dtype == DType::Float32; };
    if (isNative(conversion.source.dtype()) && isNative(conversion.dtype))
        return {conversion.source.dtype(), conversion.dtype};
    return TypeChooser().choose(conversion);
}

void cudnn(benchmark::State& state, const Workload& work) {
    const Conversion& conversion = work.conversion;
    const TransformTypes types = peerTypes(conversion);
    std::vector<Transform> transforms;
    forEachNest(conversion, conversion.allSlots(), [&](const Nest& nest) {
        std::ranges::copy(planTransforms(nest, types), std::back_inserter(transforms));
    });
    const Allocation source = copyOnCard(work.source());
    const Allocation target = zerosOnCard(conversion.resultBytes());
    timeOnCard(state, [&] {
        if (conversion.layout.paddingCount() > 0) device().zero(target.get(), conversion.resultBytes());
        for (const Transform& transform : transforms) cudnnLibrary()->transform(transform, source.get(), target.get());
    });
    checkOnCard(state, work, target);
}

void toCard(benchmark::State& state, const Workload& work) {
    const Allocation card = zerosOnCard(std::ssize(work.source()));
    timeOnCard(state, [&] { staging().upload(card.get(), work.source()); });
    state.SetBytesProcessed(state.iterations() * std::ssize(work.source()));
    checkCopy(state, work.source(), card);
}

void toHost(benchmark::State& state, const Workload& work) {
    const Allocation card = copyOnCard(work.source());
    Buffer host(std::ssize(work.source()));
    timeOnCard(state, [&] { staging().download(host.writable(), card.get()); });
    state.SetBytesProcessed(state.iterations() * std::ssize(work.source()));
    if (!std::ranges::equal(host.bytes(), work.source())) failEntry(state, "the copy differs");
}

bool hasCard(const Case& /*benchCase*/) {
    return runtimeTransfers()->status().available;
}

bool hasCudnn(const Case& benchCase) {
    return hasCard(benchCase) && cudnnLibrary() != nullptr && cudnnLibrary()->status().available;
}

/// A transfer does not depend on the layout, so one case speaks for all.
bool timesTransfers(const Case& benchCase) {
    return hasCard(benchCase) && &benchCase == &cases().front();
}

Entry entry(const char* name, int rank, void (*body)(benchmark::State&, const Workload&), bool (*applies)(const Case&),
            const char* baseline) {
    const auto run = [body](benchmark::State& state, const Case& /*benchCase*/, const Workload& work) {
        try {
            body(state, work);
        } catch (const Declined& declined) {
            state.SkipWithError(declined.what());
        } catch (const Error& error) {
            failEntry(state, error.what());
        }
    };
    return {.name = name, .rank = rank, .run = run, .applies = applies, .manualTime = true, .baseline = baseline};
}

const bool kAdded = addEntries(
    {entry("gpu_copy", 10, gpuCopy, hasCard, "gpu_copy"), entry("cuda", 11, cuda, hasCard, "gpu_copy"),
     entry("cudnn", 12, cudnn, hasCudnn, "gpu_copy"), entry("to_card", 13, toCard, timesTransfers, "to_card"),
     entry("to_host", 14, toHost, timesTransfers, "to_host")});

}  // namespace
}  // namespace layoutscope::bench
