#pragma once

// Elements of less than a byte, packed in ways that a StoredArray cannot describe.

#include "core/io/reader.h"

namespace layoutscope {

struct NarrowPacking {
    int bits = 2;
    /// What an element is given as. It is wider than `bits` if there is no dtype so narrow.
    DType dtype = DType::UInt8;
    bool highBitsFirst = false;  ///< Only where `bits` divides a byte.
    std::string_view encoding;

    /// The shape of the uint8 entry that holds such a tensor.
    [[nodiscard]] Shape packedShape(const Shape& shape) const { return {(elementCount(shape) * bits + 7) / 8}; }
};

inline constexpr NarrowPacking kInt2Packing{.dtype = DType::Int8, .encoding = "int2"};
inline constexpr NarrowPacking kUInt2Packing{.dtype = DType::UInt8, .encoding = "uint2"};
inline constexpr NarrowPacking kUInt3Packing{.bits = 3, .dtype = DType::UInt8, .encoding = "uint3"};

/// The packing of an entry whose elements have fewer bits than their dtype; null for any other entry.
[[nodiscard]] const NarrowPacking* widenedFrom(const TensorEntry& entry);

/// The tensor that is packed into `bytes`, an entry with the shape packing.packedShape(shape), or an unsupported one.
/// Its elements are unpacked as they are read.
[[nodiscard]] TensorEntry narrowEntry(const TensorEntry& bytes, const Shape& shape, const NarrowPacking& packing);

}  // namespace layoutscope
