#pragma once

#include <cstdint>
#include <memory>

#include "core/layout/layout.h"
#include "core/tensor/cast.h"

namespace layoutscope {

struct Changes;

/// One way to take bytes for numbers.
struct ByteReading {
    DType dtype = DType::UInt8;
    bool bigEndian = false;
    std::int64_t byteOffset = 0;

    friend bool operator==(const ByteReading&, const ByteReading&) = default;
};

/// What lies between two tensors: the other's bytes from `byteOffset` on are the reference, after any `changes`,
/// in `layout`, rescaled and cast to `dtype`. The bytes are those of its stored elements, taken row-major and
/// little-endian.
struct Transform {
    Layout layout;  ///< For the reference's shape. Its text is a catalog name where there is one, and may be `plain`.
    DType dtype = DType::Float32;
    bool bigEndian = false;
    std::int64_t byteOffset = 0;
    Rescale rescale;
    /// A function, moved runs, a resize or the like; usually null. `layout` is for the shape that they leave. For the
    /// core's own use.
    std::shared_ptr<const Changes> changes;

    [[nodiscard]] ByteReading reading() const { return {dtype, bigEndian, byteOffset}; }
};

}  // namespace layoutscope
