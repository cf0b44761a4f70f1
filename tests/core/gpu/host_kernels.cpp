#include "tests/core/gpu/host_kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>
#include <stdexcept>
#include <vector>

#include "core/convert/cuda/gather_kernel.h"
#include "core/convert/cuda/tile_kernels.h"

namespace layoutscope::gpu {
namespace {

void require(bool holds, const char* fault) {
    if (!holds) throw std::logic_error(fault);
}

/// Groups the accesses of one kind into requests: the nth of each thread in a warp.
class AccessLog {
public:
    void add(std::uint32_t thread, std::uintptr_t address, std::size_t bytes) {
        m_requests[{thread / kWarpThreads, m_countOfThread[thread]++}].push_back({thread, address, bytes});
    }

    void addTo(GlobalTraffic& traffic) const {
        for (const auto& [key, request] : m_requests) {
            std::set<std::uintptr_t> sectors;
            for (const Access& access : request) {
                sectors.insert(access.address / 32);
                traffic.bytes += static_cast<std::int64_t>(access.bytes);
            }
            traffic.requests += 1;
            traffic.accesses += std::ssize(request);
            traffic.sectors += std::ssize(sectors);
        }
    }

    /// Accesses of 8 and 16 bytes are served a half and a quarter of a warp at a time.
    void addTo(SharedTraffic& traffic) const {
        for (const auto& [key, request] : m_requests) {
            std::map<std::size_t, std::array<std::set<std::uintptr_t>, 32>> wordsOfBank;
            for (const Access& access : request) {
                auto& banks = wordsOfBank[access.thread / std::min<std::size_t>(kWarpThreads, 128 / access.bytes)];
                for (auto word = access.address / 4; word * 4 < access.address + access.bytes; ++word) {
                    banks[word % 32].insert(word);
                }
            }
            for (const auto& [group, banks] : wordsOfBank) {
                traffic.idealPasses += 1;
                traffic.passes += std::ssize(*std::ranges::max_element(banks, {}, &std::set<std::uintptr_t>::size));
            }
        }
    }

private:
    struct Access {
        std::uint32_t thread;
        std::uintptr_t address;
        std::size_t bytes;
    };

    std::array<int, kBlockThreads> m_countOfThread{};
    std::map<std::pair<std::uint32_t, int>, std::vector<Access>> m_requests;
};

/// One block's memory. See kernel_support.h.
class HostMemory {
public:
    HostMemory(const HostLaunch& host, std::uint32_t sharedBytes)
        : m_host(host), m_shared(sharedBytes), m_staged(sharedBytes) {
        require(sharedBytes <= 48 << 10, "more shared memory than a block gets by default");
    }

    /// Runs every thread, up to the next barrier.
    template <typename Phase>
    void runPhase(const Phase& phase) {
        for (m_thread = 0; m_thread < kBlockThreads; ++m_thread) phase(m_thread);
        m_pastBarrier = true;
    }

    void addTraffic() const {
        if (!m_host.traffic) return;
        m_loads.addTo(m_host.traffic->loads);
        m_stores.addTo(m_host.traffic->stores);
        m_sharedStores.addTo(m_host.traffic->sharedStores);
        m_sharedLoads.addTo(m_host.traffic->sharedLoads);
    }

    template <typename T>
    T table(const std::byte* address) {
        checkInside(m_host.tables, address, sizeof(T));
        return read<T>(address);
    }

    template <typename T>
    T load(const std::byte* address) {
        access(m_loads, m_host.source, address, sizeof(T));
        return read<T>(address);
    }

    template <typename T>
    void store(std::byte* address, const T& value) {
        access(m_stores, m_host.target, address, sizeof(T));
        std::memcpy(address, &value, sizeof value);
    }

    void orWord(std::byte* address, std::uint32_t bits) {
        access(m_stores, m_host.target, address, sizeof bits);
        bits |= read<std::uint32_t>(address);
        std::memcpy(address, &bits, sizeof bits);
    }

