#pragma once

#include "core/threads/tile_access.h"

namespace layoutscope {

/// A change to the memory layout after which no access has a bank conflict, and the loads are at least as wide.
struct Remedy {
    enum class Kind { Swizzle, Padding };

    Kind kind = Kind::Swizzle;
    std::string change;  ///< "swizzle with Sw<3,3,3>", or "pad each 64 elements by 8".
    std::string layout;  ///< The whole new layout, for Layout::make(). It is CuTe's text where that can say it.
    std::int64_t extraBytes = 0;
    std::string title;  ///< For a button: "Use Sw<3,3,3>", or "Pad by 8".
};

/// The swizzle with the fewest bits, then the padding with the fewest bytes, where there are such. Each replaces a
/// swizzle that the layout has. Empty if there is no conflict. It searches, so call it apart from drawing.
[[nodiscard]] std::vector<Remedy> findRemedies(const TileAccess& access);

/// The same through ldmatrix, which compilers prefer to loads of less than 16 bytes. Empty if it cannot or need not be.
[[nodiscard]] std::optional<TileAccess> withLdmatrix(const TileAccess& access);

}  // namespace layoutscope
