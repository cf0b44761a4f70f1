#pragma once

#include "core/threads/tile_access.h"

namespace layoutscope {

/// Where each lane's load starts, in bytes; negative for a lane that is idle.
using LaneAddresses = std::array<std::int64_t, kWarpLanes>;

/// Fills in the counts and the collisions of a warp's aligned loads of `bytes` each.
void countPasses(WarpAccess& access, const LaneAddresses& addresses, int bytes, bool ldmatrix);

/// Who waits at which bank in one phase of an access.
struct PhaseBanks {
    using Lanes = std::vector<int>;  ///< They want the same word, so one pass serves them all.

    int firstLane = 0;
    int lastLane = 0;
    /// The passes of each bank or, where a load spans several banks, of each such group.
    std::vector<std::vector<Lanes>> banks;
};

/// Phases in which every lane is idle are left out.
[[nodiscard]] std::vector<PhaseBanks> banksOf(const TileAccess& tile, const WarpAccess& access);

}  // namespace layoutscope
