// Whole conversions from host memory to host memory, by `cuda` and by `auto`, to hold against the `cpu` entry. Unlike
// those of gpu_entries.cpp, they include planning, transfers and sampling.

#include <array>

#include "core/convert/converter.h"
#include "core/convert/cuda/transfers.h"
#include "tests/bench/cases.h"

namespace layoutscope::bench {
namespace {

/// The card keeps one source, so two by turns are new to it each time.
Conversion withCopiedSource(const Workload& work) {
    StoredArray copy = work.conversion.source.stored();
    copy.storage = Buffer::copyOf(work.source());
    Conversion conversion = work.conversion;
    conversion.source = Tensor(copy, work.conversion.source.layout());
    return conversion;
}

Entry entry(const std::string& backend, bool newSource) {
    const auto run = [=](benchmark::State& state, const Case& /*benchCase*/, const Workload& work) {
        const Converter converter(backend);
        const std::array conversions{work.conversion, newSource ? withCopiedSource(work) : work.conversion};
        std::size_t turn = 0;
        const auto convert = [&] {
            const Conversion& conversion = conversions[turn++ % conversions.size()];
            return converter.convert(conversion, conversion.allSlots(), work.result->writable());
        };
        RunReport report = convert();
        while (state.KeepRunning()) report = convert();
        state.SetLabel(report.backend);
        checkResult(state, work.conversion, work.result->bytes());
    };
    return {.name = backend + (newSource ? "_new" : "_again"),
            .rank = 20,
            .run = run,
            .applies = [](const Case& /*benchCase*/) { return gpu::runtimeTransfers()->status().available; },
            .baseline = "cpu"};
}

const bool kAdded = addEntries({entry("cuda", true), entry("auto", true), entry("cuda", false), entry("auto", false)});

}  // namespace
}  // namespace layoutscope::bench
