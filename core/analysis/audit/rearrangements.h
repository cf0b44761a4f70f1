#pragma once

// The changes of order that converters make to weights.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/layout/layout.h"

namespace layoutscope::auditing {

struct DescribedOrder {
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
    [[nodiscard]] DescribedOrder describe(const Layout& layout) const;

private:
    void addPadding();
    void addAxisOrders();
    void addRotaryRows();
    void addRegroupings();

    Shape m_from;
    Shape m_to;
    std::vector<DescribedOrder> m_list;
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

}  // namespace layoutscope::auditing
