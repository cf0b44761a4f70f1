// The search starts from one element, the anchor: a rare value, or a corner, which usually lies first. From each slot
// that could hold it, a seed grows one axis at a time, by the stride at which the next values match best.

#include <ranges>

#include "core/analysis/search/recover/steps.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kLongestRun = 10;         ///< Steps that are followed on each side of the anchor.
constexpr std::size_t kMostNeighbours = 6;       ///< Bounds the work of checking one step.
constexpr std::int64_t kSearchRadius = 1 << 13;  ///< The longest stride that is looked for.
constexpr std::int64_t kHeaderSlots = 1 << 10;   ///< How far into the suspect the first element is looked for.
constexpr std::size_t kRareAnchors = 10;         ///< Each may take a scan of the whole suspect.
constexpr std::size_t kMostCorners = 32;         ///< Their number doubles with each axis.
constexpr std::size_t kSlotsPerCorner = 96;      ///< Slots that are tried as the place of a corner.
constexpr std::size_t kSlotsPerAnchor = 192;     ///< The same for a rare value; the closest in value are kept.
constexpr std::size_t kEnoughSlots = 6144;       ///< A scan for an anchor stops once it has this many to choose from.
constexpr std::int64_t kScanBlock = 1 << 20;     ///< Slots scanned between checks of the budget.
constexpr float kRareBits = 12;                  ///< If no anchor is this rare, the corners go first.
constexpr float kRareSlackBits = 4;              ///< In a small suspect, an anchor this close to unique is rare too.
constexpr double kStepSizeWeight = 1.5;          ///< Bits of evidence that each doubling of a step needs.
constexpr double kSmoothWeight = 0.25;           ///< Discounts a match if the slot before it would match too.
constexpr double kLeastSeedBits = 6;             ///< A seed with less evidence is not offered.
constexpr double kCertainSeedBits = 32;          ///< A seed with this much needs no more axes.

/// The evidence, in bits, that picking this step out of `range` uses up. Small steps are likelier, so they use less.
double costOf(std::int64_t step, std::int64_t range) {
    return 1 + std::min(kStepSizeWeight * std::log2(static_cast<double>(std::abs(step) + 1)),
                        std::log2(static_cast<double>(range)));
}

/// One more axis for a seed.
struct Extension {
    std::size_t axis = 0;
    Seed::Run run;
    double gain = 0;  ///< In bits of evidence.
};

class SeedSearch {
public:
    SeedSearch(SlotFinder& finder, const Shape& shape, const std::function<bool(const Seed&)>& take)
        : m_finder(finder), m_shape(shape), m_strides(denseStrides(shape)), m_take(take) {}

    /// Whether the search is over.
    bool growFrom(std::int64_t position, std::int64_t slot, double bits) {
        m_position = position;
        m_seed = {.anchor = unflatten(m_shape, position), .slot = slot, .runs = std::vector<Seed::Run>(m_shape.size())};
        std::vector<Neighbour> neighbours(1);
        while (bits < kCertainSeedBits) {
            if (m_finder.budget() < 0) return true;
            Extension best;
            for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
                if (m_seed.runs[axis].stride == 0) tryAxis(axis, neighbours, best);
            }
            if (best.gain == 0) break;
            m_seed.runs[best.axis] = best.run;
            neighbours = widened(neighbours, best);
            bits += best.gain;
        }
        return bits >= kLeastSeedBits && m_take(m_seed);
    }

    bool growFromCorners() {
        std::vector<std::int64_t> corners{0};
        for (std::size_t axis = m_shape.size(); axis-- > 0 && corners.size() < kMostCorners;) {
            for (std::size_t i = 0, count = corners.size(); i < count && m_shape[axis] > 1; ++i)
                corners.push_back(corners[i] + (m_shape[axis] - 1) * m_strides[axis]);
        }
        for (const std::int64_t corner : corners) {
            const ValueRange range = m_finder.rangeFor(corner);
            std::vector<std::int64_t> slots;
            m_finder.find(range, 0, corner == 0 && !range.common ? kHeaderSlots : 1, slots);
            for (const std::int64_t slot : slots | std::views::take(kSlotsPerCorner)) {
                if (growFrom(corner, slot, range.bits - costOf(slot, kHeaderSlots))) return true;
            }
        }
        return false;
    }

