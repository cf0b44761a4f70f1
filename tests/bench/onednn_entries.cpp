// oneDNN's reorder, the peer on the CPU.

#include "tests/bench/cases.h"
#include "tests/support/onednn_reorder.h"

namespace layoutscope::bench {
namespace {

/// oneDNN has tuned moves for bfloat16 but not for float16, so a pure float16 move gets the same bits as bfloat16.
std::optional<OnednnReorder> reorderFor(const Case& benchCase) {
    const bool relabel = benchCase.from.dtype == DType::Float16 && benchCase.to.dtype == DType::Float16;
    return OnednnReorder::make(benchCase.shape,
                               {relabel ? DType::BFloat16 : benchCase.from.dtype, benchCase.from.onednnTag},
                               {relabel ? DType::BFloat16 : benchCase.to.dtype, benchCase.to.onednnTag});
}

void reorder(benchmark::State& state, const Case& benchCase, const Workload& work) {
    const OnednnReorder peer = *reorderFor(benchCase);
    while (state.KeepRunning()) peer.run(work.source(), work.result->writable());
    checkResult(state, work.conversion, work.result->bytes());
}

const bool kAdded =
    addEntries({{"onednn", 3, reorder, [](const Case& benchCase) { return reorderFor(benchCase).has_value(); }}});

}  // namespace
}  // namespace layoutscope::bench
