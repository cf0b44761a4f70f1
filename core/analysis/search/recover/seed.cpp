// An anchor is a rare value, or a corner, which usually lies first. From each slot that could hold it, a short
// depth-first search adds one axis at a time: the stride at which the anchor's neighbours follow it.

#include "core/analysis/search/recover/seed.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kLongestRun = 10;  ///< On each side of the anchor.
constexpr std::size_t kMostNeighbours = 6;
constexpr std::int64_t kSearchRadius = 1 << 13;
constexpr std::int64_t kHeaderSlots = 1 << 10;
constexpr std::size_t kBranches = 3;
constexpr std::size_t kRareAnchors = 10;
constexpr std::size_t kSlotsPerAnchor = 96;
constexpr double kCertainSeedBits = 32;

/// What it takes to name a step: small ones are likelier.
double costOf(std::int64_t step, std::int64_t range) {
    return 1 +
           std::min(1.5 * std::log2(static_cast<double>(std::abs(step) + 1)), std::log2(static_cast<double>(range)));
}

struct Move {
    std::size_t axis = 0;
    Seed::Run run;
    double gain = 0;
};

/// The neighbours' ranges at each step along one axis, made when first needed.
class Line {
public:
    Line(SlotFinder& finder, const std::vector<Neighbour>& neighbours, std::int64_t position,
         std::int64_t positionStride)
        : m_finder(finder), m_neighbours(neighbours), m_position(position), m_positionStride(positionStride) {}

    const std::vector<ValueRange>& at(std::int64_t step) {
        std::vector<ValueRange>& ranges = m_ranges[step + kLongestRun];
        for (std::size_t w = ranges.size(); w < m_neighbours.size(); ++w) {
            ranges.push_back(m_finder.rangeFor(m_position + step * m_positionStride + m_neighbours[w].positionStep));
        }
        return ranges;
    }

    /// How many steps, of at most `limit`, match from `slot` on at this stride. Adds their evidence.
    std::int64_t follow(std::int64_t slot, std::int64_t stride, std::int64_t direction, std::int64_t limit,
                        double& bits) {
        for (std::int64_t count = 0; count < limit; ++count) {
            const std::int64_t step = (count + 1) * direction;
            const std::vector<ValueRange>& ranges = at(step);
            double stepBits = 0;
            for (std::size_t w = 0; w < ranges.size(); ++w) {
                const std::int64_t here = slot + step * stride + m_neighbours[w].slotStep;
                if (!m_finder.holds(here) || !ranges[w].matches(m_finder[here])) return count;
                // In a smooth region, one match makes the next likely.
                const bool repeats = ranges[w].matches(m_finder[here - direction * stride]);
                stepBits += ranges[w].bits * (repeats ? 0.25 : 1);
            }
            bits += stepBits;
        }
        return limit;
    }

private:
    SlotFinder& m_finder;
    const std::vector<Neighbour>& m_neighbours;
    std::int64_t m_position;
    std::int64_t m_positionStride;
    std::array<std::vector<ValueRange>, 2 * kLongestRun + 1> m_ranges;
};

class Grower {
public:
    Grower(SlotFinder& finder, const Shape& shape, const std::function<bool(const Seed&)>& take)
        : m_finder(finder), m_shape(shape), m_strides(denseStrides(shape)), m_take(take) {}

    /// Whether the search is over.
    bool growFrom(std::int64_t position, std::int64_t slot, double bits) {
        m_position = position;
        m_seed = {.anchor = unflatten(m_shape, position), .slot = slot, .runs = std::vector<Seed::Run>(m_shape.size())};
        m_offered = false;
        return grow({Neighbour{}}, bits);
    }

private:
    bool grow(const std::vector<Neighbour>& neighbours, double bits) {
        if (m_finder.budget() < 0) return true;
        std::vector<Move> moves;
        for (std::size_t axis = 0; axis < m_shape.size() && bits < kCertainSeedBits; ++axis) {
            if (m_shape[axis] > 1 && m_seed.runs[axis].stride == 0) addMoves(axis, neighbours, moves);
        }
        if (moves.empty()) {
            m_offered = bits >= 6;
            return m_offered && m_take(m_seed);
        }
        std::ranges::stable_sort(moves, std::greater{}, &Move::gain);
        moves.resize(std::min(moves.size(), kBranches));
        for (const Move& move : moves) {
            m_seed.runs[move.axis] = move.run;
            if (grow(widened(neighbours, move), bits + move.gain)) return true;
            m_seed.runs[move.axis] = {};
            if (m_offered) break;
        }
        return false;
    }

