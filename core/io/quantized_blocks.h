#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/tensor/stored_array.h"

namespace layoutscope {

struct GgmlType;

/// So many neighbouring values share a scale in every block type.
inline constexpr int kStepGroup = 16;

/// A value's step is the gap between the levels around it, and more if the rounding of its scale moved those.
enum class BlockOutput : std::uint8_t { Values, Steps, Codes };

/// How one value is stored. It is `scale * (level - zero) - minimum`, where `scale` includes any outer scale.
struct BlockElement {
    struct Bits {
        std::int64_t byte = 0;
        int first = 0;
        int count = 0;
    };

    int code = 0;
    float level = 0;  ///< The code, or what it stands for in the type's table.
    float scale = 0;
    float zero = 0;
    float minimum = 0;
    /// The code's low bits and its high ones, whose count is zero unless they are stored apart. Where several values
    /// share a byte, as the digits of a number or as the index of an entry in a code book, it is that whole byte.
    std::array<Bits, 2> bits;
};

/// A tensor's row-major values in blocks, which can be decoded a few at a time.
struct QuantizedBlocks {
    const GgmlType* type = nullptr;
    std::shared_ptr<const Storage> bytes;
    /// Made with an importance matrix, which lets the quantiser clip a few values far past its usual error.
    bool weighted = false;
    /// Empty, or a factor for each of so many equal parts of the blocks: the whole tensor, or each of its experts.
    std::vector<float> outerScales;

    [[nodiscard]] int blockValues() const;
    /// Writes a float for each value of `count` blocks.
    void decode(BlockOutput wanted, std::int64_t firstBlock, std::int64_t count, float* out) const;
    /// The same for `count` values, which may start and end inside blocks.
    void decodeValues(BlockOutput wanted, std::int64_t first, std::int64_t count, float* out) const;
    /// As uint8, in the rows of a tensor of this shape.
    [[nodiscard]] StoredArray storedBytes(Shape shape) const;
    /// Its bytes count from the start of `bytes`.
    [[nodiscard]] BlockElement elementAt(std::int64_t position) const;
};

}  // namespace layoutscope
