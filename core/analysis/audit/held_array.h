#pragma once

// Whole tensors of doubles, and the ways in which NumPy combines and rearranges them. Every function throws an Error if
// the shapes do not suit it, or if its result would be too large to hold.

#include <functional>
#include <span>

#include "core/io/listing.h"
#include "core/tensor/shape.h"
#include "core/tensor/spill_vector.h"

namespace layoutscope::auditing {

struct HeldArray {
    /// Of zeros.
    explicit HeldArray(Shape extents = {}, bool ofIntegers = false, bool withoutValues = false);
    [[nodiscard]] static HeldArray hollow(const Shape& shape) { return HeldArray(shape, false, true); }
    /// Throws if it cannot be read or held.
    [[nodiscard]] static HeldArray of(const TensorEntry& entry);

    [[nodiscard]] std::int64_t rank() const { return std::ssize(shape); }
    /// A negative one counts from the end.
    [[nodiscard]] std::size_t axis(std::int64_t number) const;
    /// Its values, held within ±2^62. Throws if it is hollow.
    [[nodiscard]] std::vector<std::int64_t> integers() const;

    /// A nameless tensor of its values, as an operand.
    [[nodiscard]] TensorEntry entry() const;

    Shape shape;
    SpillVector<double> values;
    bool isWhole = false;   ///< It has an integer or boolean type.
    bool isHollow = false;  ///< Only its shape is known. So is that of whatever is made from it.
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
[[nodiscard]] HeldArray mappedBy(HeldArray array, const std::function<double(double)>& function);
/// The axes stay, with an extent of 1.
[[nodiscard]] HeldArray reduced(const HeldArray& array, const std::vector<std::int64_t>& axes,
                                const std::function<double(double, double)>& function = std::plus{}, double start = 0);
/// As numpy.matmul, for two axes or more.
[[nodiscard]] HeldArray matrixProduct(const HeldArray& a, const HeldArray& b);

}  // namespace layoutscope::auditing
