#pragma once

// The pass over every element, on which each verdict of an audit rests.

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/audit/operand.h"
#include "core/analysis/element_stream.h"
#include "core/analysis/measure/tolerance.h"

namespace layoutscope::auditing {

/// A tensor drawn as a matrix, in at most kSide cells each way. Its first axis gives the rows.
struct Cells {
    static constexpr int kSide = 64;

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

/// What may lie between the two tensors, apart from their order.
struct Passage {
    /// A narrower dtype that the values were rounded to and widened from again.
    std::optional<DType> through;
    /// The other's values are levels, and each row has a scale that is fitted to them.
    bool fitsScales = false;
};

/// A cast's rounding, whether to nearest or toward zero. Nothing, if one dtype holds all values of the other.
[[nodiscard]] Tolerance castTolerance(const Operand& reference, const Operand& other);

struct Check {
    std::int64_t slots = 0;
    std::int64_t mismatched = 0;
    std::int64_t zeroed = 0;     ///< Mismatches that are zero in the other tensor.
    std::int64_t notFinite = 0;  ///< Mismatches that are NaN or infinite there.
    /// These three leave out what is not finite on either side.
    double maxAbsError = 0;
    double squaredError = 0;
    double squaredReference = 0;
    std::vector<std::int64_t> examples;  ///< A few slots that mismatch.
    std::string where;                   ///< Where the mismatches cluster; empty if they are too many to follow.
    std::bitset<std::size_t{Cells::kSide} * Cells::kSide> wrongCells;  ///< Of the other's Cells.

    /// The RMS of the error over that of the reference.
    [[nodiscard]] double relativeError() const;
};

/// Compares `other` with the reference in `layout`, whose padding must be zero. @pre It has other.count() slots.
[[nodiscard]] Check checkAll(const Operand& reference, const Layout& layout, const Operand& other,
                             const Passage& passage, const PassControl& control);

}  // namespace layoutscope::auditing
