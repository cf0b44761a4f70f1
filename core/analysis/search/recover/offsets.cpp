// Fixing one index of one axis leaves a slice of the reference. Some of its elements, the neighbours, have known
// offsets on all other axes, so the offset of that index is the shift at which they all match the suspect. Steps that
// were seen before are tried first, so a regular layout needs only a few searches.

#include <numeric>
#include <random>
#include <utility>

#include "core/analysis/search/recover/steps.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kNeighbours = 64;         ///< Bounds the work of scoring one offset.
constexpr std::size_t kMostSteps = 96;           ///< Earlier steps that are remembered and tried before a search.
constexpr int kMostSearches = 200;               ///< An axis that needs more is taken to follow no rule.
constexpr std::uint64_t kSearchedGap = 4;        ///< After this many lost indices in a row, searches grow rare.
constexpr std::int64_t kSearchBlock = 1 << 15;   ///< Slots scanned each way between checks for an early end.
constexpr std::size_t kSearchKeys = 3;           ///< Neighbours to search for, as the rarest may be lost or noisy.
constexpr std::int64_t kLargeSuspect = 1 << 22;  ///< With more slots, one key fewer is searched for.
constexpr std::int64_t kCompareWork = 4;         ///< Charged to the budget for comparing one neighbour.
constexpr int kMatchesPerMiss = 3;               ///< An offset is accepted only with this many matches for each miss.
constexpr int kFreeMisses = 2;                   ///< Scoring gives up past this many misses, plus half the matches.
constexpr double kMissBits = 4;                  ///< The evidence that a miss takes away.
constexpr double kLikelyBits = 16;               ///< Enough to excuse some misses, or with none to try no other step.
constexpr double kCertainBits = 48;              ///< Scoring a predicted offset stops here.
constexpr double kEndSearchBits = 72;            ///< A search ends early at an offset with this much and no miss.
constexpr double kSearchScoreBits = 192;         ///< Scoring a searched offset stops here, so that close ones differ.
constexpr double kMarginBits = 2;                ///< A search needs this much more than chance gives over all slots.
constexpr double kUniqueBits = 4;                ///< It needs this much less if only one offset is acceptable.

struct Score {
    double bits = 0;
    int matches = 0;  ///< Of values that do not look like padding.
    int misses = 0;
    double error = 0;  ///< Summed over the matches.

    [[nodiscard]] bool isClean() const { return misses == 0 && matches > 0; }
    [[nodiscard]] bool isAcceptable() const {
        return isClean() || (matches > 0 && kMatchesPerMiss * misses <= matches && bits >= kLikelyBits);
    }
};

/// Finds the offset of one index, by matching the neighbours in its slice.
class Slice {
public:
    Slice(SlotFinder& finder, const std::vector<Neighbour>& neighbours, std::int64_t position, std::int64_t slot)
        : m_finder(finder), m_neighbours(neighbours), m_position(position), m_slot(slot) {}

    /// Stops as soon as the offset has too many misses, or `enoughBits` of evidence.
    Score scoreAt(std::int64_t offset, double enoughBits) {
        Score score;
        for (std::size_t n = 0; n < m_neighbours.size() && score.bits < enoughBits; ++n) {
            const std::int64_t slot = m_slot + offset + m_neighbours[n].slotStep;
            if (slot < 0) return {};
            if (slot >= m_finder.size()) continue;
            const ValueRange& range = rangeOf(n);
            m_finder.spend(kCompareWork);
            if (range.matches(m_finder[slot])) {
                score.bits += range.bits;
                score.matches += range.common ? 0 : 1;
                const double error = std::abs(m_finder[slot] - (range.least / 2 + range.most / 2));
                score.error += std::isfinite(error) ? error : 0;
            } else if (++score.misses > kFreeMisses + score.matches / 2) {
                return {};
            } else {
                score.bits -= kMissBits;
            }
        }
        return score;
    }

    [[nodiscard]] bool hasUncommonValue() {
        std::ignore = rangeOf(m_neighbours.size() - 1);
        return !std::ranges::all_of(m_ranges, &ValueRange::common);
    }

