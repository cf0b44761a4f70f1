#pragma once

#include "core/values/values.h"

namespace layoutscope {

/// The values where they lie, if that is as an array of T in row-major order; else null. Whoever reads them there must
/// then ask the storage whether it is intact.
template <typename T>
[[nodiscard]] const T* valuesInPlace(const Values& values) {
    if (!values.tensor() || values.tensor()->layout().text() != "plain" || values.order().text() != "plain")
        return nullptr;
    const StoredArray& array = values.tensor()->stored();
    const bool isOfT = (std::is_same_v<T, float> && array.dtype == DType::Float32) ||
                       (std::is_same_v<T, double> && array.dtype == DType::Float64);
    const bool isDense = array.strideElems.empty() || array.strideElems == denseStrides(array.shape);
    if (!isOfT || !isDense || array.bigEndian || array.storage->computed() != nullptr) return nullptr;
    const bool aligned = reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) == 0;
    return aligned ? reinterpret_cast<const T*>(array.data()) : nullptr;
}

}  // namespace layoutscope
