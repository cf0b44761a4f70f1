#pragma once

// The stored bytes of a quantised weight's codes, cut into cells that can be drawn and pointed at.
//
// A cell is the widest of a byte, a nibble, two bits and one bit that the start of a code fills. So AWQ's int32
// `qweight` [256, 8] gives the nibbles [256, 8, 8], and Q4_K's weight [64, 512] gives [64, 2, 288]: two blocks to a
// row, of 144 bytes each.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/io/quantisation.h"
#include "core/io/quantized_blocks.h"

namespace layoutscope {

/// Cheap to copy, and safe to share between threads. Positions are row-major in the weight.
struct Packing {
    StoredArray words;  ///< In the order that the file has them. Each is cut from its lowest bit up.
    int cellBits = 8;
    DType cellDType = DType::UInt8;  ///< int8 for codes in two's complement, whatever their width.
    Shape shape;                     ///< Of the cells.
    std::vector<std::string> axisNames;
    std::size_t columnAxes = 1;  ///< So many of the last axes make up a row.
    /// What the cells with no part of a code hold; empty if there are none.
    std::string otherCells;
    /// The cell with the lowest bits of a position's code.
    std::function<std::int64_t(std::int64_t position)> cellOf;
    /// The position whose code starts in a cell, or else the first that has bits there.
    std::function<std::optional<std::int64_t>(std::int64_t cell)> positionIn;

    /// Worked out as they are read.
    [[nodiscard]] StoredArray cells() const;
    /// Counted from the first word.
    [[nodiscard]] std::int64_t firstBitOf(std::int64_t cell) const;
};

/// @pre A FieldReader accepts these.
[[nodiscard]] Packing packingOf(const Fields& codes, const Shape& shape);
/// @pre The tensor has elements.
[[nodiscard]] Packing packingOf(const QuantizedBlocks& blocks, const Shape& shape);

}  // namespace layoutscope