    void addMoves(std::size_t axis, const std::vector<Neighbour>& neighbours, std::vector<Move>& moves) {
        Line line(m_finder, neighbours, m_position, m_strides[axis]);
        const std::int64_t roomBelow = std::min(m_seed.anchor[axis], kLongestRun);
        const std::int64_t roomAbove = std::min(m_shape[axis] - 1 - m_seed.anchor[axis], kLongestRun);
        for (const std::int64_t direction : {1, -1}) {
            if ((direction > 0 ? roomAbove : roomBelow) == 0) continue;
            const std::vector<ValueRange>& ranges = line.at(direction);
            const auto key = std::ranges::max_element(ranges, {}, &ValueRange::bits) - ranges.begin();
            const std::int64_t from = m_seed.slot + neighbours[key].slotStep;
            m_found.clear();
            m_finder.find(ranges[key], from - kSearchRadius, from + kSearchRadius, m_found);
            for (const std::int64_t slot : m_found) {
                Move move{.axis = axis, .run = {.stride = (slot - from) * direction}};
                Seed::Run& run = move.run;
                if (run.stride == 0) continue;
                run.above = line.follow(m_seed.slot, run.stride, 1, roomAbove, move.gain);
                if ((direction > 0) != (run.above > 0)) continue;
                run.below = line.follow(m_seed.slot, run.stride, -1, roomBelow, move.gain);
                if (move.gain < 1 || run.above + run.below == 0) continue;
                move.gain -= costOf(run.stride, std::min(m_finder.size(), 2 * kSearchRadius));
                // The last step before a block's end may have matched by chance.
                const bool longRun = run.above + run.below >= 6;
                run.above -= longRun && run.above > 0 && run.above < roomAbove ? 1 : 0;
                run.below -= longRun && run.below > 0 && run.below < roomBelow ? 1 : 0;
                if (move.gain > 0) moves.push_back(move);
            }
        }
    }

    [[nodiscard]] std::vector<Neighbour> widened(std::vector<Neighbour> neighbours, const Move& move) const {
        const std::size_t old = neighbours.size();
        for (std::int64_t distance = 1; distance <= kLongestRun; ++distance) {
            for (const std::int64_t step : {distance, -distance}) {
                for (std::size_t w = 0; w < old && step <= move.run.above && -step <= move.run.below; ++w) {
                    neighbours.push_back({neighbours[w].positionStep + step * m_strides[move.axis],
                                          neighbours[w].slotStep + step * move.run.stride});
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
    bool m_offered = false;
    std::vector<std::int64_t> m_found;
};

std::vector<std::int64_t> cornersOf(const Shape& shape) {
    const std::vector<std::int64_t> strides = denseStrides(shape);
    std::vector<std::int64_t> corners{0};
    for (std::size_t axis = shape.size(); axis-- > 0 && corners.size() < 32;) {
        for (std::size_t i = 0, count = corners.size(); i < count && shape[axis] > 1; ++i) {
            corners.push_back(corners[i] + (shape[axis] - 1) * strides[axis]);
        }
    }
    return corners;
}

bool growFromCorners(SlotFinder& finder, Grower& grower, const Shape& shape) {
    for (const std::int64_t corner : cornersOf(shape)) {
        const ValueRange range = finder.rangeFor(corner);
        std::vector<std::int64_t> slots;
        finder.find(range, 0, corner == 0 && !range.common ? kHeaderSlots : 1, slots);
        slots.resize(std::min(slots.size(), kSlotsPerAnchor));
        for (const std::int64_t slot : slots) {
            if (grower.growFrom(corner, slot, range.bits - costOf(slot, kHeaderSlots))) return true;
        }
    }
    return false;
}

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
    // Past a few matches in all, one value is as rare as the next.
    const auto enough = static_cast<float>(std::log2(static_cast<double>(finder.size())) - 1);
    std::ranges::stable_sort(rare, std::greater{}, [&](const auto& each) { return std::min(each.first.bits, enough); });
    rare.resize(std::min(rare.size(), kRareAnchors));

    Grower grower(finder, shape, take);
    const bool cornersFirst = rare.front().first.bits < std::min(enough - 4, 12.0F);
    if (cornersFirst && growFromCorners(finder, grower, shape)) return;
    for (const auto& [range, position] : rare) {
        std::vector<std::int64_t> slots;
        for (std::int64_t begin = 0; begin < finder.size() && slots.size() < 64 * kSlotsPerAnchor; begin += 1 << 20) {
            if (finder.budget() < 0) return;
            finder.find(range, begin, begin + (1 << 20), slots);
        }
        const float middle = range.least / 2 + range.most / 2;
        if (std::isfinite(middle))
            std::ranges::stable_sort(slots, {}, [&](std::int64_t s) { return std::abs(finder[s] - middle); });
        const double bits = -std::log2(static_cast<double>(slots.size() + 1));
        slots.resize(std::min(slots.size(), 2 * kSlotsPerAnchor));
        for (const std::int64_t slot : slots) {
            if (grower.growFrom(position, slot, bits)) return;
        }
    }
    if (!cornersFirst) growFromCorners(finder, grower, shape);
}

}  // namespace layoutscope::search
