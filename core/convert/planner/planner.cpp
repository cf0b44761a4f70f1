// Starts from a loop for each piece of the target's shape, and traces them to the source. Wherever the algebra asks,
// the loops are refined or cut and the trace starts again. What is left non-linear is tabulated, and neighbouring loops
// are merged. A range is cut out of the merged nests, which takes far fewer cuts than cutting it out of the layout's
// own axes.

#include <algorithm>
#include <bit>

#include "core/base/arithmetic.h"
#include "core/convert/plan.h"
#include "core/convert/planner/trace.h"

namespace layoutscope {
namespace {

using planner::Algebra;
using planner::Condition;
using planner::LoopSet;
using planner::Reshape;
using planner::Route;
using planner::Sum;
using planner::Trace;

/// Cutting a loop that spans no more slots than this would leave nests that share most of their cache lines.
constexpr std::int64_t kShortSpanSlots = 4096;

/// Slots firstSlot + Σ stride·i.
struct Box {
    std::int64_t firstSlot = 0;
    Shape extents;
    std::vector<std::int64_t> strides;
    /// Enough for a ragged block at each end of three axes; it limits a box to 64 nests.
    int cutsLeft = 6;

    void refine(int loop, std::int64_t inner) {
        extents[loop] /= inner;
        extents.insert(extents.begin() + loop + 1, inner);
        strides.insert(strides.begin() + loop, strides[loop] * inner);
    }

    [[nodiscard]] Box slice(int loop, std::int64_t begin, std::int64_t end) const {
        Box part = *this;
        part.firstSlot += begin * strides[loop];
        part.extents[loop] = end - begin;
        if (end - begin == 1) {
            part.extents.erase(part.extents.begin() + loop);
            part.strides.erase(part.strides.begin() + loop);
        }
        return part;
    }

    [[nodiscard]] std::int64_t pointsOf(LoopSet loops) const {
        std::int64_t count = 1;
        for (; loops != 0; loops &= loops - 1) count *= extents[std::countr_zero(loops)];
        return count;
    }

    [[nodiscard]] LoopSet shortLoops() const {
        LoopSet loops = 0;
        for (std::size_t loop = 0; loop < extents.size(); ++loop) {
            if (extents[loop] * strides[loop] <= kShortSpanSlots) loops |= LoopSet{1} << loop;
        }
        return loops;
    }

    [[nodiscard]] std::int64_t lastSlot() const {
        std::int64_t slot = firstSlot;
        for (std::size_t loop = 0; loop < extents.size(); ++loop) slot += (extents[loop] - 1) * strides[loop];
        return slot;
    }

    [[nodiscard]] bool misses(SlotRange range) const { return firstSlot >= range.end || lastSlot() < range.begin; }

