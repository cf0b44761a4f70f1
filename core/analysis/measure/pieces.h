#pragma once

#include <vector>

#include "core/values/values.h"

namespace layoutscope {

/// Cuts two tensors of one shape into pieces that stay in the cache, and are quick to read however each is stored.
/// A row-major stretch of a blocked or transposed tensor would use one element of each cache line that it touches.
/// A piece is then a tile instead, which also spans the axes along which either tensor's elements are neighbours.
class Pieces {
public:
    /// Neighbours in row-major order.
    struct Line {
        std::int64_t offset = 0;  ///< Among the slots of its piece.
        std::int64_t position = 0;
        std::int64_t count = 0;
    };
    struct Piece {
        SlotRange slots;          ///< Of the values that ordered() gives. It may be empty, and may hold padding.
        std::vector<Line> lines;  ///< By rising position.
    };

    /// Row-major pieces start at a multiple of `unit`, and there are no tiles unless that is 1.
    Pieces(const Values& a, const Values& b, std::int64_t unit);

    [[nodiscard]] std::int64_t count() const;
    [[nodiscard]] Piece at(std::int64_t number) const;
    /// @pre `values` are one of the two, or a tensor of their shape.
    [[nodiscard]] Values ordered(const Values& values) const;

private:
    Shape m_shape;
    std::int64_t m_unit;
    Shape m_tile;              ///< Its extents. Empty if there are no tiles.
    std::size_t m_across = 0;  ///< A line of a tile has some indices of this axis, and all of those after it.
    Shape m_grid;              ///< How many tiles there are along each axis.
};

}  // namespace layoutscope
