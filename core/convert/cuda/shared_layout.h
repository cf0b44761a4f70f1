#pragma once

// Where a tile lies in shared memory, and which thread collects what. Both are chosen by counting the bank conflicts
// of a few candidates on the tile's real addresses.

#include <cstdint>
#include <vector>

namespace layoutscope::gpu {

/// A line of the card's cache, and one word from each bank of shared memory.
inline constexpr std::uint32_t kLineBytes = 128;

/// Reorders the 16-byte units of each line. The order changes every `periodBytes`.
struct Swizzle {
    std::uint32_t periodBytes = kLineBytes;
    std::uint32_t unitStep = 0;

    [[nodiscard]] std::uint32_t operator()(std::uint32_t byte) const {
        return byte ^ ((byte & ~(kLineBytes - 1)) / periodBytes * unitStep & 7U) << 4;
    }
};

/// The shared-memory loads behind a tile's stores, before any swizzle.
struct SharedLoads {
    std::vector<std::uint32_t> addresses;  ///< `perStore` for each store, in the target's order.
    std::uint32_t perStore = 1;
    std::uint32_t loadBytes = 1;
    std::uint32_t storeBytes = 1;
};

struct SharedLayout {
    Swizzle swizzle;
    std::vector<std::uint32_t> storeOrder;  ///< The store that each thread makes. Whole lines stay together.
};

[[nodiscard]] SharedLayout chooseSharedLayout(const SharedLoads& loads);

}  // namespace layoutscope::gpu
