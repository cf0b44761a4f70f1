// The cpu backend, and the two copies of the same traffic that it is measured against. `cpu` uses the best
// instruction set that the machine has; entries such as `cpu_AVX2` use each of the others.

#include <cstring>
#include <memory>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/convert/converter.h"
#include "core/convert/cpu/move_kernels.h"
#include "core/convert/cpu/simd_targets.h"
#include "tests/bench/cases.h"

// After simd_targets.h.
#include <hwy/targets.h>

namespace layoutscope::bench {
namespace {

struct CopyBuffers {
    explicit CopyBuffers(std::int64_t size) : in(size), out(size) {
        auto* words = reinterpret_cast<std::uint64_t*>(in.writable().data());
        std::iota(words, words + size / 8, 0);
    }

    Buffer in;
    Buffer out;
};

/// They are kept from one entry to the next, because touching new pages takes far longer than the copies.
CopyBuffers& copyBuffers(std::int64_t size) {
    static std::unique_ptr<CopyBuffers> buffers;
    if (!buffers || std::ssize(buffers->in.bytes()) < size) {
        buffers.reset();
        buffers = std::make_unique<CopyBuffers>(size);
    }
    return *buffers;
}

/// Each core copies one contiguous share, so that libc sees the largest size it can and picks its best method.
template <typename Copy>
void timeCopy(benchmark::State& state, const Workload& work, Copy copy) {
    const std::int64_t size = work.trafficBytes() / 2;
    Buffer& in = copyBuffers(size).in;
    Buffer& out = copyBuffers(size).out;
    std::memset(out.writable().data(), 0xCD, size);
    const std::int64_t share = roundUp(ceilDiv(size, workerCount()), 4096);
    while (state.KeepRunning()) {
        parallelFor(ceilDiv(size, share), 1, [&](std::int64_t first, std::int64_t end) {
            const std::int64_t at = first * share;
            copy(&in.bytes()[at], std::min(end * share, size) - at, &out.writable()[at]);
        });
    }
    if (std::memcmp(in.bytes().data(), out.bytes().data(), size) != 0) failEntry(state, "the copy differs");
}

void copy(benchmark::State& state, const Case& /*benchCase*/, const Workload& work) {
    timeCopy(state, work, [](const std::byte* in, std::int64_t size, std::byte* out) { std::memcpy(out, in, size); });
}

void stream(benchmark::State& state, const Case& /*benchCase*/, const Workload& work) {
    timeCopy(state, work, [](const std::byte* in, std::int64_t size, std::byte* out) {
        cpu::moveKernels().streamBytes(in, size, out);
        cpu::moveKernels().finishStreaming();
    });
}

void convertOnCpu(benchmark::State& state, const Case& /*benchCase*/, const Workload& work) {
    const Converter converter("cpu");
    while (state.KeepRunning()) converter.convert(work.conversion, work.conversion.allSlots(), work.result->writable());
    checkResult(state, work.conversion, work.result->bytes());
}

std::vector<Entry> cpuEntries() {
    std::vector<Entry> added = {{"stream", 0, stream}, {"cpu", 1, convertOnCpu}, {"copy", 2, copy}};
    const std::vector<std::int64_t> bestFirst = hwy::SupportedAndGeneratedTargets();
    for (const std::int64_t target : std::span(bestFirst).subspan(1)) {
        if (target == HWY_SCALAR) continue;
        const auto run = [target](benchmark::State& state, const Case& benchCase, const Workload& work) {
            hwy::SetSupportedTargetsForTest(target);
            convertOnCpu(state, benchCase, work);
            hwy::SetSupportedTargetsForTest(0);
        };
        added.push_back({std::string("cpu_") + hwy::TargetName(target), 1, run});
    }
    return added;
}

const bool kAdded = addEntries(cpuEntries());

}  // namespace
}  // namespace layoutscope::bench
