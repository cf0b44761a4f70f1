#pragma once

// Sizes that affect only speed. Change them with layoutscope-bench at hand.

#include <cstdint>

namespace layoutscope::cpu {

/// A tile grows until its rows and runs are this long, or it no longer suits the cache.
inline constexpr std::int64_t kGoodRowBytes = 1024;
inline constexpr std::int64_t kGoodRunBytes = 512;
inline constexpr std::int64_t kMinTileBytes = 4 << 10;
inline constexpr std::int64_t kMaxTileBytes = 64 << 10;

/// Loading, shuffling and storing take turns after about this much each.
inline constexpr std::int64_t kStepBytes = 1024;
inline constexpr std::int64_t kPrefetchSteps = 2;

/// A smaller result is better left in the cache.
inline constexpr std::int64_t kStreamFromBytes = 4 << 20;
/// The least work worth handing to another thread.
inline constexpr std::int64_t kTaskBytes = 512 << 10;

}  // namespace layoutscope::cpu
