// The cpu backend, and the two copies of the same traffic that it is measured against.

#include <cstring>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/parallel.h"
#include "core/convert/converter.h"
#include "core/convert/cpu/move_kernels.h"
#include "tests/bench/cases.h"

namespace layoutscope::bench {
namespace {

/// Each core copies one contiguous share, so that libc sees the largest size it can and picks its best method.
template <typename Copy>
void timeCopy(benchmark::State& state, const Workload& work, Copy copy) {
    const std::int64_t size = work.trafficBytes() / 2;
    Buffer in(size);
    Buffer out(size);
    std::iota(reinterpret_cast<std::uint64_t*>(in.writable().data()),
              reinterpret_cast<std::uint64_t*>(in.writable().data()) + size / 8, 0);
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

const bool kAdded = addEntries({{"copy", 0, copy}, {"stream", 1, stream}, {"cpu", 2, convertOnCpu}});

}  // namespace
}  // namespace layoutscope::bench