    /// A cut that parts slots of the range from others; nothing if all are inside it. @pre !misses(range)
    [[nodiscard]] std::optional<Reshape> cutTo(SlotRange range) const {
        const std::int64_t last = lastSlot();
        if (firstSlot >= range.begin && last < range.end) return std::nullopt;
        // Each step of the outermost loop ends before the next begins.
        const std::int64_t steps = extents.front();
        const std::int64_t at = firstSlot < range.begin ? (range.begin - firstSlot) / strides.front()
                                                        : steps - ceilDiv(last + 1 - range.end, strides.front());
        return Reshape{Reshape::Kind::Cut, 0, std::clamp<std::int64_t>(at, 1, steps - 1)};
    }
};

/// The non-linear offset terms and conditions that share loops, and so share a table.
struct TableRecipe {
    LoopSet loops = 0;
    Sum offset;
    std::vector<Condition> conditions;
};

bool isLinear(const Sum& sum, const Algebra& algebra) {
    return std::ranges::all_of(sum.terms, [&](Sum::Term term) { return algebra.isLoop(term.variable); });
}

std::vector<TableRecipe> tableRecipes(const Trace& trace, const Algebra& algebra) {
    std::vector<TableRecipe> recipes;
    const auto join = [&](TableRecipe added) {
        std::erase_if(recipes, [&](const TableRecipe& other) {
            if ((other.loops & added.loops) == 0) return false;
            added.loops |= other.loops;
            added.offset.add(other.offset);
            added.conditions.insert(added.conditions.end(), other.conditions.begin(), other.conditions.end());
            return true;
        });
        recipes.push_back(std::move(added));
    };
    for (const auto [variable, coefficient] : trace.sourceOffset.terms) {
        const Sum term = Sum{}.add(variable, coefficient);
        if (!algebra.isLoop(variable)) join({algebra.loopsOf(term), term});
    }
    for (const Condition& condition : trace.conditions) {
        if (!isLinear(condition.position, algebra)) join({algebra.loopsOf(condition.position), {}, {condition}});
    }
    return recipes;
}

OffsetTable tabulate(const TableRecipe& recipe, const Box& box, const Algebra& algebra) {
    OffsetTable table{.entry = {0, std::vector<std::int64_t>(box.extents.size())}};
    std::vector<std::size_t> innermostFirst;
    std::int64_t size = 1;
    for (std::size_t loop = box.extents.size(); loop-- > 0;) {
        if ((recipe.loops >> loop & 1) == 0) continue;
        innermostFirst.push_back(loop);
        table.entry.steps[loop] = size;
        size *= box.extents[loop];
    }
    std::vector<std::int64_t> offsets(size);
    std::vector<std::int64_t> values(algebra.variableCount());
    for (std::int64_t& offset : offsets) {
        algebra.evaluate(recipe.loops, values);
        const bool holdsData = std::ranges::all_of(recipe.conditions, [&](const Condition& condition) {
            const std::int64_t position = condition.position.evaluate(values);
            return position >= 0 && position < condition.limit;
        });
        offset = holdsData ? recipe.offset.evaluate(values) : OffsetTable::kPadding;
        for (const std::size_t loop : innermostFirst) {
            if (++values[loop] < box.extents[loop]) break;
            values[loop] = 0;
        }
    }
    table.offsets = std::make_shared<const std::vector<std::int64_t>>(std::move(offsets));
    return table;
}

Nest makeNest(const Box& box, const Trace& trace, const std::vector<TableRecipe>& recipes, const Algebra& algebra) {
    Nest nest{.targetStart = box.firstSlot, .sourceStart = trace.sourceOffset.constant};
    for (int loop = 0; loop < std::ssize(box.extents); ++loop) {
        nest.loops.push_back({box.extents[loop], box.strides[loop], trace.sourceOffset.coefficientOf(loop)});
    }
    if (nest.loops.empty()) nest.loops.push_back({1, 1, 0});
    for (const Condition& condition : trace.allPadding ? std::vector<Condition>(1) : trace.conditions) {
        if (!isLinear(condition.position, algebra)) continue;
        Bound& bound = nest.bounds.emplace_back(Bound{{condition.position.constant, {}}, condition.limit});
        for (int loop = 0; loop < std::ssize(nest.loops); ++loop)
            bound.position.steps.push_back(condition.position.coefficientOf(loop));
    }
    for (const TableRecipe& recipe : recipes) nest.tables.push_back(tabulate(recipe, box, algebra));
    return nest;
}

/// A cut that shrinks the tables, if they would pass the limit, or be more work than the range itself.
std::optional<Reshape> cutToFitTables(const Box& box, const std::vector<TableRecipe>& recipes, SlotRange range) {
    std::int64_t entries = 0;
    for (const TableRecipe& recipe : recipes) entries += box.pointsOf(recipe.loops);
    if (entries > std::min(kMaxTableEntries, range.size() / 4)) {
        if (const std::optional<Reshape> cut = box.cutTo(range)) return cut;
    }
    if (entries <= kMaxTableEntries) return std::nullopt;
    const auto largest =
        std::ranges::max_element(recipes, {}, [&](const TableRecipe& recipe) { return box.pointsOf(recipe.loops); });
    const int loop = std::countr_zero(largest->loops);
    return Reshape{Reshape::Kind::Cut, loop, box.extents[loop] / 2};
}

/// A finished nest, or the change to the box that has to come first.
std::variant<Nest, Reshape> tryToPlan(const Route& route, Box& box, SlotRange range) {
    Algebra algebra(box.extents);
    Sum slot{box.firstSlot};
    for (int loop = 0; loop < std::ssize(box.strides); ++loop) slot.add(loop, box.strides[loop]);
    std::vector<Sum> deviceIndex = planner::deviceIndexOf(route.target, slot, algebra);
    if (algebra.reshape()) return *algebra.reshape();

    algebra.allowCuts(box.cutsLeft > 0);
    algebra.keepBordersOf(box.shortLoops());
    const Trace trace = planner::traceToSource(route, std::move(deviceIndex), algebra);
    if (algebra.reshape()) {
        if (algebra.reshape()->kind == Reshape::Kind::Cut) --box.cutsLeft;
        return *algebra.reshape();
    }
    const std::vector<TableRecipe> recipes = tableRecipes(trace, algebra);
    if (const std::optional<Reshape> cut = cutToFitTables(box, recipes, range)) return *cut;
    return makeNest(box, trace, recipes, algebra);
}

bool holdsThroughout(const Bound& bound, const Nest& nest) {
    planner::Interval range{bound.position.start, bound.position.start};
    for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
        const std::int64_t step = bound.position.steps[loop];
        (step < 0 ? range.least : range.most) += step * (nest.loops[loop].extent - 1);
    }
    return range.least >= 0 && range.most < bound.limit;
}

/// Visits the parts of `nest` that lie in `range`.
void visitWithin(Nest nest, SlotRange range, const std::function<void(const Nest&)>& visit) {
    std::erase_if(nest.bounds, [&](const Bound& bound) { return holdsThroughout(bound, nest); });
    nest.mergeLoops();
    Box box{nest.targetStart};
    for (const Loop& loop : nest.loops) {
        box.extents.push_back(loop.extent);
        box.strides.push_back(loop.targetStride);
    }
    if (box.misses(range)) return;
    if (const std::optional<Reshape> cut = box.cutTo(range)) {
        visitWithin(nest.slice(0, 0, cut->at), range, visit);
        visitWithin(nest.slice(0, cut->at, box.extents.front()), range, visit);
    } else {
        nest.targetStart -= range.begin;
        visit(nest);
    }
}

/// Hands over nests that cover `range`, and perhaps more, for as long as `take` says so. Returns whether it got all.
bool planUncut(const Route& route, SlotRange range, const std::function<bool(Nest)>& take) {
    if (range.size() <= 0) return true;
    Shape pieces = planner::slotPiecesOf(route.target);
    std::erase(pieces, 1);
    std::vector<Box> pending = {Box{0, pieces, denseStrides(pieces)}};
    while (!pending.empty()) {
        Box box = std::move(pending.back());
        pending.pop_back();
        if (box.misses(range)) continue;
        std::variant<Nest, Reshape> outcome = tryToPlan(route, box, range);
        if (Nest* nest = std::get_if<Nest>(&outcome)) {
            if (!take(std::move(*nest))) return false;
            continue;
        }
        const auto [kind, loop, at] = std::get<Reshape>(outcome);
        if (kind == Reshape::Kind::Refine) {
            box.refine(loop, at);
            pending.push_back(std::move(box));
        } else {
            pending.push_back(box.slice(loop, at, box.extents[loop]));
            pending.push_back(box.slice(loop, 0, at));
        }
    }
    return true;
}

void plan(const Route& route, SlotRange range, const std::function<void(const Nest&)>& visit) {
    planUncut(route, range, [&](Nest nest) {
        visitWithin(std::move(nest), range, visit);
        return true;
    });
}

/// Empty if a range would take longer to cut out of them, or to send their tables, than to plan.
std::optional<std::vector<Nest>> nestsToKeep(const Conversion& conversion) {
    constexpr std::size_t kMostNests = 64;
    constexpr std::int64_t kMostEntries = std::int64_t{1} << 16;
    std::vector<Nest> nests;
    std::int64_t entries = 0;
    const auto keep = [&](Nest nest) {
        for (const OffsetTable& table : nest.tables) entries += std::ssize(*table.offsets);
        nests.push_back(std::move(nest));
        return nests.size() <= kMostNests && entries <= kMostEntries;
    };
    const Route route{conversion.source.layout(), conversion.layout, &conversion.source.stored()};
    return planUncut(route, conversion.allSlots(), keep) ? std::optional(std::move(nests)) : std::nullopt;
}

}  // namespace