    template <typename T>
    void stage(std::uint32_t sharedByte, const std::byte* address) {
        const T value = load<T>(address);
        std::memcpy(accessShared(true, sharedByte, sizeof value), &value, sizeof value);
    }

    template <typename T>
    T loadShared(std::uint32_t sharedByte) {
        return read<T>(accessShared(false, sharedByte, sizeof(T)));
    }

private:
    template <typename T>
    static T read(const std::byte* address) {
        T value;
        std::memcpy(&value, address, sizeof value);
        return value;
    }

    static void checkInside(std::span<const std::byte> memory, const std::byte* address, std::size_t bytes);
    void access(AccessLog& log, std::span<const std::byte> memory, const std::byte* address, std::size_t bytes);
    std::byte* accessShared(bool writes, std::uint32_t first, std::size_t bytes);

    const HostLaunch& m_host;
    std::vector<std::byte> m_shared;
    std::vector<std::uint8_t> m_staged;
    std::uint32_t m_thread = 0;
    bool m_pastBarrier = false;
    AccessLog m_loads;
    AccessLog m_stores;
    AccessLog m_sharedStores;
    AccessLog m_sharedLoads;
};

// Kept out of line: the kernels call these from hundreds of places.
[[gnu::noinline]] void HostMemory::checkInside(std::span<const std::byte> memory, const std::byte* address,
                                               std::size_t bytes) {
    const auto first = reinterpret_cast<std::uintptr_t>(address);
    const auto begin = reinterpret_cast<std::uintptr_t>(memory.data());
    require(first >= begin && first + bytes <= begin + memory.size(), "an access outside its allocation");
    require(first % std::min<std::size_t>(bytes, kVectorBytes) == 0, "a misaligned access");
}

[[gnu::noinline]] void HostMemory::access(AccessLog& log, std::span<const std::byte> memory, const std::byte* address,
                                          std::size_t bytes) {
    checkInside(memory, address, bytes);
    if (m_host.traffic) log.add(m_thread, reinterpret_cast<std::uintptr_t>(address), bytes);
}

[[gnu::noinline]] std::byte* HostMemory::accessShared(bool writes, std::uint32_t first, std::size_t bytes) {
    require(first + bytes <= m_shared.size() && first % bytes == 0, "a bad address in shared memory");
    require(writes != m_pastBarrier, "shared memory is used on the wrong side of the barrier");
    for (std::uint8_t& staged : std::span(m_staged).subspan(first, bytes)) {
        require(writes != (staged != 0), writes ? "a race in shared memory" : "a read of what nobody staged");
        staged = 1;
    }
    if (m_host.traffic) (writes ? m_sharedStores : m_sharedLoads).add(m_thread, first, bytes);
    return &m_shared[first];
}

}  // namespace

void runBlockOnHost(const TileLaunch& launch, const HostLaunch& host, std::uint32_t block) {
    HostMemory memory(host, launch.sharedBytes);
    visitCast(launch.cast, [&](auto cast) {
        const auto body = [&](std::uint32_t thread) {
            return TileThread<decltype(cast), HostMemory>(memory, launch, host.buffers, block, thread);
        };
        if (launch.kernel == TileKernel::Runs) {
            memory.runPhase([&](std::uint32_t thread) { body(thread).copyRuns(); });
        } else {
            memory.runPhase([&](std::uint32_t thread) { body(thread).stageTile(); });
            memory.runPhase([&](std::uint32_t thread) { body(thread).writeTile(); });
        }
    });
    memory.addTraffic();
}

void runBlockOnHost(const GatherLaunch& launch, const HostLaunch& host, std::uint32_t block) {
    HostMemory memory(host, 0);
    memory.runPhase([&](std::uint32_t thread) { GatherThread(memory, launch, host.buffers).run(block, thread); });
    memory.addTraffic();
}

}  // namespace layoutscope::gpu
