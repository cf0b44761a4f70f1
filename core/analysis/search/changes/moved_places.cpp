#include <numeric>

#include "core/analysis/search/changes/leads.h"
#include "core/analysis/search/changes/moved_runs.h"
#include "core/analysis/search/recover/steps.h"
#include "core/base/arithmetic.h"
#include "core/convert/equivalence.h"

namespace layoutscope::search {
namespace {

constexpr std::size_t kRelationsTried = 2;
/// How far a value may be from the expected one, in noise units.
constexpr double kLooseness = 0.04;
/// So many values that are not the most common one show where a run lies.
constexpr int kTellingValues = 20;
constexpr int kFewestTelling = 8;
constexpr std::int64_t kLongestWindow = 4096;
/// A run may seem to go on by chance for so many elements, and so many ways to place all the ends are tried.
constexpr std::int64_t kMostOvershoot = 64;
constexpr int kMostEndChoices = 1 << 14;
/// A wrong stride is looked for up to so many times the right one, plus a little.
constexpr std::int64_t kMostStrideFactor = 4;
constexpr std::int64_t kMostStridePadding = 64;

/// Whether the suspect, taken to be in the reference's order, holds an element at some other position.
class Holding {
public:
    Holding(const SearchInput& input, const Relation& relation)
        : m_input(input),
          m_found(input.slots(relation.reading)),
          m_model(relation.reading.dtype, relation.rescale, input.sample) {
        m_model.truncates = true;
        m_model.noise.level = kLooseness;
    }

    [[nodiscard]] std::int64_t count() const { return m_input.referenceValues.count(); }
    [[nodiscard]] bool isTelling(std::int64_t position) const {
        return std::isfinite(m_input.referenceValues[position]) &&
               m_input.referenceValues[position] != m_input.sample.mode;
    }
    [[nodiscard]] bool holds(std::int64_t position, std::int64_t place) const {
        if (place < 0 || place >= count() || position >= count()) return false;
        const double value = m_input.referenceValues[position];
        return std::isnan(value) || m_model.judge(value, m_found[place]) != ValueModel::Agreement::Differs;
    }

    /// The first shift from `least` on, among the multiples of `step`, under which the telling values from `position`
    /// on are all there.
    [[nodiscard]] std::optional<std::int64_t> shiftOf(std::int64_t position, std::int64_t least, std::int64_t most,
                                                      std::int64_t step = 1) const {
        std::vector<std::int64_t> window;
        for (std::int64_t i = position;
             i < std::min(count(), position + kLongestWindow) && window.size() < kTellingValues; ++i) {
            if (isTelling(i)) window.push_back(i);
        }
        if (window.size() < kFewestTelling) return std::nullopt;
        const double wanted = m_model.expected(m_input.referenceValues[window[0]]);
        const double reach = 2 * m_model.limitAt(wanted, wanted);
        for (std::int64_t shift = -floorDiv(-std::max(least, -position), step) * step;
             shift <= std::min(most, count() - 1 - window.back()); shift += step) {
            if (!(std::abs(m_found[window[0] + shift] - wanted) <= reach)) continue;
            if (std::ranges::all_of(window, [&](std::int64_t i) { return holds(i, i + shift); })) return shift;
        }
        m_input.throwIfStopped();
        return std::nullopt;
    }

private:
    const SearchInput& m_input;
    SlotValues m_found;
    ValueModel m_model;
};

/// A run whose start is known only to lie between two positions.
struct LooseRun {
    std::int64_t earliest = 0;
    std::int64_t latest = 0;
    std::int64_t shift = 0;
};

/// Chooses the starts so that the runs fill the suspect, by laying them end to end from its start.
class RunFitter {
public:
    RunFitter(std::vector<LooseRun> runs, std::int64_t count) : m_runs(std::move(runs)), m_used(m_runs.size()) {
        m_runs.push_back({count, count, 0});
    }

