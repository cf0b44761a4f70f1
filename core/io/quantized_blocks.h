#pragma once

#include <cstdint>
#include <memory>

#include "core/tensor/storage.h"

namespace layoutscope {

struct GgmlType;

/// So many neighbouring values share a step size in every block type.
inline constexpr int kStepGroup = 16;

/// A tensor's row-major values in blocks, which can be decoded a few at a time.
struct QuantizedBlocks {
    const GgmlType* type = nullptr;
    std::shared_ptr<const Storage> bytes;
    /// Made with an importance matrix, which lets the quantiser clip a few values far past its usual error.
    bool weighted = false;

    [[nodiscard]] int blockValues() const;
    /// `steps` may be null, or gets the step size of each kStepGroup values.
    void decode(std::int64_t firstBlock, std::int64_t count, float* values, float* steps) const;
};

}  // namespace layoutscope
