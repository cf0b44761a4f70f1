#include "core/convert/cuda/shared_layout.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "core/convert/cuda/launch.h"

namespace layoutscope::gpu {
namespace {

constexpr std::uint32_t kBanks = 32;
static_assert(kBanks * 4 == kLineBytes);
/// Tiles repeat themselves, so a few warps speak for all.
constexpr std::size_t kSampledStores = 8 * kWarpThreads;

/// Loads that cannot share a pass with an earlier one, because they want another word of the same bank.
int conflictsOf(const SharedLoads& loads, Swizzle swizzle, std::span<const std::uint32_t> stores) {
    const std::size_t threadsPerPass = std::min(kWarpThreads, 8 * kLineBytes / (loads.perLoad * loads.elementBits));
    int conflicts = 0;
    for (std::size_t first = 0; first < stores.size(); first += threadsPerPass) {
        const auto pass = stores.subspan(first, std::min(threadsPerPass, stores.size() - first));
        for (std::uint32_t load = 0; load < loads.perStore; ++load) {
            std::array<std::uint32_t, kBanks> ownerOfBank{};
            for (const std::uint32_t store : pass) {
                const std::uint32_t word = swizzle(loads.byteOf(store, load)) / 4;
                std::uint32_t& owner = ownerOfBank[word % kBanks];
                if (owner == 0) owner = word + 1;
                conflicts += owner != word + 1 ? 1 : 0;
            }
        }
    }
    return conflicts;
}

/// Groups of stores that each fill a line of the target, with neighbours in the source next to each other.
std::vector<std::uint32_t> sourceOrder(const SharedLoads& loads, const std::vector<std::uint32_t>& targetOrder) {
    const std::uint32_t groupSize = std::min(kWarpThreads, kLineBytes / loads.storeBytes);
    std::vector<std::uint32_t> order = targetOrder;
    const auto wholeGroups = std::span(order).first(order.size() / groupSize * groupSize);
    std::ranges::sort(wholeGroups, {},
                      [&](std::uint32_t store) { return std::pair(loads.byteOf(store - store % groupSize), store); });
    return order;
}

/// Threads collide when they read different rows, so the distances between their first loads are the periods to try.
std::vector<Swizzle> swizzlesFor(const SharedLoads& loads) {
    if (loads.drifts) return {Swizzle{}};
    std::vector<std::uint32_t> periods{kLineBytes};
    for (std::size_t store = 1; store < kWarpThreads && store < loads.storeCount(); store *= 2) {
        const auto [low, high] = std::minmax({loads.byteOf(0), loads.byteOf(store)});
        if (high - low > kLineBytes) periods.push_back(high - low);
    }
    std::vector<Swizzle> swizzles{Swizzle{}};
    for (const std::uint32_t period : periods) {
        for (const std::uint32_t step : {1U, 2U, 4U}) swizzles.push_back({period, step});
    }
    return swizzles;
}

}  // namespace

SharedLayout chooseSharedLayout(const SharedLoads& loads) {
    std::vector<std::uint32_t> targetOrder(loads.storeCount());
    std::iota(targetOrder.begin(), targetOrder.end(), 0U);

    SharedLayout best;
    int fewest = INT32_MAX;
    for (const std::vector<std::uint32_t>& order : {targetOrder, sourceOrder(loads, targetOrder)}) {
        const auto sample = std::span(order).first(std::min(order.size(), kSampledStores));
        for (const Swizzle swizzle : swizzlesFor(loads)) {
            const int conflicts = conflictsOf(loads, swizzle, sample);
            if (conflicts >= fewest) continue;
            best = {swizzle, order};
            fewest = conflicts;
            if (conflicts == 0) return best;
        }
    }
    return best;
}

}  // namespace layoutscope::gpu
