#pragma once

#include <array>
#include <bit>

#include "core/values/values.h"

namespace layoutscope {

/// The dtype whose elements are T.
template <typename T>
inline constexpr DType kDTypeOf = [] {
    using enum DType;
    constexpr std::size_t kWidth = std::countr_zero(sizeof(T));
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Float32 : Float64;
    return (std::is_signed_v<T> ? std::array{Int8, Int16, Int32, Int64}
                                : std::array{UInt8, UInt16, UInt32, UInt64})[kWidth];
}();

/// The values where they lie, if that is as an array of T in row-major order; else null. Whoever reads them there must
/// then ask the storage whether it is intact.
template <typename T>
[[nodiscard]] const T* valuesInPlace(const Values& values) {
    if (std::is_same_v<T, long double> || !values.tensor() || values.tensor()->layout().text() != "plain" ||
        values.order().text() != "plain")
        return nullptr;
    const StoredArray& array = values.tensor()->stored();
    const bool isDense = array.strideElems.empty() || array.strideElems == denseStrides(array.shape);
    if (array.dtype != kDTypeOf<T> || !isDense || array.bigEndian || array.storage->computed() != nullptr)
        return nullptr;
    const bool aligned = reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) == 0;
    return aligned ? reinterpret_cast<const T*>(array.data()) : nullptr;
}

}  // namespace layoutscope
