#pragma once

#include <vector>

#include "core/analysis/search/value_model.h"

namespace layoutscope::search {

/// The values that one element of the reference may have become.
struct ValueRange {
    float least = 0;
    float most = 0;
    float bits = 0;       ///< The evidence in a match: -log2 of its chance at a random slot.
    bool common = false;  ///< The reference's dominant value, or NaN. Padding could match it too.

    [[nodiscard]] bool matches(float value) const { return value >= least && value <= most; }
};

/// The suspect under one reading, made quick to search. Searches are paid for from a budget.
class SlotFinder {
public:
    SlotFinder(const SearchInput& input, const ByteReading& reading);

    /// Starts a new budget. A range is then the rescaled value, give or take rounding and `looseness` noise units.
    void startAttempt(const Rescale& rescale, double looseness, std::int64_t budget);

    [[nodiscard]] const ByteReading& reading() const { return m_reading; }
    [[nodiscard]] const Rescale& rescale() const { return m_model.rescale; }
    [[nodiscard]] std::int64_t size() const { return m_slots.count(); }
    [[nodiscard]] bool holds(std::int64_t slot) const { return slot >= 0 && slot < size(); }
    [[nodiscard]] float operator[](std::int64_t slot) const {
        return m_values != nullptr ? m_values[slot] : static_cast<float>(m_slots[slot]);
    }
    [[nodiscard]] ValueRange rangeFor(std::int64_t position);
    /// Appends the slots in [begin, end) that match. Slots outside the suspect are skipped.
    void find(const ValueRange& range, std::int64_t begin, std::int64_t end, std::vector<std::int64_t>& slots);
    [[nodiscard]] bool isUniform(std::int64_t begin, std::int64_t end) const;

    /// One unit is about the work of looking at one slot.
    void spend(std::int64_t work) { m_budget -= work; }
    /// Negative once it is spent. Throws Cancelled when asked to stop.
    [[nodiscard]] std::int64_t budget() const;

private:
    /// The values of a stretch of slots, which is short unless there are m_values. They last until the next call.
    [[nodiscard]] std::span<const float> stretchFrom(std::int64_t begin, std::int64_t end) const;

    const SearchInput& m_input;
    ByteReading m_reading;
    SlotValues m_slots;
    Values m_floats;
    const float* m_values;  ///< Null if there are too many to hold as floats.
    mutable std::vector<float> m_stretch;
    std::vector<double> m_sorted;
    ValueModel m_model;
    std::int64_t m_budget = 0;
};

}  // namespace layoutscope::search
