#pragma once

// Sizes that affect only speed. Change them with layoutscope-bench at hand.

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace layoutscope::cpu {

/// A tile grows until its rows and runs are this long, or it no longer suits the cache.
inline constexpr std::int64_t kAlignedRowBytes = 1024;
inline constexpr std::int64_t kAlignedRunBytes = 128;
/// A run that is cast on its way out pays for a call, so it has to be longer.
inline constexpr std::int64_t kCastRunBytes = 512;
/// A run that is not whole cache lines has to be joined to its neighbours, so it has to be longer still.
inline constexpr std::int64_t kRaggedRowBytes = 256;
inline constexpr std::int64_t kRaggedRunBytes = 1024;

inline constexpr std::int64_t kMinTileBytes = 8 << 10;
inline constexpr std::int64_t kMaxTileBytes = 64 << 10;

/// Loading, shuffling and storing take turns after about this much each.
inline constexpr std::int64_t kStepBytes = 4096;
/// How far prefetches run ahead of the loads, or a whole tile if that is less.
inline constexpr std::int64_t kPrefetchSteps = 4;

/// How many parts of a tile's source are prefetched by turns. An Intel core reads a quarter faster from eight pages at
/// once than from one after another. With more than one part, prefetches run a whole tile ahead.
[[nodiscard]] inline std::int64_t partsReadAtOnce() {
#ifdef __x86_64__
    if (__builtin_cpu_is("intel")) return 8;
#endif
    return 1;
}
/// A tile then has at least a page for each part.
inline constexpr std::int64_t kReadPartBytes = 4096;

/// Single lines that are streamed a multiple of this apart crowd into few channels of the memory. A Zen 3 then writes
/// at a quarter of its speed, but keeps all of it with runs of 512 bytes. Zero for a processor that does not mind.
[[nodiscard]] inline std::int64_t crowdingStrideBytes() {
#ifdef __x86_64__
    if (__builtin_cpu_is("amd") && !__builtin_cpu_supports("avx512f")) return 512;
#endif
    return 0;
}

/// How many lines of one set the first-level cache holds.
inline constexpr std::int64_t kFewestWays = 8;
[[nodiscard]] inline std::int64_t firstLevelWays() {
    static const std::int64_t ways = std::max<std::int64_t>(sysconf(_SC_LEVEL1_DCACHE_ASSOC), kFewestWays);
    return ways;
}

/// From here on a stretch of the source repays a call to a vector kernel of its own.
inline constexpr std::int64_t kLongStretchElems = 64;

/// 4-bit elements are paired with those of another row only if the rows lie this far apart, and so can be as long.
inline constexpr std::int64_t kPairedRowElems = 256;

/// The least work worth handing to another thread.
inline constexpr std::int64_t kTaskBytes = 512 << 10;

}  // namespace layoutscope::cpu