private:
    /// The neighbours' value ranges at `step` along the axis that is being added, made when first needed.
    const std::vector<ValueRange>& rangesAt(std::size_t axis, const std::vector<Neighbour>& neighbours,
                                            std::int64_t step) {
        std::vector<ValueRange>& ranges = m_ranges[step + kLongestRun];
        for (std::size_t n = ranges.size(); n < neighbours.size(); ++n)
            ranges.push_back(m_finder.rangeFor(m_position + step * m_strides[axis] + neighbours[n].positionStep));
        return ranges;
    }

    /// How many steps from the anchor, of at most `limit`, match at the extension's stride. Adds to its gain.
    std::int64_t follow(Extension& extension, const std::vector<Neighbour>& neighbours, std::int64_t direction,
                        std::int64_t limit) {
        for (std::int64_t count = 0; count < limit; ++count) {
            const std::int64_t step = (count + 1) * direction;
            const std::vector<ValueRange>& ranges = rangesAt(extension.axis, neighbours, step);
            double stepBits = 0;
            for (std::size_t n = 0; n < ranges.size(); ++n) {
                const std::int64_t here = m_seed.slot + step * extension.run.stride + neighbours[n].slotStep;
                if (!m_finder.holds(here) || !ranges[n].matches(m_finder[here])) return count;
                const bool repeats = ranges[n].matches(m_finder[here - direction * extension.run.stride]);
                stepBits += ranges[n].bits * (repeats ? kSmoothWeight : 1);
            }
            extension.gain += stepBits;
        }
        return limit;
    }

    /// Replaces `best` if some stride along this axis gains more.
    void tryAxis(std::size_t axis, const std::vector<Neighbour>& neighbours, Extension& best) {
        m_ranges = {};
        const std::int64_t roomBelow = std::min(m_seed.anchor[axis], kLongestRun);
        const std::int64_t roomAbove = std::min(m_shape[axis] - 1 - m_seed.anchor[axis], kLongestRun);
        for (const std::int64_t direction : {1, -1}) {
            if ((direction > 0 ? roomAbove : roomBelow) == 0) continue;
            const std::vector<ValueRange>& ranges = rangesAt(axis, neighbours, direction);
            const auto key = std::ranges::max_element(ranges, {}, &ValueRange::bits) - ranges.begin();
            const std::int64_t from = m_seed.slot + neighbours[key].slotStep;
            std::vector<std::int64_t> slots;
            m_finder.find(ranges[key], from - kSearchRadius, from + kSearchRadius, slots);
            for (const std::int64_t slot : slots) {
                Extension extension{.axis = axis, .run = {.stride = (slot - from) * direction}};
                Seed::Run& run = extension.run;
                if (run.stride == 0) continue;
                run.above = follow(extension, neighbours, 1, roomAbove);
                if ((direction > 0) != (run.above > 0)) continue;
                run.below = follow(extension, neighbours, -1, roomBelow);
                if (extension.gain < 1 || run.above + run.below == 0) continue;
                extension.gain -= costOf(run.stride, std::min(m_finder.size(), 2 * kSearchRadius));
                if (extension.gain > best.gain) best = extension;
            }
        }
    }

    [[nodiscard]] std::vector<Neighbour> widened(std::vector<Neighbour> neighbours, const Extension& extension) const {
        const std::size_t old = neighbours.size();
        for (std::int64_t distance = 1; distance <= kLongestRun; ++distance) {
            for (const std::int64_t step : {distance, -distance}) {
                for (std::size_t n = 0; n < old && step <= extension.run.above && -step <= extension.run.below; ++n) {
                    neighbours.push_back({neighbours[n].positionStep + step * m_strides[extension.axis],
                                          neighbours[n].slotStep + step * extension.run.stride});
                }
            }
        }
        neighbours.resize(std::min(neighbours.size(), kMostNeighbours));
        return neighbours;
    }

    SlotFinder& m_finder;
    const Shape& m_shape;
    std::vector<std::int64_t> m_strides;
    const std::function<bool(const Seed&)>& m_take;
    Seed m_seed;
    std::int64_t m_position = 0;
    std::array<std::vector<ValueRange>, 2 * kLongestRun + 1> m_ranges;
};

}  // namespace

std::vector<std::int64_t> anchorPositions(const SearchInput& input) {
    const SlotValues& values = input.referenceValues;
    const double centre = input.sample.centre;
    std::vector<std::pair<double, std::int64_t>> extremes;
    const auto findExtremes = [&](SlotRange range) -> std::function<void()> {
        std::pair<double, std::int64_t> extreme{0, range.begin};
        for (std::int64_t position = range.begin; position < range.end; ++position) {
            const double distance = std::abs(values[position] - centre);
            if (distance > extreme.first && std::isfinite(distance)) extreme = {distance, position};
        }
        return [&extremes, extreme] { extremes.push_back(extreme); };
    };
    reduceChunks(values.count(), findExtremes, {.stop = input.control.stop});
    std::ranges::sort(extremes, std::greater{});
    std::vector<std::int64_t> positions;
    for (std::size_t i = 0; i < std::min(extremes.size(), kRareAnchors); ++i) positions.push_back(extremes[i].second);
    for (const Index& index : input.sample.indices) {
        const std::int64_t position = flatten(input.shape(), index);
        if (position != positions.front()) positions.push_back(position);
    }
    return positions;
}

void findSeeds(SlotFinder& finder, const Shape& shape, const std::vector<std::int64_t>& anchors,
               const std::function<bool(const Seed&)>& take) {
    std::vector<std::pair<ValueRange, std::int64_t>> rare;
    rare.reserve(anchors.size());
    for (const std::int64_t position : anchors) rare.emplace_back(finder.rangeFor(position), position);
    // Values that match only a slot or two are all equally rare, so they keep their order.
    const auto enough = static_cast<float>(std::log2(static_cast<double>(finder.size())) - 1);
    std::ranges::stable_sort(rare, std::greater{}, [&](const auto& each) { return std::min(each.first.bits, enough); });
    rare.resize(std::min(rare.size(), kRareAnchors));

    SeedSearch search(finder, shape, take);
    const bool cornersFirst = rare.front().first.bits < std::min(enough - kRareSlackBits, kRareBits);
    if (cornersFirst && search.growFromCorners()) return;
    for (const auto& [range, position] : rare) {
        std::vector<std::int64_t> slots;
        for (std::int64_t begin = 0; begin < finder.size() && slots.size() < kEnoughSlots; begin += kScanBlock) {
            if (finder.budget() < 0) return;
            finder.find(range, begin, begin + kScanBlock, slots);
        }
        const float middle = range.least / 2 + range.most / 2;
        if (std::isfinite(middle))
            std::ranges::stable_sort(slots, {}, [&](std::int64_t s) { return std::abs(finder[s] - middle); });
        const double bits = -std::log2(static_cast<double>(slots.size() + 1));
        for (const std::int64_t slot : slots | std::views::take(kSlotsPerAnchor)) {
            if (search.growFrom(position, slot, bits)) return;
        }
    }
    if (!cornersFirst) search.growFromCorners();
}

}  // namespace layoutscope::search
