#pragma once

// Finds the distances at which values repeat. In rows of 640, the values that are 640 slots apart lie one above the
// other, so they are more alike than those 639 or 641 apart: the mean difference dips at that lag.

#include <cstdint>
#include <vector>

#include "core/analysis/measure/slot_values.h"

namespace layoutscope {

/// Values, or their sizes, as ranks from 0 to 255, so that outliers weigh no more than the rest.
class RankedSlots {
public:
    enum class By : std::uint8_t { Value, Size };

    RankedSlots(const SlotValues& slots, By by);

    /// @pre 0 <= slot < count().
    [[nodiscard]] std::uint8_t operator[](std::int64_t slot) const;
    [[nodiscard]] std::int64_t count() const { return m_slots.count(); }
    /// The mean difference of two unrelated slots.
    [[nodiscard]] double apart() const { return m_apart; }
    /// The standard error of a mean of `count` such differences, as a share of it.
    [[nodiscard]] double errorOfMean(std::int64_t count) const;

private:
    [[nodiscard]] double keyAt(std::int64_t slot) const;

    SlotValues m_slots;
    By m_by;
    std::vector<double> m_levels;
    double m_apart = 0;
    double m_deviation = 0;
};

/// The mean difference of values at each lag, over a sample of bounded size.
class Periods {
public:
    explicit Periods(const RankedSlots& ranks);

    /// The lags of the clearest few dips among pixels that are `pixelSlots` apart, likeliest first. Often none.
    [[nodiscard]] std::vector<std::int64_t> rows(std::int64_t pixelSlots) const;
    /// @pre 0 < lag <= longestLag().
    [[nodiscard]] double differenceAt(std::int64_t lag) const { return m_differences[lag]; }
    [[nodiscard]] std::int64_t longestLag() const { return std::ssize(m_differences) - 1; }

private:
    std::int64_t m_count;
    double m_error = 0;
    std::vector<double> m_differences;  ///< By lag.
};

/// For each of `cellSlots`, the length of rows of such cells whose columns differ in size, as those of trained weights
/// do, or 0. The effect is faint, so only lengths that divide the count are tried, on a larger sample.
[[nodiscard]] std::vector<std::int64_t> rowsBySize(const SlotValues& slots, const std::vector<std::int64_t>& cellSlots);

}  // namespace layoutscope
