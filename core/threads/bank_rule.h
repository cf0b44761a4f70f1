#pragma once

#include "core/threads/tile_access.h"

namespace layoutscope {

/// Where each lane's load starts, in bytes; negative for a lane that is idle.
using LaneAddresses = std::array<std::int64_t, kWarpLanes>;

/// Fills in the counts and the collisions of a warp's aligned loads of `bytes` each.
void countPasses(WarpAccess& access, const LaneAddresses& addresses, int bytes, bool ldmatrix);

}  // namespace layoutscope
