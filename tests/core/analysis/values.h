#pragma once

#include <vector>

#include "core/layout/tensor.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"

namespace layoutscope {

/// `slots` in a dense buffer of `dtype`, arranged by `layout`.
inline Tensor tensorOfValues(const std::vector<double>& slots, DType dtype, const Shape& shape,
                             std::string_view layout = "plain") {
    const auto buffer = std::make_shared<Buffer>(bytesFor(dtype, std::ssize(slots)));
    for (std::int64_t slot = 0; slot < std::ssize(slots); ++slot) {
        storeElement(buffer->writable().data(), slot, bitsOf(dtype),
                     encode(fromDouble(slots[slot]), formatOf(dtype), {}));
    }
    const Layout arranged = Layout::make(layout, shape, dtype);
    return {StoredArray{.storage = buffer, .dtype = dtype, .shape = arranged.deviceShape()}, arranged};
}

/// 0, 1, 2, ...
inline std::vector<double> counting(std::int64_t count) {
    std::vector<double> values(count);
    for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<double>(i);
    return values;
}

}  // namespace layoutscope