    /// The best offset, looking outward from `near`. @pre hasUncommonValue().
    std::optional<std::int64_t> search(std::int64_t near) {
        std::vector<std::size_t> keys(m_ranges.size());
        std::iota(keys.begin(), keys.end(), 0);
        std::ranges::stable_sort(keys, std::greater{}, [&](std::size_t n) { return m_ranges[n].bits; });
        keys.resize(std::min(keys.size(), m_finder.size() > kLargeSuspect ? kSearchKeys - 1 : kSearchKeys));
        for (const std::size_t key : keys) {
            if (const auto offset = searchBy(key, near)) return offset;
        }
        return std::nullopt;
    }

private:
    const ValueRange& rangeOf(std::size_t n) {
        while (m_ranges.size() <= n)
            m_ranges.push_back(m_finder.rangeFor(m_position + m_neighbours[m_ranges.size()].positionStep));
        return m_ranges[n];
    }

    std::optional<std::int64_t> searchBy(std::size_t key, std::int64_t near) {
        const std::int64_t from = m_slot + m_neighbours[key].slotStep;
        const std::int64_t centre = std::clamp<std::int64_t>(from + near, 0, m_finder.size());
        std::optional<std::int64_t> best;
        Score bestScore;
        int candidates = 0;
        std::vector<std::int64_t> slots;
        for (std::int64_t reach = 0; reach < std::max(centre, m_finder.size() - centre); reach += kSearchBlock) {
            if (m_finder.budget() < 0 || (bestScore.isClean() && bestScore.bits >= kEndSearchBits)) break;
            slots.clear();
            m_finder.find(m_ranges[key], centre + reach, centre + reach + kSearchBlock, slots);
            m_finder.find(m_ranges[key], centre - reach - kSearchBlock, centre - reach, slots);
            for (const std::int64_t slot : slots) {
                const Score score = scoreAt(slot - from, kSearchScoreBits);
                if (!score.isAcceptable()) continue;
                ++candidates;
                if (best && score.bits <= bestScore.bits) continue;
                best = slot - from;
                bestScore = score;
            }
        }
        const double needed = std::log2(static_cast<double>(m_finder.size())) + kMarginBits;
        const bool exact = bestScore.isClean() && bestScore.error == 0;
        const bool unique = candidates == 1 && (exact || bestScore.bits >= needed - kUniqueBits);
        return bestScore.bits >= needed || unique ? best : std::nullopt;
    }

    SlotFinder& m_finder;
    const std::vector<Neighbour>& m_neighbours;
    std::int64_t m_position;
    std::int64_t m_slot;
    std::vector<ValueRange> m_ranges;
};

class OffsetSearch {
public:
    OffsetSearch(SlotFinder& finder, const Shape& shape, const Seed& seed)
        : m_finder(finder), m_shape(shape), m_strides(denseStrides(shape)), m_seed(seed), m_known(shape.size()) {
        m_tables.origin = seed.slot;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            AxisOffsets& offsets = m_tables.offsets.emplace_back(shape[axis], kUnknownOffset);
            const Seed::Run& run = seed.runs[axis];
            for (std::int64_t step = -run.below; step <= run.above; ++step) {
                offsets[seed.anchor[axis] + step] = step * run.stride;
                m_known[axis].push_back(seed.anchor[axis] + step);
            }
        }
    }

    std::optional<SlotTables> run() {
        // The first pass has few neighbours for its first axes; the second mends what they got wrong.
        for (int pass = 0; pass < 2; ++pass) {
            std::vector<std::size_t> axes(m_shape.size());
            std::iota(axes.begin(), axes.end(), 0);
            std::ranges::stable_sort(axes, {}, [&](std::size_t axis) { return m_known[axis].size(); });
            for (const std::size_t axis : axes) {
                if (m_shape[axis] > 1 && !measure(axis)) return std::nullopt;
            }
        }
        return m_tables;
    }

