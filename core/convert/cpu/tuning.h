#pragma once

// Sizes that affect only speed. Change them with layoutscope-bench at hand.

#include <cstdint>

namespace layoutscope::cpu {

/// A tile grows until its rows and runs are this long, or it no longer suits the cache.
inline constexpr std::int64_t kAlignedRowBytes = 1024;
inline constexpr std::int64_t kAlignedRunBytes = 128;
/// A run that is not whole cache lines pays for a slow line at each end, so it has to be longer.
inline constexpr std::int64_t kRaggedRowBytes = 256;
inline constexpr std::int64_t kRaggedRunBytes = 1024;

inline constexpr std::int64_t kMinTileBytes = 8 << 10;
inline constexpr std::int64_t kMaxTileBytes = 64 << 10;

/// Loading, shuffling and storing take turns after about this much each.
inline constexpr std::int64_t kStepBytes = 2048;
inline constexpr std::int64_t kPrefetchSteps = 6;

/// The least work worth handing to another thread.
inline constexpr std::int64_t kTaskBytes = 512 << 10;

}  // namespace layoutscope::cpu
