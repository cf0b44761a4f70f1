#pragma once

// ggml's tensor types, and the arithmetic of its quantized blocks.

#include <array>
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
    int blockBytes = 0;
    std::optional<DType> dtype;  ///< Of a type that is not quantized. Otherwise all that follows is set.
    int codeBits = 0;            ///< For each value, without the scales and to the nearest whole bit.
    int scaleValues = 1;         ///< So many neighbouring values share their scale, zero point and minimum.
    bool hasMinimum = false;
    /// For each BlockOutput.
    std::array<void (*)(const std::uint8_t* blocks, std::int64_t count, float* out), 3> decoders{};
    /// Its bytes count from the start of the block.
    BlockElement (*element)(const std::uint8_t* block, int index) = nullptr;
};

/// Null for an unknown code.
[[nodiscard]] const GgmlType* findGgmlType(std::uint32_t code);

}  // namespace layoutscope
