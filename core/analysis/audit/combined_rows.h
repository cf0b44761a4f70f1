#pragma once

// An operand for what no formula can say: rows that are picked, reordered or mixed.

#include "core/analysis/audit/piece.h"

namespace layoutscope::auditing {

struct RowTerm {
    std::int64_t row = 0;
    float weight = 1;
    std::size_t source = 0;
};

/// The terms whose sum each row of a result is.
using RowSums = std::vector<std::vector<RowTerm>>;

/// A nameless tensor, worked out as it is read. Its rows share the shape's elements evenly, and those of the sources
/// are as long. @pre There are sums, and the sources have the rows that they name.
[[nodiscard]] TensorEntry combinedRows(std::vector<TensorEntry> sources, RowSums sums, const Shape& shape);

}  // namespace layoutscope::auditing
