// A swizzle is a linear map over the bits of a position, so the slots of the positions 1, 2, 4, ... give all the
// others.

#include <fmt/core.h>

#include <bit>
#include <random>

#include "core/analysis/search/known_layouts.h"
#include "core/analysis/search/recover/steps.h"
#include "core/base/text.h"
#include "core/layout/axis_names.h"
#include "core/layout/pasted/linear_bases.h"

namespace layoutscope::search {
namespace {

constexpr int kFewestBits = 4;
constexpr int kMostBits = 20;
/// A bit of the position goes to at most so many bits of the slot.
constexpr int kMostXoredBits = 4;
constexpr int kChecksPerBit = 48;
/// So many of those may find a zero, where nothing was written.
constexpr int kMostLostChecks = 32;
constexpr std::int64_t kMostTries = 200'000;

class SwizzleSolver {
public:
    SwizzleSolver(SlotFinder& finder, std::int64_t count, int bits) : m_finder(finder), m_count(count), m_bits(bits) {
        std::vector<std::int64_t> masks{0};
        for (std::size_t i = 0; i < masks.size(); ++i) {
            if (std::popcount(static_cast<std::uint64_t>(masks[i])) == kMostXoredBits) break;
            for (auto bit = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(masks[i]))); bit < bits; ++bit)
                masks.push_back(masks[i] | std::int64_t{1} << bit);
        }
        m_masks.assign(masks.begin() + 1, masks.end());
    }

    /// Tries the slots with the fewest bits first.
    bool solve() {
        const auto bit = static_cast<int>(slots.size());
        if (bit == m_bits) return true;
        std::vector<std::pair<std::int64_t, ValueRange>> checks;
        for (int i = 0; i < kChecksPerBit; ++i) {
            const auto lower = static_cast<std::int64_t>(m_random() % (std::uint64_t{1} << bit));
            const auto tile = static_cast<std::int64_t>(m_random() % (m_count >> m_bits)) << m_bits;
            checks.emplace_back(tile + slotOf(lower), m_finder.rangeFor(tile + lower + (std::int64_t{1} << bit)));
        }
        m_triesLeft -= kChecksPerBit;
        for (const std::int64_t mask : m_masks) {
            if (--m_triesLeft < 0) return false;
            int lost = 0;
            const auto holds = [&](const auto& check) {
                const float found = m_finder[m_finder.size() - m_count + (check.first ^ mask)];
                return check.second.matches(found) || (found == 0 && ++lost <= kMostLostChecks);
            };
            if (!std::ranges::all_of(checks, holds) || !isIndependent(mask)) continue;
            slots.push_back(mask);
            if (solve()) return true;
            slots.pop_back();
        }
        return false;
    }

    /// The position in each slot that is a power of two.
    [[nodiscard]] std::vector<std::int64_t> positions() const {
        std::vector<std::int64_t> found(m_bits);
        for (std::int64_t position = 1; position < std::int64_t{1} << m_bits; ++position) {
            const auto slot = static_cast<std::uint64_t>(slotOf(position));
            if (std::has_single_bit(slot)) found[std::countr_zero(slot)] = position;
        }
        return found;
    }

    std::vector<std::int64_t> slots;

private:
    [[nodiscard]] std::int64_t slotOf(std::int64_t position) const {
        std::int64_t slot = 0;
        for (std::size_t bit = 0; bit < slots.size(); ++bit) slot ^= (position >> bit & 1) * slots[bit];
        return slot;
    }

    [[nodiscard]] bool isIndependent(std::int64_t mask) const {
        std::vector<std::int64_t> reduced;
        for (std::int64_t slot : slots) {
            for (const std::int64_t earlier : reduced) slot = std::min(slot, slot ^ earlier);
            reduced.push_back(slot);
            mask = std::min(mask, mask ^ slot);
        }
        return mask != 0;
    }

    SlotFinder& m_finder;
    std::int64_t m_count;
    int m_bits;
    std::vector<std::int64_t> m_masks;
    std::mt19937_64 m_random{1};
    std::int64_t m_triesLeft = kMostTries;
};

}  // namespace

std::optional<Factored> solveSwizzle(SlotFinder& finder, const Shape& shape) {
    const std::int64_t count = elementCount(shape);
    const int bits = std::min(std::countr_zero(static_cast<std::uint64_t>(count)), kMostBits);
    if (bits < kFewestBits || finder.size() < count || finder.size() >= 2 * count) return std::nullopt;
    SwizzleSolver solver(finder, count, bits);
    const auto isXor = [](std::int64_t slot) { return !std::has_single_bit(static_cast<std::uint64_t>(slot)); };
    if (!solver.solve() || std::ranges::none_of(solver.slots, isXor)) return std::nullopt;

    // The tile is as small as the map allows, and has the reference's rows if those are a power of two long.
    std::vector<std::int64_t> positions = solver.positions();
    const auto leavesTopBit = [&] {
        const std::int64_t top = std::int64_t{1} << (positions.size() - 1);
        return positions.back() == top &&
               std::ranges::count_if(positions, [&](std::int64_t each) { return each >= top; }) == 1;
    };
    while (leavesTopBit()) positions.pop_back();
    const std::int64_t tileElems = std::int64_t{1} << positions.size();
    const std::int64_t columns = shape.size() > 1 && tileElems % shape.back() == 0 ? shape.back() : tileElems;
    const Shape tile{tileElems / columns, columns};
    std::vector<Index> bases;
    bases.reserve(positions.size());
    for (const std::int64_t position : positions) bases.push_back(unflatten(tile, position));
    const std::string names = join(axisNamesOf(shape), " ");
    const std::string tiling = fmt::format("{0} -> ({0}) | (t h w) -> t h w, h={1}, w={2} | ", names, tile[0], tile[1]);
    return Factored{(tile == shape ? "" : tiling) + linearChain(bases, tile), finder.size() - count,
                    static_cast<double>(bits * bits)};
}

}  // namespace layoutscope::search
