#pragma once

// Whole tensors of doubles, and the ways in which NumPy combines and rearranges them. Every function throws an Error if
// the shapes do not suit it, or if its result would be too large to hold.

#include <functional>
#include <span>

#include "core/tensor/shape.h"
#include "core/tensor/spill_vector.h"

namespace layoutscope::auditing {

struct HeldArray {
    /// Of zeros.
    explicit HeldArray(Shape extents = {}, bool ofIntegers = false);

    [[nodiscard]] std::int64_t rank() const { return std::ssize(shape); }
    /// A negative one counts from the end.
    [[nodiscard]] std::size_t axis(std::int64_t number) const;
    /// Its values, held within ±2^62.
    [[nodiscard]] std::vector<std::int64_t> integers() const;

    Shape shape;
    SpillVector<double> values;
    bool isWhole = false;  ///< It has an integer or boolean type.
};

[[nodiscard]] HeldArray reshaped(HeldArray array, const Shape& shape);
[[nodiscard]] HeldArray permuted(const HeldArray& array, const std::vector<std::int64_t>& axes);
[[nodiscard]] Shape commonShape(const Shape& a, const Shape& b);
[[nodiscard]] HeldArray broadcast(const HeldArray& array, const Shape& shape);
/// The slices at these places of an axis, which `placesShape` then replaces. Negative places count from the end.
[[nodiscard]] HeldArray gathered(const HeldArray& array, std::size_t axis, const std::vector<std::int64_t>& places,
                                 const Shape& placesShape);
[[nodiscard]] HeldArray concatenated(std::span<const HeldArray* const> parts, std::size_t axis);
/// Element by element, after broadcasting.
[[nodiscard]] HeldArray combined(const HeldArray& a, const HeldArray& b,
                                 const std::function<double(double, double)>& function);
/// The axes stay, with an extent of 1.
[[nodiscard]] HeldArray summed(const HeldArray& array, const std::vector<std::int64_t>& axes);
/// As numpy.matmul, for two axes or more.
[[nodiscard]] HeldArray matrixProduct(const HeldArray& a, const HeldArray& b);

}  // namespace layoutscope::auditing
