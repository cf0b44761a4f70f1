// An index of an axis is a slab of the reference. With offsets known on the other axes, some elements of the slab serve
// as neighbours, and the index's offset is the shift at which they all match. Steps that were seen before are tried
// first, so a regular layout needs only a few searches.

#include "core/analysis/search/recover/offsets.h"

#include <random>
#include <utility>

#include "core/analysis/search/recover/seed.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kNeighbours = 64;
constexpr std::size_t kMostSteps = 96;
constexpr int kMostSearches = 200;
constexpr std::int64_t kSearchBlock = 1 << 15;
constexpr double kCertainBits = 48;

struct Score {
    double bits = 0;
    int matches = 0;
    int misses = 0;
    double error = 0;
    bool telling = false;  ///< Something matched that does not look like padding.

    [[nodiscard]] bool isClean() const { return misses == 0 && telling; }
    [[nodiscard]] bool isAcceptable() const { return isClean() || (telling && 3 * misses <= matches && bits >= 16); }
    [[nodiscard]] bool beats(const Score& other) const {
        return std::abs(bits - other.bits) > 1e-3 ? bits > other.bits : error < other.error;
    }
};

/// The neighbours of one index.
class Slab {
public:
    Slab(SlotFinder& finder, const std::vector<Neighbour>& neighbours, std::int64_t position, std::int64_t slot)
        : m_finder(finder), m_neighbours(neighbours), m_position(position), m_slot(slot) {}

    /// Stops as soon as the offset is hopeless, or has earned `enoughBits`.
    Score scoreAt(std::int64_t offset, double enoughBits) {
        Score score;
        for (std::size_t w = 0; w < m_neighbours.size() && score.bits < enoughBits; ++w) {
            const std::int64_t slot = m_slot + offset + m_neighbours[w].slotStep;
            if (slot < 0) return {};
            if (slot >= m_finder.size()) continue;
            const ValueRange& range = needleOf(w);
            m_finder.spend(4);
            if (range.matches(m_finder[slot])) {
                score.bits += range.bits;
                score.matches += range.common ? 0 : 1;
                score.telling = score.telling || !range.common;
                const double error = std::abs(m_finder[slot] - (range.least / 2 + range.most / 2));
                score.error += std::isfinite(error) ? error : 0;
            } else if (++score.misses > 2 + score.matches / 2) {
                return {};
            } else {
                score.bits -= 4;
            }
        }
        return score;
    }

    [[nodiscard]] bool isTelling() {
        for (std::size_t w = 0; w < m_neighbours.size(); ++w) {
            if (!needleOf(w).common) return true;
        }
        return false;
    }

    /// The best offset that is not among `taken`, looking outward from `near`.
    std::optional<std::int64_t> search(std::int64_t near, const AxisOffsets& taken) {
        std::vector<std::size_t> keys(m_neighbours.size());
        for (std::size_t w = 0; w < keys.size(); ++w) keys[w] = w;
        std::ignore = needleOf(keys.back());
        std::ranges::stable_sort(keys, std::greater{}, [&](std::size_t w) { return m_ranges[w].bits; });
        // The rarest neighbour may be one that is lost or noisy.
        keys.resize(std::min<std::size_t>(keys.size(), m_finder.size() > 1 << 22 ? 2 : 3));
        for (const std::size_t key : keys) {
            if (const auto offset = searchBy(key, near, taken)) return offset;
        }
        return std::nullopt;
    }

private:
    const ValueRange& needleOf(std::size_t w) {
        while (m_ranges.size() <= w)
            m_ranges.push_back(m_finder.rangeFor(m_position + m_neighbours[m_ranges.size()].positionStep));
        return m_ranges[w];
    }

