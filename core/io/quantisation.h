#pragma once

// A quantisation scheme as data. Readers fill it in, and one decoder (values/quantised.h) serves them all.
//
// GPTQ's int32 `qweight` [2, 3] holds a weight [3, 16] of 4-bit codes, eight to a word, running down each column.
// Seen transposed, its words in row-major order are one stream of bits, in which the code (n, k) starts at bit
// 64·n + 4·k. So its Fields are {.words = transposed(qweight), .bits = 4, .strideBits = {64, 4}}.

#include <optional>
#include <string>
#include <vector>

#include "core/tensor/stored_array.h"

namespace layoutscope {

/// An array of numbers that are each `bits` wide. Its shape is known to whoever holds it.
struct Fields {
    /// Its elements, in row-major order and each from its lowest bit, are the stream. A field may straddle two.
    StoredArray words;
    int bits = 8;
    /// What a field means. An integer dtype may be wider than `bits`; a signed one stands for two's complement.
    DType dtype = DType::UInt8;
    /// From one field to the next along each axis. Empty for row-major order with no gaps.
    std::vector<std::int64_t> strideBits;
    /// In each run of so many fields of the stream, the i-th really lies at place order[i]. Empty if they are in order.
    std::vector<int> order;
    /// GPTQ's first version subtracts 1 from every field at once, so that a zero borrows from the next in its word.
    /// Fields that straddle words wrap on their own.
    bool storedLessOne = false;
    int spareBits = 0;  ///< So many of each word's highest bits are no part of the stream. No field then straddles two.

    /// The array's own elements, in row-major order.
    [[nodiscard]] static Fields of(const StoredArray& array) {
        return {.words = array, .bits = bitsOf(array.dtype), .dtype = array.dtype};
    }
};

/// Scales of the scales: a block's scale is `stored scale · this + offset`.
struct SecondScale {
    Fields scales;
    std::int64_t blocksEach = 0;  ///< So many blocks, in row-major order, share one. Zero if all do.
    bool divides = false;
    double offset = 0;
};

/// value = (level − zero point) · scale + bias, where the level is the code or its entry in a code book.
struct Quantisation {
    std::string name;  ///< "GPTQ 4-bit". Tensors of one name and block size are expected to be copies of each other.
    Shape shape;       ///< Of the weight.
    Fields codes;      ///< One for each element.
    /// The extents of the box of codes that share a scale; the last box along an axis may be short. One extent for a
    /// weight of more axes means that blocks are runs of the flattened weight.
    Shape block;
    Fields scales;                 ///< One for each block, as an array of blockCounts().
    std::optional<Fields> zeros;   ///< Likewise.
    std::optional<Fields> biases;  ///< Likewise.
    double zeroPoint = 0;          ///< Of every block, on top of `zeros`.
    std::vector<float> codeBook;   ///< Empty, or the level of each of the 2^bits unsigned codes.
    std::vector<float> scaleBook;  ///< The same for `scales`.
    bool scalesDivide = false;
    std::optional<SecondScale> secondScale;
    /// For each index of the last axis, its block along that axis. Blocks must then be 1 along the other axes.
    std::optional<Fields> groupIndex;
    int rangeBits = 0;           ///< Set if the quantiser used fewer bits than the codes are stored in.
    bool carriesErrors = false;  ///< The quantiser moved each rounding error into later columns, as GPTQ does.
    bool fitsScales = false;     ///< It fitted each scale to sample data, and may clip the largest values far.
    bool lacksShape = false;    ///< No file records the weight's. Any other `shape` of as many elements suits the rest.
    float leastScaleShare = 0;  ///< The quantiser may have raised any scale to this share of the largest.

    /// How many blocks there are along each axis. Throws if `block` does not suit the shape.
    [[nodiscard]] Shape blockCounts() const;
};

/// (code − zero point) · scale on whole elements, named "scaled int8" or the like. Scales and zero points have one
/// element for each block, in row-major order.
[[nodiscard]] Quantisation scaledCodes(const StoredArray& codes, Shape block, const StoredArray& scales,
                                       const std::optional<StoredArray>& zeroPoints = {});
[[nodiscard]] std::string scaledName(DType codes);

/// A view with the last two axes exchanged. @pre There are two.
[[nodiscard]] StoredArray transposed(StoredArray array);

}  // namespace layoutscope
