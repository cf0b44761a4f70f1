#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"
#include "core/tensor/storage.h"

namespace layoutscope {

struct ElementCoding;

/// An array as a file or a buffer holds it. Its elements in row-major order are the slots that a layout then arranges.
struct StoredArray {
    std::shared_ptr<const Storage> storage;
    std::int64_t offsetBytes = 0;  ///< Of element (0, 0, ...). Any alignment will do.
    DType dtype = DType::UInt8;
    Shape shape;
    std::vector<std::int64_t> strideElems;  ///< Empty for row-major. Zero, negative and overlapping strides are fine.
    bool bigEndian = false;
    bool bytePerNibble = false;  ///< A 4-bit element takes a whole byte, as in ml_dtypes.

    /// Element (0, 0, ...).
    [[nodiscard]] const std::byte* data() const { return storage->bytes().data() + offsetBytes; }
    /// For the core's own use: ElementCoding is in tensor/element.h, which is not installed.
    [[nodiscard]] ElementCoding coding() const;
    /// The bytes from the first to the last element that the array uses. Throws if they pass an end of the storage.
    [[nodiscard]] std::span<const std::byte> footprint() const;
    /// Throws likewise, but does not ask for the bytes.
    void checkFootprint() const;
    /// Where a row-major position lies, in elements from data(). @pre 0 <= position < elementCount(shape).
    [[nodiscard]] std::int64_t offsetOf(std::int64_t position) const;
    [[nodiscard]] std::uint64_t bitsAt(std::int64_t position) const;
};

}  // namespace layoutscope
