#pragma once

#include <string_view>
#include <vector>

#include "core/analysis/explain/explain.h"

namespace layoutscope {

/// `values` in row-major order, converted to a layout and a dtype.
inline Tensor tensorOf(const std::vector<double>& values, const Shape& shape, DType dtype = DType::Float32,
                       std::string_view layout = "plain", std::uint64_t fillBits = 0) {
    const StoredArray source{
        .storage = Buffer::copyOf(std::as_bytes(std::span(values))), .dtype = DType::Float64, .shape = shape};
    const Conversion conversion{
        .source = Tensor(source), .layout = Layout::make(layout, shape, dtype), .dtype = dtype, .fillBits = fillBits};
    return Converter("cpu").convert(conversion).tensor;
}

inline Suspect bareBytes(std::span<const std::byte> bytes) {
    return {Tensor({.storage = Buffer::copyOf(bytes), .shape = {std::ssize(bytes)}}), false};
}

inline Suspect bareBytes(const Tensor& tensor) {
    return bareBytes(tensor.stored().footprint());
}

}  // namespace layoutscope
