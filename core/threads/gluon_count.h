#pragma once

#include <optional>
#include <string_view>

#include "core/threads/tile_access.h"

namespace layoutscope {

/// What Gluon's `bank_conflicts` prints for the same loads, for people who check one tool against the other.
struct GluonCount {
    int conflicts = 0;        ///< The passes of the worst phase, less one.
    std::string_view reason;  ///< Why that is not our count. Empty if it is.
};

/// Empty unless the threads are Triton's, in warps of 32, with their widest plain loads from a linear layout of memory.
[[nodiscard]] std::optional<GluonCount> gluonCountOf(const TileAccess& tile);

}  // namespace layoutscope
