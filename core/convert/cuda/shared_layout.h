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
    [[nodiscard]] std::uint32_t ofElement(std::uint32_t offset, std::uint32_t elementBits) const {
        const std::uint32_t bit = offset * elementBits;
        return ((*this)(bit / 8) * 8 + bit % 8) / elementBits;
    }
};

/// The shared-memory loads behind a tile's stores, before any swizzle.
struct SharedLoads {
    std::vector<std::uint32_t> offsets;  ///< Of elements: `perStore` for each store, in the target's order.
    std::uint32_t elementBits = 8;
    std::uint32_t perStore = 1;
    std::uint32_t perLoad = 1;  ///< Elements in one load.
    std::uint32_t storeBytes = 1;
    bool drifts = false;  ///< Tiles add a little to every offset, which a swizzle would not survive.

    [[nodiscard]] std::size_t storeCount() const { return offsets.size() / perStore; }
    [[nodiscard]] std::uint32_t byteOf(std::size_t store, std::size_t load = 0) const {
        return offsets[store * perStore + load] * elementBits / 8;
    }
};

struct SharedLayout {
    Swizzle swizzle;
    std::vector<std::uint32_t> storeOrder;  ///< The store that each thread makes. Whole lines stay together.
};

[[nodiscard]] SharedLayout chooseSharedLayout(const SharedLoads& loads);

}  // namespace layoutscope::gpu
