#pragma once

#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope {

/// How a pass's error is shared out along each axis, in the other tensor's units. Elements that are masked out on both
/// sides, by whatever large negative number, are left out.
class SliceErrors {
public:
    /// Sums of squares.
    struct Slice {
        double error = 0;
        double reference = 0;
    };
    struct Axis {
        int shift = 0;              ///< A long axis shares each slice among 2^shift indices.
        std::vector<Slice> slices;  ///< Empty if there is only one, or if each has too few elements to say anything.
    };

    SliceErrors() = default;
    explicit SliceErrors(const Shape& shape);

    /// For the elements from the row-major position `first` on. `zero` is what stands for zero on both sides.
    template <typename T>
    void add(std::int64_t first, std::int64_t count, const T* references, const T* others, double zero);
    void add(const SliceErrors& more);

    [[nodiscard]] const Shape& shape() const { return m_shape; }
    [[nodiscard]] const std::vector<Axis>& axes() const { return m_axes; }
    /// The RMS of the error over that of the reference.
    [[nodiscard]] double relativeError() const;
    /// The same for each slice of an axis. To the reference's slice is added an average one, since noise reaches the
    /// quiet ones too.
    [[nodiscard]] std::vector<double> relativeErrors(std::size_t axis) const;
    /// The same for the whole, once the reference's mean is taken away, as a later normalisation will do.
    [[nodiscard]] double centredError() const;
    [[nodiscard]] double cosine() const;

    Slice total;
    std::int64_t broken = 0;  ///< Elements that are NaN or infinite on one side, and not the same on the other.

private:
    Shape m_shape;
    std::vector<Axis> m_axes;
    double m_referenceSum = 0;
    double m_product = 0;
};

}  // namespace layoutscope
