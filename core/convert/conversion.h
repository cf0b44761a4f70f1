#pragma once

#include <cstdint>

#include "core/layout/tensor.h"
#include "core/tensor/cast.h"

namespace layoutscope {

struct ScalarCast;

/// Slots [begin, end) of a device buffer.
struct SlotRange {
    std::int64_t begin = 0;
    std::int64_t end = 0;

    [[nodiscard]] std::int64_t size() const { return end - begin; }
};

/// From any tensor to any layout and dtype. The result is little-endian, with 4-bit types two to a byte.
struct Conversion {
    Tensor source;
    Layout layout;  ///< Of the result, for the source's logical shape.
    DType dtype;    ///< Of the result.
    CastOptions cast;
    std::uint64_t fillBits = 0;  ///< What padding holds; see parseFill().

    /// For the core's own use: ScalarCast is in tensor/scalar.h, which is not installed.
    [[nodiscard]] ScalarCast scalarCast() const;
    [[nodiscard]] SlotRange allSlots() const { return {0, layout.slotCount()}; }
    [[nodiscard]] std::int64_t resultBytes() const { return bytesFor(dtype, layout.slotCount()); }
};

}  // namespace layoutscope