private:
    std::vector<Neighbour> neighboursFor(std::size_t axis) {
        Shape counts;
        for (std::size_t other = 0; other < m_shape.size(); ++other)
            counts.push_back(other == axis ? 1 : std::ssize(m_known[other]));
        const std::int64_t total = elementCount(counts);
        std::vector<Neighbour> neighbours(std::min(total, kNeighbours));
        const std::int64_t stretch = total / std::ssize(neighbours);
        for (std::int64_t n = 0; n < std::ssize(neighbours); ++n) {
            const Index choice =
                unflatten(counts, n * total / std::ssize(neighbours) + static_cast<std::int64_t>(m_random() % stretch));
            for (std::size_t other = 0; other < m_shape.size(); ++other) {
                if (other == axis) continue;
                const std::int64_t index = m_known[other][choice[other]];
                neighbours[n].positionStep += index * m_strides[other];
                neighbours[n].slotStep += m_tables.offsets[other][index];
            }
        }
        std::ranges::shuffle(neighbours, m_random);
        return neighbours;
    }

    /// The best of the offsets that the last pass, or a step seen before, suggests.
    std::optional<std::int64_t> predict(Slice& slice, std::int64_t earlier, std::int64_t last, std::int64_t distance) {
        std::optional<std::int64_t> best;
        Score bestScore;
        const auto tryOffset = [&](std::int64_t offset) {
            const Score score = slice.scoreAt(offset, kCertainBits);
            if (score.isAcceptable() && (!best || score.bits > bestScore.bits)) {
                best = offset;
                bestScore = score;
            }
            return score.isClean() && score.bits >= kLikelyBits;
        };
        if (earlier != kUnknownOffset && tryOffset(earlier)) return best;
        for (const std::int64_t step : m_steps) {
            if (tryOffset(last + distance * step)) break;
        }
        return best;
    }

    void remember(std::int64_t step) {
        if (!m_steps.empty() && m_steps.front() == step) return;
        std::erase(m_steps, step);
        m_steps.insert(m_steps.begin(), step);
        m_steps.resize(std::min(m_steps.size(), kMostSteps));
    }

    bool measure(std::size_t axis) {
        const std::vector<Neighbour> neighbours = neighboursFor(axis);
        const std::int64_t anchor = m_seed.anchor[axis];
        AxisOffsets& offsets = m_tables.offsets[axis];
        const AxisOffsets earlier = std::exchange(offsets, AxisOffsets(m_shape[axis], kUnknownOffset));
        offsets[anchor] = 0;
        m_known[axis] = {anchor};
        m_steps.clear();
        if (m_seed.runs[axis].stride != 0) m_steps.push_back(m_seed.runs[axis].stride);
        int searches = 0;
        for (const std::int64_t direction : {1, -1}) {
            std::int64_t last = anchor;
            for (std::int64_t i = anchor + direction; i >= 0 && i < m_shape[axis]; i += direction) {
                if (m_finder.budget() < 0 || searches > kMostSearches) return false;
                Slice slice(m_finder, neighbours, i * m_strides[axis], m_seed.slot);
                std::optional<std::int64_t> offset = predict(slice, earlier[i], offsets[last], i - last);
                const auto gap = static_cast<std::uint64_t>(std::abs(i - last));
                if (!offset && (gap <= kSearchedGap || std::has_single_bit(gap - 1)) && slice.hasUncommonValue()) {
                    ++searches;
                    offset = slice.search(offsets[last]);
                }
                if (!offset) continue;
                if (gap == 1) remember((*offset - offsets[last]) * direction);
                offsets[i] = *offset;
                m_known[axis].push_back(i);
                last = i;
            }
        }
        return true;
    }

    SlotFinder& m_finder;
    const Shape& m_shape;
    std::vector<std::int64_t> m_strides;
    const Seed& m_seed;
    SlotTables m_tables;
    std::vector<std::vector<std::int64_t>> m_known;  ///< For each axis, the indices that have an offset.
    std::vector<std::int64_t> m_steps;               ///< Between neighbouring indices of this axis, latest first.
    std::mt19937_64 m_random{1};
};

}  // namespace

std::optional<std::int64_t> SlotTables::slotOf(const Index& index) const {
    std::int64_t slot = origin;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
        if (offsets[axis][index[axis]] == kUnknownOffset) return std::nullopt;
        slot += offsets[axis][index[axis]];
    }
    return slot;
}

std::optional<SlotTables> measureOffsets(SlotFinder& finder, const Shape& shape, const Seed& seed) {
    return OffsetSearch(finder, shape, seed).run();
}

}  // namespace layoutscope::search
