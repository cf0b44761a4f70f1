#include "core/convert/cuda/nest_geometry.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/base/arithmetic.h"

namespace layoutscope::gpu {
namespace {

constexpr std::int64_t kMaxSingleCuts = 4;

LinearForm formOf(const Nest& nest, std::int64_t start, std::int64_t Loop::* stride) {
    LinearForm form{.start = start};
    for (const Loop& loop : nest.loops) form.steps.push_back(loop.*stride);
    return form;
}

bool neverHolds(const Bound& bound, const Nest& nest) {
    const Interval range = rangeOf(bound.position, nest);
    return range.highest < 0 || range.lowest >= bound.limit;
}

}  // namespace

LinearForm sourceForm(const Nest& nest) {
    return formOf(nest, nest.sourceStart, &Loop::sourceStride);
}

LinearForm targetForm(const Nest& nest) {
    return formOf(nest, nest.targetStart, &Loop::targetStride);
}

Interval rangeOf(const LinearForm& form, const Nest& nest) {
    Interval range{form.start, form.start};
    for (std::size_t l = 0; l < nest.loops.size(); ++l) {
        (form.steps[l] < 0 ? range.lowest : range.highest) += form.steps[l] * (nest.loops[l].extent - 1);
    }
    return range;
}

Interval sourceSpan(const Nest& nest) {
    Interval span = rangeOf(sourceForm(nest), nest);
    for (const OffsetTable& table : nest.tables) {
        const Interval entries = rangeOf(table.entry, nest);
        Interval added{INT64_MAX, INT64_MIN};
        for (std::int64_t entry = entries.lowest; entry <= entries.highest; ++entry) {
            const std::int64_t offset = (*table.offsets)[entry];
            if (offset == OffsetTable::kPadding) continue;
            added = {std::min(added.lowest, offset), std::max(added.highest, offset)};
        }
        if (added.empty()) return {};
        span = {span.lowest + added.lowest, span.highest + added.highest};
    }
    return span;
}

Nest simplified(const Nest& nest) {
    Nest result = nest;
    std::erase_if(result.bounds, [&](const Bound& bound) {
        const Interval range = rangeOf(bound.position, nest);
        return range.lowest >= 0 && range.highest < bound.limit;
    });
    if (std::ranges::any_of(result.bounds, [&](const Bound& bound) { return neverHolds(bound, nest); })) {
        result.bounds = {Bound{.position = {.steps = std::vector<std::int64_t>(nest.loops.size())}, .limit = 0}};
        result.tables.clear();
        result.sourceStart = 0;
        for (Loop& loop : result.loops) loop.sourceStride = 0;
    }
    result.mergeLoops();
    return result;
}

bool isAllPadding(const Nest& nest) {
    return !nest.bounds.empty() && neverHolds(nest.bounds.front(), nest);
}

std::vector<Nest> cutAtBound(const Nest& nest, const Bound& bound, std::size_t loop) {
    const std::int64_t extent = nest.loops[loop].extent;
    const std::int64_t step = bound.position.steps[loop];
    const Interval atFirst = rangeOf(bound.position, nest.slice(loop, 0, 1));

    // The verdict can change only where an end of the position's range crosses an end of the bound.
    std::vector<std::int64_t> cuts{0, extent};
    for (const std::int64_t position : {atFirst.lowest, atFirst.highest}) {
        for (const std::int64_t edge : {std::int64_t{0}, bound.limit}) {
            const std::int64_t cut = step > 0 ? ceilDiv(edge - position, step) : floorDiv(position - edge, -step) + 1;
            if (cut > 0 && cut < extent) cuts.push_back(cut);
        }
    }
    if (cuts.size() == 2) {
        if (extent > kMaxSingleCuts) return {};
        for (std::int64_t cut = 1; cut < extent; ++cut) cuts.push_back(cut);
    }
    std::ranges::sort(cuts);
    std::vector<Nest> pieces;
    for (std::size_t i = 1; i < cuts.size(); ++i) {
        if (cuts[i] > cuts[i - 1]) pieces.push_back(simplified(nest.slice(loop, cuts[i - 1], cuts[i])));
    }
    return pieces;
}

std::vector<std::size_t> loopsInSourceOrder(const Nest& nest) {
    std::vector<std::size_t> order(nest.loops.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::ranges::sort(order, {}, [&](std::size_t l) {
        const std::int64_t stride = nest.loops[l].sourceStride;
        return std::pair(stride == 0 ? INT64_MAX : std::abs(stride), order.size() - l);
    });
    return order;
}

}  // namespace layoutscope::gpu
