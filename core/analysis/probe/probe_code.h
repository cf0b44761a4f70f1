#pragma once

// Tensors whose values say which element they are.

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "core/layout/tensor.h"

namespace layoutscope {

/// An element's row-major position, written in as many digits as the dtype needs, lowest first. Probe k holds digit k
/// plus 1, so every value is a small whole number that survives a cast to any wider dtype, and 0 is left for padding.
class ProbeCode {
public:
    /// Throws a FieldError if the shape is empty or too large, or if the dtype cannot count to 2 from 0.
    ProbeCode(Shape shape, DType dtype);

    [[nodiscard]] const Shape& shape() const { return m_shape; }
    [[nodiscard]] DType dtype() const { return m_dtype; }
    [[nodiscard]] int probeCount() const { return m_probeCount; }
    /// Plain. @pre 0 <= which < probeCount().
    [[nodiscard]] Tensor probe(int which) const;
    /// The position that one value from each probe stands for; empty if there is none.
    [[nodiscard]] std::optional<std::int64_t> decode(std::span<const double> values) const;

    /// Writes one probe to `path`, or several to `name.0.npy`, `name.1.npy`, ... Returns their paths.
    std::vector<std::filesystem::path> write(const std::filesystem::path& path) const;

private:
    Shape m_shape;
    DType m_dtype;
    std::int64_t m_elements;
    std::int64_t m_base;
    int m_probeCount = 1;
};

}  // namespace layoutscope
