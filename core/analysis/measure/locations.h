#pragma once

#include <bitset>
#include <vector>

#include "core/tensor/shape.h"
#include "core/tensor/spill_vector.h"

namespace layoutscope {

/// A tensor drawn as a matrix, in at most kSide cells each way. Its first axis gives the rows.
struct Cells {
    static constexpr int kSide = 64;
    using Marks = std::bitset<std::size_t{kSide} * kSide>;

    /// Axes of size 1 do not count, and a vector is one row.
    explicit Cells(const Shape& shape);
    Cells() = default;

    [[nodiscard]] int cellAt(std::int64_t position) const;
    /// Of an element in the cell.
    [[nodiscard]] std::int64_t positionOf(int cell) const;

    std::int64_t rows = 1;
    std::int64_t columns = 1;
    int height = 1;
    int width = 1;
};

/// Some of the positions from `first` on.
struct Marks {
    static constexpr std::int64_t kMost = 64;
    std::int64_t first = 0;
    std::uint64_t bits = 0;
};

/// Where some elements of a tensor lie.
struct Locations {
    /// @pre Each has a bit set. The positions are row-major and rising, and none was added before.
    void add(const std::vector<Marks>& marks);

    Shape shape;
    std::int64_t count = 0;
    std::int64_t first = 0;
    std::int64_t last = 0;
    std::vector<SpillVector<bool>> indices;  ///< For each axis, those that some element has. Empty if there are none.
    Cells::Marks cells;                      ///< Those of Cells(shape) that hold one.
};

}  // namespace layoutscope