    bool fillFrom(std::int64_t to) {
        if (placed.size() == m_used.size()) return to == m_runs.back().latest;
        for (std::size_t i = 0; i < m_used.size(); ++i) {
            const LooseRun run = m_runs[i];
            const LooseRun next = m_runs[i + 1];
            const std::int64_t from = to - run.shift;
            if (m_used[i] || from < run.earliest || from > run.latest) continue;
            m_used[i] = true;
            m_runs[i] = {from, from, run.shift};
            for (std::int64_t end = next.latest; end >= std::max(next.earliest, from + 1) && --m_choicesLeft > 0;
                 --end) {
                m_runs[i + 1] = {end, end, next.shift};
                placed.push_back({from, to, end - from});
                if (fillFrom(end + run.shift)) return true;
                placed.pop_back();
            }
            std::tie(m_runs[i], m_runs[i + 1]) = std::pair(run, next);
            m_used[i] = false;
        }
        return false;
    }

    std::vector<MovedRuns::Run> placed;

private:
    std::vector<LooseRun> m_runs;
    std::vector<bool> m_used;
    int m_choicesLeft = kMostEndChoices;
};

/// All positions outside `open` are known to be in their places.
std::optional<MovedRuns> flatRuns(const Holding& holding, const Shape& shape, SlotRange open) {
    const std::int64_t count = holding.count();
    const std::size_t axis =
        std::ranges::find_if(shape, [](std::int64_t extent) { return extent > 1; }) - shape.begin();
    const std::int64_t stride = denseStrides(shape)[axis];
    std::vector<LooseRun> runs;
    for (std::int64_t position = 0; position < count;) {
        const bool isOpen = open.begin <= position && position < open.end;
        // Whole slices move most often, and a search among all places reads the tensor once for each run.
        std::optional<std::int64_t> shift =
            isOpen ? holding.shiftOf(position, open.begin - position, open.end - position, stride) : 0;
        if (!shift && stride > 1) shift = holding.shiftOf(position, open.begin - position, open.end - position);
        if (!shift || runs.size() == kMostMovedRuns || !holding.holds(position, position + *shift)) return std::nullopt;
        LooseRun& run = runs.emplace_back(LooseRun{position, position, *shift});
        while (run.earliest > std::max<std::int64_t>(position - kMostOvershoot, 0) &&
               holding.holds(run.earliest - 1, run.earliest - 1 + *shift))
            --run.earliest;
        if (!isOpen) position = position < open.begin ? open.begin : count;
        while (holding.holds(position, position + *shift))
            position = *shift == 0 && position >= open.end ? count : position + 1;
    }
    RunFitter fitter(runs, count);
    if (runs.size() < 2 || !fitter.fillFrom(0)) return std::nullopt;
    MovedRuns moved{std::nullopt, fitter.placed};
    if (std::ranges::any_of(moved.runs, [&](const MovedRuns::Run& run) { return run.length % stride != 0; }))
        return moved;
    moved.axis = axis;
    for (MovedRuns::Run& run : moved.runs) run = {run.from / stride, run.to / stride, run.length / stride};
    return moved;
}

/// From the innermost axis outward, each by the first few of its slices.
std::optional<WrongStrides> stridesReadWith(const Holding& holding, const Shape& shape) {
    const Shape dense = denseStrides(shape);
    WrongStrides wrong{dense};
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        const std::int64_t slices = std::min(shape[axis] - 1, kMostStridePadding / dense[axis] + 1);
        std::vector<Index> probes;
        for (const std::int64_t place : drawPositions(slices * dense[axis], kMostStridePadding))
            probes.push_back(unflatten(shape, dense[axis] + place));
        const auto fits = [&](std::int64_t stride) {
            wrong.strideElems[axis] = stride;
            // Where the suspect is blank, any stride that reads only zeros would fit.
            bool isShown = stride == dense[axis];
            const auto holds = [&](const Index& index) {
                const std::int64_t source =
                    std::inner_product(index.begin(), index.end(), wrong.strideElems.begin(), std::int64_t{0});
                if (!holding.holds(source, flatten(shape, index))) return false;
                isShown = isShown || holding.isTelling(source);
                return true;
            };
            return std::ranges::all_of(probes, holds) && isShown;
        };
        if (fits(dense[axis])) continue;
        const std::int64_t most = std::min(holding.count(), kMostStrideFactor * dense[axis] + kMostStridePadding);
        std::int64_t stride = 0;
        while (stride <= most && !fits(stride)) ++stride;
        if (stride > most) return std::nullopt;
    }
    // What is read past the end cannot be checked, so it must be the smaller part.

