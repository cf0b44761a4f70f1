#pragma once

#include "core/io/reader.h"

namespace layoutscope {

/// A box of a tensor, as one process of several saved it.
struct TensorPiece {
    Index start;
    Shape shape;
    std::function<StoredArray()> load;
};

/// The tensor that the pieces fill. Its elements are fetched from them as they are read. Pieces with the same box are
/// replicas, and verifyChecksum() holds them to the same values. If pieces overlap otherwise, or leave a gap, the entry
/// is unsupported and says so.
[[nodiscard]] TensorEntry joinedEntry(std::string_view name, DType dtype, const Shape& shape,
                                      std::vector<TensorPiece> pieces);

}  // namespace layoutscope
