#include "core/analysis/search/recover/recover.h"

#include <fmt/core.h>

#include <deque>
#include <random>
#include <set>

#include "core/analysis/search/changes/moved_runs.h"
#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/recover/steps.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kLongestAxis = 1 << 22;    ///< Bounds the table of an axis's offsets.
constexpr std::int64_t kLongestMerged = 1 << 18;  ///< The same for merged axes, of which several are tried.
constexpr std::int64_t kSlowAxis = 1 << 14;       ///< A longer axis is tried split before it is tried whole.
constexpr std::int64_t kLeastSlice = 6;           ///< An axis with fewer elements at each index is also tried split.
constexpr std::size_t kMostSplits = 10;           ///< Only the most even ways to split it are tried.
constexpr int kSeedsPerAttempt = 6;               ///< Each seed takes a measurement of all offsets.
constexpr int kSeedsPerRegrouping = 2;            ///< Fewer with split or merged axes, as there are many such views.
constexpr int kMostRefinements = 3;               ///< Each better rescale adds an attempt.
constexpr int kRefiningDraws = 1 << 14;           ///< Bounds the search for pairs when few offsets are known.
constexpr std::size_t kMostPairs = 512;           ///< Bounds the work of fitting a better rescale.
constexpr std::size_t kLeastPairs = 32;           ///< A fit to fewer is not trusted.
constexpr double kLeastMatched = 0.6;             ///< Nor is a fit that matches a smaller share.
constexpr std::int64_t kBorderDraws = 128;        ///< Slots checked for a border at each end; twice as many between.

// How far a value may be from the expected one, beyond rounding, in noise units.
constexpr double kExact = 1e-6;                  ///< For values that were only moved or cast.
constexpr double kLoose = 0.012;                 ///< For device noise, or a rough scale.
constexpr double kLooser = 0.05;                 ///< For heavy noise.
constexpr double kLoosest = 3 * kLooser;         ///< For a scale that is far off.
constexpr double kSuspiciousNoise = 4 * kLoose;  ///< A fit that needs more may have the wrong layout.
constexpr double kLeastRefinement = kLoose / 3;  ///< A rescale that moves values less is not worth an attempt.

// The budget, in SlotFinder's units of work. It makes the search end on an unrelated pair.
constexpr std::int64_t kLeastWork = 150'000'000;   ///< For the smallest tensor.
constexpr std::int64_t kSearchWork = 5000;         ///< Added for each element.
constexpr std::int64_t kMostWork = 250'000'000;    ///< Caps the sum of those two.
constexpr std::int64_t kScanWork = 20;             ///< Added for each element on top, to scan large tensors.
constexpr std::int64_t kLeastAttempts = 6;         ///< An attempt gets one such share of the budget,
constexpr std::int64_t kAttemptWork = 14;          ///< or this much for each slot if that is more.
constexpr std::int64_t kDecodeWork = 2;            ///< Charged for each slot that is made a float.
constexpr std::int64_t kFactorWork = 200;          ///< Charged for each offset that is factored.
constexpr std::int64_t kProposalWork = 2'000'000;  ///< Charged for trying a pattern on the sample.

/// The reference with axes split or merged. Some layouts are a sum of one offset for each axis only in such a view.
struct View {
    Shape shape;
    std::vector<std::string> names;    ///< After undoing a split.
    std::string stage;                 ///< Merges axes; empty if none are.
    std::optional<std::size_t> split;  ///< This axis and the next are one axis of the reference.
};

/// A border goes by the names that the stage before it left, or else by the default ones.
std::string textOf(const View& view, const std::string& pattern) {
    const bool needsNames =
        view.stage.empty() && pattern.starts_with("pad:") && view.names != defaultAxisNames(view.names.size());
    return (needsNames ? fmt::format("{0} -> {0} | ", join(view.names, " ")) : view.stage) + pattern;
}

/// If one axis holds nearly all elements, its indices have too few neighbours to match. Cutting it in two gives more.
std::vector<View> splitViews(const View& whole) {
    const auto axis = static_cast<std::size_t>(std::ranges::max_element(whole.shape) - whole.shape.begin());
    const std::int64_t extent = whole.shape[axis];
    if (elementCount(whole.shape) / extent >= kLeastSlice) return {};
    std::vector<View> views;
    for (auto outer = static_cast<std::int64_t>(std::sqrt(extent)); outer >= 2 && views.size() < kMostSplits; --outer) {
        if (extent % outer != 0) continue;
        for (const std::int64_t inner : std::set{outer, extent / outer}) {
            View& view = views.emplace_back(whole);
            view.shape[axis] = inner;
            view.shape.insert(view.shape.begin() + static_cast<std::ptrdiff_t>(axis), extent / inner);
            view.split = axis;
        }
    }
    return views;
}

