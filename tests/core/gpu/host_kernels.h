#pragma once

// Runs the kernels' own source on the host, over every block and thread. That checks their indexing and counts their
// accesses; it does not prove that they run on a card.

#include <cstdint>
#include <span>

#include "core/convert/cuda/launch.h"

namespace layoutscope::gpu {

/// A request is what the 32 threads of a warp ask for in one instruction.
struct GlobalTraffic {
    std::int64_t requests = 0;
    std::int64_t bytes = 0;
    std::int64_t sectors = 0;  ///< Distinct 32-byte sectors of each request, summed.
    std::int64_t accesses = 0;
};

struct SharedTraffic {
    std::int64_t passes = 0;       ///< Through the 32 banks.
    std::int64_t idealPasses = 0;  ///< With no conflict.
};

struct Traffic {
    GlobalTraffic loads;
    GlobalTraffic stores;
    SharedTraffic sharedStores;
    SharedTraffic sharedLoads;
};

/// The memory that a launch may touch. Every access outside it, or misaligned, throws std::logic_error, as does a race
/// in shared memory or a read of what nobody staged there.
struct HostLaunch {
    Buffers buffers;
    std::span<const std::byte> source;
    std::span<const std::byte> target;
    std::span<const std::byte> tables;
    Traffic* traffic = nullptr;  ///< If set, accesses are counted.
};

void runBlockOnHost(const TileLaunch& launch, const HostLaunch& host, std::uint32_t block);
void runBlockOnHost(const GatherLaunch& launch, const HostLaunch& host, std::uint32_t block);

}  // namespace layoutscope::gpu
