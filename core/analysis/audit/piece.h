#pragma once

#include "core/values/file_values.h"

namespace layoutscope::auditing {

/// A tensor of a listing, or the part of a fused one that corresponds to another tensor.
struct Piece {
    struct Part {
        std::size_t axis = 0;
        std::int64_t begin = 0;
        std::int64_t count = 0;
    };

    const TensorEntry* entry = nullptr;
    std::optional<Part> part;

    /// The logical one where the file records it, else as stored.
    [[nodiscard]] Shape shape() const;
    [[nodiscard]] std::int64_t count() const { return elementCount(shape()); }
    /// "qkv.weight[64:128]"; for a file's one tensor, "(unnamed)".
    [[nodiscard]] std::string title() const;
    /// "float16", "Q4_K" or "scaled int8".
    [[nodiscard]] std::string storage() const;
    /// Throws if the tensor cannot be read.
    [[nodiscard]] Values values() const;
};

using Entries = std::vector<const TensorEntry*>;

[[nodiscard]] Entries entriesOf(const Listing& listing);

}  // namespace layoutscope::auditing