std::vector<View> mergedViews(const View& whole) {
    std::vector<View> views;
    const auto rank = std::ssize(whole.shape);
    for (std::ptrdiff_t end = rank; end >= 2; --end) {
        for (std::ptrdiff_t begin = end - 2; begin >= 0; --begin) {
            if (whole.shape[begin] == 1 || whole.shape[end - 1] == 1) continue;
            View view = whole;
            const std::vector<std::string> merged(whole.names.begin() + begin, whole.names.begin() + end);
            view.shape[begin] = elementCount({whole.shape.begin() + begin, whole.shape.begin() + end});
            view.shape.erase(view.shape.begin() + begin + 1, view.shape.begin() + end);
            view.names.erase(view.names.begin() + begin + 1, view.names.begin() + end);
            view.names[begin] = fmt::format("({})", join(merged, " "));
            view.stage = fmt::format("{} -> {} | ", join(whole.names, " "), join(view.names, " "));
            view.names[begin] = join(merged, "");
            if (view.shape[begin] <= kLongestMerged) views.push_back(std::move(view));
        }
    }
    return views;
}

void joinSplit(SlotTables& tables, std::size_t axis) {
    AxisOffsets joined;
    for (const std::int64_t outer : tables.offsets[axis]) {
        for (const std::int64_t inner : tables.offsets[axis + 1]) {
            joined.push_back(outer == kUnknownOffset || inner == kUnknownOffset ? kUnknownOffset : outer + inner);
        }
    }
    tables.offsets[axis] = std::move(joined);
    tables.offsets.erase(tables.offsets.begin() + static_cast<std::ptrdiff_t>(axis) + 1);
}

/// Whether a sample of the layout's border slots holds copies of the right elements, and not just one constant.
bool holdsCopies(const SlotFinder& finder, const Layout& layout) {
    if (layout.slotCount() != finder.size()) return false;
    std::vector<std::int64_t> slots = drawPositions(finder.size(), 2 * kBorderDraws);
    // However thin a border is, it lies at the ends of the buffer.
    for (std::int64_t i = 0; i < std::min(kBorderDraws, finder.size()); ++i)
        slots.insert(slots.end(), {i, finder.size() - 1 - i});
    std::set<float> copies;
    for (const std::int64_t slot : slots) {
        const std::optional<Index> index = layout.indexAt(slot);
        if (!index || layout.slotOf(*index) == slot) continue;
        if (!Tolerance{}.admits(finder[layout.slotOf(*index)], finder[slot])) return false;
        if (!std::isnan(finder[slot])) copies.insert(finder[slot]);
    }
    return copies.size() > 1;
}

struct Attempt {
    Relation relation;
    double looseness = 0;
};

/// In the order to try them. If `best` already fits everything, only those that could fit with less noise.
std::deque<Attempt> attemptsFor(const SearchInput& input, const Proposal* best) {
    if (best != nullptr && best->fit.complete) {
        ByteReading reading = best->reading;
        reading.byteOffset %= unpackedBytesOf(reading.dtype);
        const ValueModel& model = best->fit.model;
        std::deque<Attempt> attempts{{{reading}, kExact}};
        if (best->fit.noisy && model.rescale != Rescale{}) attempts.push_back({{reading, model.rescale}, kLoose});
        if (best->fit.noisy && model.noise.level > kSuspiciousNoise) attempts.push_back({{reading}, kLoose});
        return attempts;
    }
    std::deque<Attempt> attempts;
    for (const Relation& relation : likelyRelations(input)) {
        const bool scaled = relation.rescale != Rescale{};
        attempts.push_back({relation, kExact});
        if (scaled || input.options.admitsNoise)
            attempts.insert(attempts.end(), {{relation, kLoose}, {relation, kLooser}});
        if (scaled) attempts.push_back({relation, kLoosest});
    }
    std::ranges::stable_sort(attempts, {}, [](const Attempt& a) { return a.relation.misfit + a.looseness / 2; });
    return attempts;
}

class Recovery {
public:
    explicit Recovery(const SearchInput& input) : m_input(input), m_whole{input.shape(), axisNamesOf(input.shape())} {}

