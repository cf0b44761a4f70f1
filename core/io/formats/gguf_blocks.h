#pragma once

// ggml's tensor types, and the arithmetic of its quantized blocks.

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/io/quantized_blocks.h"
#include "core/tensor/dtype.h"

namespace layoutscope {

struct GgmlType {
    std::uint32_t code = 0;
    std::string_view name;
    int blockValues = 1;
    int blockBytes = 0;          ///< Zero where the sources disagree.
    std::optional<DType> dtype;  ///< Of a type that is not quantized.
    /// Writes one block's values. Null for a type that cannot be decoded.
    void (*decode)(const std::uint8_t* block, float* values) = nullptr;
    /// Writes the block's step size for each kStepGroup values. Set along with `decode`.
    void (*steps)(const std::uint8_t* block, float* steps) = nullptr;
    /// The largest error, in steps, that ggml's quantiser leaves without an importance matrix.
    float usualSteps = 0;
    int codeBits = 0;
    float gain = 1;  ///< Of the decoded values over the originals.
};

/// Null for an unknown code.
[[nodiscard]] const GgmlType* findGgmlType(std::uint32_t code);

}  // namespace layoutscope
