#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/values/packing.h"
#include "core/values/values.h"

namespace layoutscope {

enum class WeightPart { Values, Codes, Scales, Zeros };

/// "values", "codes", "scales" or "zeros". Throws on anything else.
[[nodiscard]] WeightPart parseWeightPart(std::string_view text);

/// Neighbouring bits of one byte that belong to a code.
struct CodeBits {
    std::int64_t byte = 0;                 ///< From the start of the stored tensor.
    std::optional<std::int64_t> fileByte;  ///< From the start of its file. Empty if the file is compressed.
    int firstBit = 0;                      ///< 0 is the lowest.
    int count = 0;
    std::uint8_t wholeByte = 0;

    /// @pre `start` is the stored tensor's first byte.
    [[nodiscard]] static CodeBits at(const std::byte* start, std::int64_t byte, int firstBit, int count);
};

/// How one value comes about: (level − zero) · scale + bias.
struct QuantisedElement {
    double code = 0;
    double level = 0;  ///< The code, or what a code book has for it.
    double zero = 0;
    double scale = 1;  ///< With any second scale applied.
    double bias = 0;
    double value = 0;
    std::vector<CodeBits> bits;  ///< Where the code lies, its lowest bits first.
};

/// A quantised weight of any scheme. Nothing is decoded until it is read. Safe to share between threads.
class Quantised : public std::enable_shared_from_this<Quantised> {
public:
    Quantised() = default;
    Quantised(const Quantised&) = delete;
    Quantised& operator=(const Quantised&) = delete;
    virtual ~Quantised() = default;

    /// Values and codes have the weight's shape. Scales and zeros have one element for each block, with the axes in
    /// the weight's order. Of a scheme that adds a bias in place of a zero point, the zeros are those biases.
    /// The result may outlive this object.
    [[nodiscard]] virtual Values part(WeightPart which) const = 0;
    /// @pre `position` is a row-major position in the weight.
    [[nodiscard]] virtual QuantisedElement elementAt(std::int64_t position) const = 0;
    /// The scale of each element, in the weight's shape.
    [[nodiscard]] virtual Values scaleOfEach() const = 0;
    /// The extents of the boxes of elements that share a scale. Empty if they form no grid of boxes.
    [[nodiscard]] virtual Shape blockShape() const = 0;
    [[nodiscard]] virtual Packing packing() const = 0;
    /// Null for ggml's blocks, which have none.
    [[nodiscard]] virtual const Quantisation* description() const { return nullptr; }
};

/// Throws if a part is too small for the shape, a group index is out of range, or the scales fail their checksum.
[[nodiscard]] std::shared_ptr<const Quantised> quantisedOf(const Quantisation& quantisation);

}  // namespace layoutscope
