#pragma once

// A tile's accesses in words, for the window and the command line.

#include "core/threads/remedies.h"

namespace layoutscope {

/// "128 threads in 4 warps, each with 8 registers; 2 copies of each element".
[[nodiscard]] std::string describeThreads(const ThreadLayout& threads);
/// "4 loads a thread, of 16 bytes (8 elements)".
[[nodiscard]] std::string describeLoads(const TileAccess& access);
/// "64 sectors of 32 bytes, of which 50% is used".
[[nodiscard]] std::string describeSectors(const TileAccess& access);
/// "8-way conflicts: 32 passes where 4 would do", or that there are none.
[[nodiscard]] std::string describeBanks(const TileAccess& access);
/// "4 loads a warp; no conflicts: 16 passes", if ldmatrix could do the work of these narrow loads. Otherwise empty.
[[nodiscard]] std::string describeLdmatrix(const TileAccess& access);
/// "Gluon's bank_conflicts gives 0: ...", where that is not our count. Otherwise empty.
[[nodiscard]] std::string describeGluon(const TileAccess& access);
/// "lanes 0-7 want 8 different words of bank 0".
[[nodiscard]] std::string describeCollision(const Collision& collision);
/// "swizzle with Sw<3,3,3>", with the cost if there is any.
[[nodiscard]] std::string describeRemedy(const Remedy& remedy);
/// "0-3, 8, 16-19".
[[nodiscard]] std::string numberRanges(std::vector<int> numbers);
[[nodiscard]] std::vector<int> lanesIn(const Collision& collision);

/// "Warp 0, registers 0-7: 32 passes in 4 phases, 16 sectors".
[[nodiscard]] std::string describeAccess(const TileAccess& tile, const WarpAccess& access);

}  // namespace layoutscope