    std::optional<std::int64_t> searchBy(std::size_t key, std::int64_t near, const AxisOffsets& taken) {
        const std::int64_t from = m_slot + m_neighbours[key].slotStep;
        const std::int64_t centre = std::clamp<std::int64_t>(from + near, 0, m_finder.size());
        std::optional<std::int64_t> best;
        Score bestScore;
        int rivals = 0;
        std::vector<std::int64_t> slots;
        for (std::int64_t reach = 0; reach < std::max(centre, m_finder.size() - centre); reach += kSearchBlock) {
            if (m_finder.budget() < 0 || (bestScore.isClean() && bestScore.bits >= 1.5 * kCertainBits)) break;
            slots.clear();
            m_finder.find(m_ranges[key], centre + reach, centre + reach + kSearchBlock, slots);
            m_finder.find(m_ranges[key], centre - reach - kSearchBlock, centre - reach, slots);
            for (const std::int64_t slot : slots) {
                const Score score = scoreAt(slot - from, 4 * kCertainBits);
                if (!score.isAcceptable()) continue;
                ++rivals;
                if ((best && !score.beats(bestScore)) || std::ranges::find(taken, slot - from) != taken.end()) continue;
                best = slot - from;
                bestScore = score;
            }
        }
        const double needed = std::log2(static_cast<double>(m_finder.size())) + 2;
        const bool exact = bestScore.isClean() && bestScore.error == 0 && rivals == 1;
        return bestScore.bits >= needed || exact || (rivals == 1 && bestScore.bits >= needed - 4) ? best : std::nullopt;
    }

    SlotFinder& m_finder;
    const std::vector<Neighbour>& m_neighbours;
    std::int64_t m_position;
    std::int64_t m_slot;
    std::vector<ValueRange> m_ranges;
};

class Surveyor {
public:
    Surveyor(SlotFinder& finder, const Shape& shape, const Seed& seed)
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
            std::vector<std::size_t> axes;
            for (std::size_t axis = 0; axis < m_shape.size(); ++axis) {
                if (m_shape[axis] > 1) axes.push_back(axis);
            }
            std::ranges::stable_sort(axes, {}, [&](std::size_t axis) { return m_known[axis].size(); });
            for (const std::size_t axis : axes) {
                if (!measure(axis)) return std::nullopt;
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
        for (std::int64_t w = 0; w < std::ssize(neighbours); ++w) {
            const Index choice =
                unflatten(counts, w * total / std::ssize(neighbours) + static_cast<std::int64_t>(m_random() % stretch));
            for (std::size_t other = 0; other < m_shape.size(); ++other) {
                if (other == axis) continue;
                const std::int64_t index = m_known[other][choice[other]];
                neighbours[w].positionStep += index * m_strides[other];
                neighbours[w].slotStep += m_tables.offsets[other][index];
            }
        }
        std::ranges::shuffle(neighbours, m_random);
        return neighbours;
    }

    /// The best of the offsets that the last pass, or a step seen before, suggests.
    std::optional<std::int64_t> predict(Slab& slab, std::int64_t earlier, std::int64_t last, std::int64_t distance) {
        std::optional<std::int64_t> best;
        Score bestScore;
        const auto settles = [&](std::int64_t offset) {
            const Score score = slab.scoreAt(offset, kCertainBits);
            if (score.isAcceptable() && (!best || score.beats(bestScore))) {
                best = offset;
                bestScore = score;
            }
            return score.isClean() && score.bits >= kCertainBits / 3;
        };
        if (earlier != kUnknownOffset && settles(earlier)) return best;
        for (const std::int64_t step : m_steps) {
            if (settles(last + distance * step)) break;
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
                Slab slab(m_finder, neighbours, i * m_strides[axis], m_seed.slot);
                std::optional<std::int64_t> offset = predict(slab, earlier[i], offsets[last], i - last);
                // After a few misses in a row, the rest is probably lost, so searches grow rare.
                const auto gap = static_cast<std::uint64_t>(std::abs(i - last));
                if (!offset && (gap <= 4 || std::has_single_bit(gap - 1)) && slab.isTelling()) {
                    ++searches;
                    offset = slab.search(offsets[last], offsets);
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
    return Surveyor(finder, shape, seed).run();
}

}  // namespace layoutscope::search
