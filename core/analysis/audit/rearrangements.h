#pragma once

// The changes of order that converters make to weights, and a quick look at which of them could be the one.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/audit/operand.h"
#include "core/analysis/compare/tolerance.h"

namespace layoutscope::auditing {

/// Empty if the layout does not take the shape.
[[nodiscard]] std::optional<Layout> layoutIfFits(const std::string& text, const Shape& shape, DType dtype);

struct Rearrangement {
    std::string text;
    std::string words;       ///< "transposed", "permuted for 8 heads".
    std::int64_t heads = 0;  ///< Set for rotary rows.
    mutable std::optional<Layout> layout;
};

/// Those that fit one pair of shapes, the likeliest first. For one thread.
class Rearrangements {
public:
    Rearrangements(Shape from, Shape to);

    [[nodiscard]] std::size_t size() const { return m_list.size(); }
    /// So many at the front only reorder whole axes or rotary rows.
    [[nodiscard]] std::size_t commonCount() const { return m_commonCount; }
    [[nodiscard]] const Layout& layoutAt(std::size_t i) const;
    /// Words for any layout of the first shape.
    [[nodiscard]] Rearrangement describe(const Layout& layout) const;

private:
    void addPadding();
    void addAxisOrders();
    void addRotaryRows();
    void addRegroupings();

    Shape m_from;
    Shape m_to;
    std::vector<Rearrangement> m_list;
    std::size_t m_commonCount = 0;
};

/// Layers repeat their shapes, so each list is made once.
class RearrangementCache {
public:
    [[nodiscard]] const Rearrangements& between(const Shape& from, const Shape& to) {
        return m_lists.try_emplace({from, to}, from, to).first->second;
    }

private:
    std::map<std::pair<Shape, Shape>, Rearrangements> m_lists;
};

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