    Recovered run(const Proposal* best, const PassControl& control) && {
        m_attempts = attemptsFor(m_input, best);
        if (m_attempts.empty()) return {};
        m_anchors = anchorPositions(m_input);
        const std::int64_t elements = m_input.referenceValues.count();
        const std::int64_t total = std::min(kLeastWork + kSearchWork * elements, kMostWork) + kScanWork * elements;
        std::int64_t left = total;
        std::optional<SlotFinder> finder;
        while (!m_attempts.empty() && left > 0) {
            const auto [relation, looseness] = m_attempts.front();
            m_attempts.pop_front();
            m_done = false;
            const std::int64_t slots = m_input.slots(relation.reading).count();
            if (slots > kMostSlots) continue;
            if (!finder || finder->reading() != relation.reading) {
                finder.emplace(m_input, relation.reading);
                left -= kDecodeWork * slots;
            }
            const std::int64_t granted = std::min(left, std::max(total / kLeastAttempts, kAttemptWork * slots));
            finder->startAttempt(relation.rescale, looseness, granted);
            searchViews(*finder);
            left -= granted - finder->budget();
            if (control.progress)
                control.progress(std::min(1.0, 1 - static_cast<double>(left) / static_cast<double>(total)));
        }
        return {std::move(m_proposals), std::move(m_movedRuns)};
    }

private:
    void searchViews(SlotFinder& finder) {
        if (const std::optional<Factored> swizzle = solveSwizzle(finder, m_whole.shape))
            propose(finder, m_whole, *swizzle);
        std::vector<View> views = splitViews(m_whole);
        const bool slow = std::ranges::max(m_whole.shape) > kSlowAxis;
        views.insert(slow ? views.end() : views.begin(), m_whole);
        int seeds = 0;
        for (const View& view : views) seeds += search(finder, view);
        // Merging can only help where the values are there, but no sum over the axes places them.
        if (seeds == 0) return;
        for (const View& view : mergedViews(m_whole)) search(finder, view);
    }

    /// Returns how many seeds it found.
    int search(SlotFinder& finder, const View& view) {
        int seeds = 0;
        if (m_done || finder.budget() < 0) return seeds;
        const int most = view.stage.empty() && !view.split ? kSeedsPerAttempt : kSeedsPerRegrouping;
        findSeeds(finder, view.shape, m_anchors, [&](const Seed& seed) {
            if (std::optional<SlotTables> tables = measureOffsets(finder, view.shape, seed)) {
                const std::optional<Rescale> better = refined(finder, view.shape, *tables);
                if (view.split) joinSplit(*tables, *view.split);
                consider(finder, view, *tables);
                if (better && !m_done) {
                    m_attempts.push_front({{finder.reading(), *better}, kLoose});
                    m_done = true;
                }
            }
            return ++seeds == most || m_done;
        });
        return seeds;
    }

    /// A rescale from the distributions is rough. Even a few offsets pair enough values to fit a good one.
    std::optional<Rescale> refined(const SlotFinder& finder, const Shape& shape, const SlotTables& tables) {
        const Rescale& rough = finder.rescale();
        if (rough == Rescale{} || m_refinements == kMostRefinements) return std::nullopt;
        std::mt19937_64 random(1);
        std::vector<ValuePair> pairs;
        std::set<std::int64_t> seen;
        for (int draw = 0; draw < kRefiningDraws && pairs.size() < kMostPairs; ++draw) {
            const auto position = static_cast<std::int64_t>(random() % m_input.referenceValues.count());
            const std::optional<std::int64_t> slot = tables.slotOf(unflatten(shape, position));
            if (slot && finder.holds(*slot) && seen.insert(position).second)
                pairs.push_back({m_input.referenceValues[position], finder[*slot]});
        }
        if (pairs.size() < kLeastPairs) return std::nullopt;
        const Fit fit = fitValues(pairs, finder.reading().dtype, m_input.sample, m_input.options);
        const Rescale& rescale = fit.model.rescale;
        const double centre = m_input.sample.centre;
        const double shift =
            std::abs(fit.model.expected(centre) - centre * rough.scale - rough.bias) / fit.model.noise.spread;
        if (fit.matched < kLeastMatched || shift + std::abs(rough.scale / rescale.scale - 1) < kLeastRefinement)
            return std::nullopt;
        ++m_refinements;
        return rescale;
    }

    /// What looks like a header and dirty padding may be a reflected or a replicated border.
    [[nodiscard]] std::optional<Factored> factor(const SlotFinder& finder, const View& view,
                                                 const SlotTables& tables) const {
        const auto with = [&](Border::Mode border) { return factorTables(tables, view.names, finder, border); };
        std::optional<Factored> padded = with(Border::Mode::Constant);
        if (!padded || finder.size() <= m_input.referenceValues.count()) return padded;
        for (const Border::Mode border : {Border::Mode::Reflect, Border::Mode::Replicate}) {
            std::optional<Factored> bordered = with(border);
            if (!bordered) break;
            const std::optional<Layout> layout =
                tryLayout(textOf(view, bordered->pattern), m_input.shape(), finder.reading().dtype);
            if (layout && holdsCopies(finder, *layout)) return bordered;
        }
        return padded;
    }

