#include "core/convert/cpu/nibble_pairs.h"

#include <algorithm>
#include <span>

#include "core/convert/cpu/tuning.h"

namespace layoutscope::cpu {
namespace {

bool isEven(std::int64_t value) {
    return value % 2 == 0;
}

/// Whether the bound says the same for steps 2k and 2k+1 of the innermost loop.
bool keepsPairs(const Bound& bound) {
    const std::vector<std::int64_t>& steps = bound.position.steps;
    return steps.back() == 0 || (steps.back() == 1 && isEven(bound.position.start) && isEven(bound.limit) &&
                                 std::all_of(steps.begin(), steps.end() - 1, isEven));
}

}  // namespace

std::optional<NibblePairs> inNibblePairs(const Nest& nest) {
    const Loop& inner = nest.loops.back();
    const std::span outer(nest.loops.begin(), nest.loops.end() - 1);
    const bool wholeInTarget = inner.targetStride == 1 && isEven(inner.extent) && isEven(nest.targetStart) &&
                               std::ranges::all_of(outer, isEven, &Loop::targetStride);
    if (!wholeInTarget || !nest.tables.empty() || !std::ranges::all_of(nest.bounds, keepsPairs)) return std::nullopt;
    const bool wholeInSource =
        inner.sourceStride == 1 && isEven(nest.sourceStart) && std::ranges::all_of(outer, isEven, &Loop::sourceStride);
    if (!wholeInSource && (!isEven(inner.sourceStride) || std::abs(inner.sourceStride) < kPairedRowElems))
        return std::nullopt;

    NibblePairs pairs{nest, wholeInSource ? 0 : inner.sourceStride};
    Loop& halved = pairs.nest.loops.back();
    halved = {inner.extent / 2, 2, 2 * inner.sourceStride};
    for (Bound& bound : pairs.nest.bounds) bound.position.steps.back() *= 2;
    const std::int64_t sourceUnit = wholeInSource ? 2 : 1;
    pairs.nest.targetStart /= 2;
    pairs.nest.sourceStart /= sourceUnit;
    for (Loop& loop : pairs.nest.loops) {
        loop.targetStride /= 2;
        loop.sourceStride /= sourceUnit;
    }
    pairs.nest.mergeLoops();
    return pairs;
}

}  // namespace layoutscope::cpu