    std::int64_t last = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * wrong.strideElems[axis];
    return wrong.strideElems != dense && 2 * last < 3 * holding.count() ? std::optional(wrong) : std::nullopt;
}

/// Each slice has then overwritten the end of the one before.
std::optional<WrongStrides> strideWrittenWith(const Holding& holding, const Shape& shape) {
    WrongStrides wrong{denseStrides(shape), true};
    const std::size_t axis =
        std::ranges::find_if(shape, [](std::int64_t extent) { return extent > 1; }) - shape.begin();
    const std::int64_t stride = wrong.strideElems[axis];
    const std::optional<std::int64_t> shift = holding.shiftOf(stride, 1 - stride, -1);
    if (!shift) return std::nullopt;
    wrong.strideElems[axis] += *shift;
    return wrong;
}

/// A wrong stride changes the distribution, but leaves the first values in their places.
std::optional<Relation> relationAtStart(const SearchInput& input) {
    constexpr std::int64_t kFirstValues = 16;
    constexpr double kMostMisfitAtStart = 0.03;
    std::optional<Relation> best;
    for (ByteReading reading : input.readings()) {
        const std::int64_t spare = input.spareBytes(Layout::plain(input.shape()), reading);
        if (spare < 0 || !input.isUsual(reading.dtype)) continue;
        const SlotValues found = input.slots({reading.dtype, reading.bigEndian, spare});
        LineSums sums;
        for (std::int64_t i = 0; i < std::min(kFirstValues, input.reference.count()); ++i)
            sums.add(input.referenceValues[i], found[i]);
        const double misfit = misfitOf(std::span<const LineSums>(&sums, 1));
        if (misfit < (best ? best->misfit : kMostMisfitAtStart)) best = {reading, sums.line(), misfit};
    }
    return best;
}

}  // namespace

std::vector<Moved> movedPlaces(const SearchInput& input) {
    const Shape& shape = input.shape();
    std::vector<Relation> relations = likelyRelations(input);
    std::erase_if(relations,
                  [&](const Relation& each) { return input.slots(each.reading).count() < input.reference.count(); });
    relations.resize(std::min(relations.size(), kRelationsTried));
    if (const std::optional<Relation> atStart = relationAtStart(input)) relations.insert(relations.begin(), *atStart);
    std::vector<Moved> found;
    for (Relation& relation : relations) {
        // Spare bytes can only be a header here.
        relation.reading.byteOffset += input.spareBytes(Layout::plain(shape), relation.reading);
        const Holding holding(input, relation);
        const Transform placement{Layout::plain(shape), relation.reading.dtype, relation.reading.bigEndian,
                                  relation.reading.byteOffset};
        if (const auto runs = flatRuns(holding, shape, {0, holding.count()})) found.push_back({*runs, {placement}});
        if (const auto strides = stridesReadWith(holding, shape)) found.push_back({*strides, {placement}});
        if (const auto strides = strideWrittenWith(holding, shape)) found.push_back({*strides, {placement}});
        if (!found.empty()) break;
    }
    return found;
}

std::vector<Moved> movedAmong(const SearchInput& input, const Candidate& nearlyRight) {
    const Layout plain = Layout::plain(input.shape());
    if (nearlyRight.mismatched - nearlyRight.missing < kFewestTelling || !sameBytes(nearlyRight.layout, plain))
        return {};
    const Holding holding(input, {nearlyRight.reading(), nearlyRight.rescale});
    // The ends of a run may agree by chance.
    const SlotRange open{std::max<std::int64_t>(nearlyRight.mismatches.first - kMostOvershoot, 0),
                         std::min(nearlyRight.mismatches.last + kMostOvershoot, holding.count())};
    const std::optional<MovedRuns> runs = flatRuns(holding, input.shape(), open);
    if (!runs) return {};
    return {{*runs, {{plain, nearlyRight.dtype, nearlyRight.bigEndian, nearlyRight.byteOffset}}}};
}

}  // namespace layoutscope::search
