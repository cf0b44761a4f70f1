#pragma once

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/convert/conversion.h"

namespace layoutscope {

/// A tensor cut into equal boxes, which are numbered in row-major order. The last along each axis may be partial.
class BlockGrid {
public:
    /// @pre The ranks agree, and no extent is zero.
    BlockGrid(Shape shape, Shape block) : m_shape(std::move(shape)), m_block(std::move(block)) {
        // Last axes that a block spans whole only lengthen the runs along the axis before them.
        for (; !m_shape.empty() && m_block.back() >= m_shape.back(); m_shape.pop_back(), m_block.pop_back())
            m_innerElems *= m_shape.back();
        if (m_shape.empty()) m_shape = m_block = {1};
    }

    [[nodiscard]] std::int64_t count() const {
        std::int64_t blocks = 1;
        for (std::size_t axis = 0; axis < m_shape.size(); ++axis) blocks *= ceilDiv(m_shape[axis], m_block[axis]);
        return blocks;
    }

    /// Calls `visit(begin, end, blockNumber)` for each run of positions in one block. They count from `range.begin`.
    template <typename Visit>
    void forEachRun(SlotRange range, const Visit& visit) const {
        const std::int64_t lineElems = m_shape.back() * m_innerElems;
        const std::int64_t runElems = m_block.back() * m_innerElems;
        for (std::int64_t at = range.begin; at < range.end;) {
            const std::int64_t line = at / lineElems;
            const std::int64_t lineEnd = std::min(range.end, (line + 1) * lineElems);
            std::int64_t number = firstBlockOf(line) + at % lineElems / runElems;
            for (std::int64_t end = at - at % lineElems % runElems + runElems; at < lineEnd; end += runElems) {
                visit(at - range.begin, std::min(end, lineEnd) - range.begin, number++);
                at = std::min(end, lineEnd);
            }
        }
    }

private:
    [[nodiscard]] std::int64_t firstBlockOf(std::int64_t line) const {
        std::int64_t number = 0;
        std::int64_t stride = 1;
        for (std::size_t axis = m_shape.size() - 1; axis-- > 0; line /= m_shape[axis]) {
            stride *= ceilDiv(m_shape[axis + 1], m_block[axis + 1]);
            number += line % m_shape[axis] / m_block[axis] * stride;
        }
        return number;
    }

    Shape m_shape;
    Shape m_block;
    std::int64_t m_innerElems = 1;
};

}  // namespace layoutscope
