#pragma once

// Two tensors of one shape and their difference, ready to be drawn side by side.

#include <array>
#include <vector>

#include "core/analysis/compare/compare.h"
#include "core/view/picture.h"

namespace layoutscope {

enum class PairPart { Reference, Other, Error };

inline constexpr std::array kPairParts{PairPart::Reference, PairPart::Other, PairPart::Error};

/// Immutable. The buffers are in logical order.
struct TensorPair {
    std::array<ShownBuffer, 3>
        buffers;  ///< By PairPart. The error is other − reference, and NaN where only one is a number.
    std::vector<DeviceAxis> axes;
    Statistics values;      ///< Of the reference.
    Comparison comparison;  ///< With no tolerance, and a long list of the worst.

    [[nodiscard]] const Shape& shape() const { return buffers[0].layout.shape(); }
    [[nodiscard]] const ShownBuffer& operator[](PairPart part) const { return buffers[static_cast<std::size_t>(part)]; }
    [[nodiscard]] double valueAt(PairPart part, std::int64_t position) const;
    /// One scale for both tensors. The error has a diverging one of the same reach, or of its own if `magnifiesError`.
    [[nodiscard]] ColourScale scaleOf(PairPart part, bool magnifiesError, bool dark) const;
};

/// Holds the difference in memory, as float32. Throws what compareTensors() throws. @pre The shape has elements.
[[nodiscard]] TensorPair makeTensorPair(const Tensor& reference, const Tensor& other, const PassControl& control = {});

/// A small picture of the first plane of a tensor in logical order, from a sample of it. @pre It has elements.
[[nodiscard]] Picture drawThumbnail(const Tensor& tensor, const ColourScale& scale, int widthPixels, int heightPixels);

}  // namespace layoutscope
