#include "core/convert/equivalence.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/convert/plan.h"
#include "core/convert/slots.h"
#include "core/layout/catalog.h"
#include "core/layout/strides.h"

namespace layoutscope {
namespace {

/// Ends a comparison at the first difference, or when it has no steps left.
struct NotProven {};

void takeStep(std::int64_t& stepsLeft) {
    if (--stepsLeft < 0) throw NotProven{};
}

/// The nest reduced to `loop` and the loops that bounds or tables tie to it, which are marked in `taken`.
Nest tiedLoops(const Nest& nest, std::size_t loop, std::vector<bool>& taken) {
    std::vector<bool> tied(nest.loops.size());
    tied[loop] = true;
    const auto absorb = [&](const LinearForm& form) {
        bool touches = false;
        for (std::size_t at = 0; at < tied.size(); ++at) touches = touches || (tied[at] && form.steps[at] != 0);
        for (std::size_t at = 0; touches && at < tied.size(); ++at) tied[at] = tied[at] || form.steps[at] != 0;
        return touches;
    };
    Nest part{.loops = nest.loops};
    for (std::size_t round = 0; round < nest.bounds.size() + nest.tables.size(); ++round) {
        part.bounds.clear();
        part.tables.clear();
        std::ranges::copy_if(nest.bounds, std::back_inserter(part.bounds),
                             [&](const Bound& b) { return absorb(b.position); });
        std::ranges::copy_if(nest.tables, std::back_inserter(part.tables),
                             [&](const OffsetTable& t) { return absorb(t.entry); });
    }
    for (std::size_t at = 0; at < tied.size(); ++at) {
        part.loops[at].sourceStride -= part.loops[at].targetStride;
        if (tied[at]) taken[at] = true;
        if (!tied[at]) part.loops[at].extent = 1;
    }
    return part;
}

/// Whether each element of the nest is read from the slot that it is written to. Source minus target is a sum over
/// independent groups of loops, so it is zero everywhere only if it is constant in each group.
bool movesNothing(const Nest& nest, std::int64_t& stepsLeft) {
    if (std::ranges::any_of(nest.bounds, [](const Bound& bound) { return bound.limit == 0; })) return true;
    std::int64_t shift = nest.sourceStart - nest.targetStart;
    bool varies = false;
    std::vector<bool> taken(nest.loops.size());
    for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
        if (taken[loop]) continue;
        const Nest part = tiedLoops(nest, loop, taken);
        Shape extents;
        for (const Loop& each : part.loops) extents.push_back(each.extent);
        const bool constant = part.tables.empty() && std::ranges::all_of(part.loops, [](const Loop& l) {
                                  return l.extent == 1 || l.sourceStride == 0;
                              });
        std::optional<std::int64_t> first;
        for (std::int64_t point = 0; point < part.pointCount(); ++point) {
            takeStep(stepsLeft);
            const std::optional<std::int64_t> offset = part.sourceOffsetAt(unflatten(extents, point));
            if (!offset) continue;
            if (!first) first = offset;
            varies = varies || offset != first;
            if (constant || varies) break;
        }
        if (!first) return true;  // The whole nest is padding.
        shift += *first;
    }
    return !varies && shift == 0;
}

/// Linear plans take a few steps at any size. Tables take one for each entry, and shared slots one for each element.
bool sameSlotsWithin(const Layout& a, const Layout& b, std::int64_t stepsLeft) {
    if (a.pattern() == b.pattern()) return true;
    try {
        if (!sharesSlots(b)) {
            forEachNest(a, b, [&](const Nest& nest) {
                if (!movesNothing(nest, stepsLeft)) throw NotProven{};
            });
            return true;
        }
        // A plan follows only one of the elements that share a slot.
        for (std::int64_t position = 0; position < a.elementCount(); ++position) {
            takeStep(stepsLeft);
            const Index index = unflatten(a.shape(), position);
            if (a.slotOf(index) != b.slotOf(index)) return false;
        }
        return true;
    } catch (const NotProven&) {
        return false;
    }
}

bool provenSame(const Layout& a, const Layout& b, std::int64_t stepsLeft) {
    if (a.shape() != b.shape() || a.slotCount() != b.slotCount()) return false;
    if (a.pattern() == b.pattern()) return true;
    if (a.paddingCount() != b.paddingCount()) return false;
    if (a.slotCount() - a.paddingCount() <= a.elementCount()) return sameSlotsWithin(a, b, stepsLeft);
    // A plan reads only an element's own slot, so it says nothing of the copies in a border.
    for (std::int64_t slot = 0; slot < a.slotCount(); ++slot) {
        if (--stepsLeft < 0 || a.indexAt(slot) != b.indexAt(slot)) return false;
    }
    return true;
}

}  // namespace

bool provenSameSlots(const Layout& a, const Layout& b) {
    return sameSlotsWithin(a, b, std::int64_t{1} << 20);
}

std::vector<std::int64_t> slotsOfElements(const Layout& layout) {
    std::vector<std::int64_t> slots(layout.elementCount());
    forEachNest(layout, Layout::plain(layout.shape()), [&](const Nest& nest) {
        Index point(nest.loops.size());
        std::int64_t element = nest.targetStart;
        for (std::int64_t left = nest.pointCount(); left > 0; --left) {
            slots[element] = nest.sourceOffsetAt(point).value_or(0);
            for (std::size_t loop = point.size(); loop-- > 0;) {
                element += nest.loops[loop].targetStride;
                if (++point[loop] < nest.loops[loop].extent) break;
                element -= std::exchange(point[loop], 0) * nest.loops[loop].targetStride;
            }
        }
    });
    return slots;
}

bool sameBytes(const Layout& a, const Layout& b) {
    return provenSame(a, b, std::numeric_limits<std::int64_t>::max());
}

std::vector<std::string> equivalentNames(const Layout& layout, DType dtype) {
    constexpr std::int64_t kStepsForEachName = std::int64_t{1} << 18;
    std::vector<std::string> names;
    for (const CatalogEntry& entry : catalog()) {
        if (isCalled(entry, layout.text()) || !entry.sourceLayout.empty() ||
            !whyUnfit(entry, layout.shape(), dtype).empty())
            continue;
        const Layout named = Layout::make(entry.name, layout.shape(), dtype);
        // A name is only a hint, so one that takes long to confirm is left out.
        if (provenSame(layout, named, kStepsForEachName)) names.push_back(entry.name);
    }
    return names;
}

}  // namespace layoutscope