    void consider(SlotFinder& finder, const View& view, const SlotTables& tables) {
        for (const AxisOffsets& offsets : tables.offsets) finder.spend(kFactorWork * std::ssize(offsets));
        const std::optional<Factored> factored = factor(finder, view, tables);
        if (factored) propose(finder, view, *factored);
        for (std::size_t axis = 0; !m_done && !m_movedRuns && view.stage.empty() && axis < tables.offsets.size();
             ++axis) {
            if (std::ranges::count(tables.offsets[axis], kUnknownOffset) == 0)
                m_movedRuns = runsBeforeRegrouping(axis, tables.offsets[axis]);
        }
    }

    void propose(SlotFinder& finder, const View& view, const Factored& factored) {
        ByteReading reading = finder.reading();
        if (factored.firstSlot >= finder.size() || factored.firstSlot * bitsOf(reading.dtype) % 8 != 0) return;
        reading.byteOffset += bytesFor(reading.dtype, factored.firstSlot);
        if (reading.byteOffset > 0 && m_input.labelled && m_input.options.trustLabel) return;
        const std::optional<Layout> layout = tryLayout(textOf(view, factored.pattern), m_input.shape(), reading.dtype);
        if (!layout || layout->slotCount() > kMostShortfall * finder.size()) return;
        if (!m_tried.emplace(layout->text(), reading.dtype, reading.byteOffset).second) return;
        finder.spend(kProposalWork);
        std::optional<Proposal> proposal = tryProposal(m_input, *layout, reading, factored.descriptionBits);
        if (!proposal || !proposal->convincing) return;
        // Small values read the same with or without a sign.
        const DType label = m_input.bytes.dtype;
        if (m_input.contradictsLabel(reading.dtype) && bitsOf(label) == bitsOf(reading.dtype)) {
            const auto asLabelled =
                tryProposal(m_input, *layout, {label, false, reading.byteOffset}, factored.descriptionBits);
            if (asLabelled && asLabelled->merit.flaws < proposal->merit.flaws &&
                asLabelled->fit.matched >= proposal->fit.matched && asLabelled->fit.error <= proposal->fit.error)
                proposal = asLabelled;
        }
        // Where values are simply not there, no other mapping will find them.
        m_done = proposal->fit.complete ||
                 (proposal->fit.mostlyBlank && !proposal->fit.noisy && proposal->fit.matched > kLeastMatched);
        if (m_done) m_attempts.clear();
        addWiderAttempts(*proposal);
        m_proposals.push_back(std::move(*proposal));
    }

    /// Elements that are all evenly spaced out may be one part of wider ones, as bfloat16 is of float32.
    void addWiderAttempts(const Proposal& proposal) {
        const DType narrow = proposal.reading.dtype;
        const std::int64_t spacing = proposal.spacing();
        if (m_input.labelled && narrow == m_input.bytes.dtype) return;
        for (const ByteReading& wider : m_input.readings()) {
            const bool sameKind = isFloat(narrow) == isFloat(wider.dtype);
            if (!sameKind || spacing <= 1 || bitsOf(wider.dtype) != spacing * bitsOf(narrow)) continue;
            m_attempts.push_front({{wider, proposal.fit.model.rescale}, kLoose});
            m_done = true;
        }
    }

    const SearchInput& m_input;
    View m_whole;
    std::vector<std::int64_t> m_anchors;
    std::set<std::tuple<std::string, DType, std::int64_t>> m_tried;
    std::deque<Attempt> m_attempts;
    std::vector<Proposal> m_proposals;
    std::optional<MovedRuns> m_movedRuns;
    int m_refinements = 0;
    bool m_done = false;  ///< With the attempt under way.
};

}  // namespace

bool isRecoverable(const SearchInput& input) {
    if (input.referenceValues.count() < 2 || input.sample.spread == 0) return false;
    if (std::ranges::max(input.shape()) > kLongestAxis) return false;
    // Recovery scans the suspect many times, which for a quantised one means decoding it each time.
    constexpr std::int64_t kMostDecoded = std::int64_t{1} << 25;
    return !input.other.scheme() || input.other.count() <= kMostDecoded;
}

Recovered recoverProposals(const SearchInput& input, const Proposal* best, const PassControl& control) {
    return isRecoverable(input) ? Recovery(input).run(best, control) : Recovered{};
}

}  // namespace layoutscope::search