// Copies of a layout share their stages, so no two layouts need to be compared.
bool KeptPlan::isFor(const Conversion& conversion) const {
    const StoredArray& stored = conversion.source.stored();
    return m_source && m_target && &m_source->stages() == &conversion.source.layout().stages() &&
           &m_target->stages() == &conversion.layout.stages() && m_stored.shape == stored.shape &&
           m_stored.strideElems == stored.strideElems;
}

void KeptPlan::forEachNest(const Conversion& conversion, SlotRange range,
                           const std::function<void(const Nest&)>& visit) {
    if (!isFor(conversion)) {
        m_nests = nestsToKeep(conversion);
        m_source = conversion.source.layout();
        m_target = conversion.layout;
        m_stored = conversion.source.stored();
        m_stored.storage = nullptr;
    }
    if (!m_nests || range.size() <= 0) return layoutscope::forEachNest(conversion, range, visit);
    for (const Nest& nest : *m_nests) visitWithin(nest, range, visit);
}

void forEachNest(const Conversion& conversion, SlotRange range, const std::function<void(const Nest&)>& visit) {
    plan({conversion.source.layout(), conversion.layout, &conversion.source.stored()}, range, visit);
}

void forEachNest(const Layout& source, const Layout& target, const std::function<void(const Nest&)>& visit) {
    plan({source, target}, {0, target.slotCount()}, visit);
}

}  // namespace layoutscope
