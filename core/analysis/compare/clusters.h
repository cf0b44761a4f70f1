#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope {

/// Notes where in a tensor some elements lie, and puts what they have in common into words.
class Clusters {
public:
    /// `axisNames` has a name for each axis.
    Clusters(Shape shape, std::vector<std::string> axisNames);

    /// @pre `positions` are row-major, rising and later than those added before.
    void add(const std::vector<std::int64_t>& positions);

    /// "all in channels 16 to 19 (the last partial block of 16)", "only at [0, 3]" or "spread over the whole tensor".
    /// Empty if nothing was added.
    [[nodiscard]] std::string text() const;

private:
    [[nodiscard]] std::string axisText(std::size_t axis) const;

    Shape m_shape;
    std::vector<std::string> m_names;
    std::vector<std::vector<bool>> m_hit;  ///< For each axis, the indices that some element has.
    std::int64_t m_count = 0;
    std::int64_t m_first = 0;
    std::int64_t m_last = -2;
    Index m_lastIndex;
};

}  // namespace layoutscope
