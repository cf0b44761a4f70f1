#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/analysis/audit/operand.h"
#include "core/analysis/audit/rearrangements.h"
#include "core/analysis/measure/tolerance.h"

namespace layoutscope::auditing {

/// Tries layouts on a few slots of the other tensor. It can rule a layout out, but never confirm one.
class Screen {
public:
    /// Both must outlive the screen.
    Screen(const Operand& reference, const Operand& other);

    void addSlots(const std::vector<std::int64_t>& slots);

    struct Score {
        double share = 0;        ///< Of the slots, that agree.
        double correlation = 0;  ///< 0 if the slots are too few, or too alike, to tell.
        Rescale fit;             ///< From the reference to the other.

        [[nodiscard]] bool correlates() const { return std::abs(correlation) >= 0.9; }
        /// The better of two layouts has the higher rank.
        [[nodiscard]] double rank() const;
    };
    /// @pre The layout has as many slots as the other tensor has elements.
    [[nodiscard]] Score score(const Layout& layout) const;

    struct Best {
        std::optional<Layout> layout;
        Score score;
    };
    /// The best of `hints` and then of the list's first `count`. Stops at the first that has the share `enough`.
    [[nodiscard]] Best best(const std::vector<Layout>& hints, const Rearrangements& list, std::size_t count,
                            double enough) const;

    /// Whether the other's slots all hold one value, so that agreeing says little.
    [[nodiscard]] bool isFlat() const;

private:
    /// Gives up early, with a score of nothing, if the first slots are unrelated and `hasty` is set.
    [[nodiscard]] Score scoreOf(const Layout& layout, bool hasty) const;

    const Operand& m_reference;
    const Operand& m_other;
    Tolerance m_tolerance;
    std::vector<std::pair<std::int64_t, Operand::Value>> m_samples;
};

}  // namespace layoutscope::auditing
