#pragma once

// Seeded generators for property tests. A failure is reproduced from its seed alone.

#include <cstdint>
#include <random>
#include <string>

#include "core/convert/conversion.h"

namespace layoutscope {

class Random {
public:
    explicit Random(std::uint64_t seed) : m_engine(seed) {}

    /// Both ends are included.
    std::int64_t between(std::int64_t least, std::int64_t most) {
        return least + static_cast<std::int64_t>(m_engine() % static_cast<std::uint64_t>(most - least + 1));
    }
    bool chance(int percent) { return between(0, 99) < percent; }
    template <typename Range>
    auto pick(const Range& items) {
        return *(std::begin(items) + between(0, std::ssize(items) - 1));
    }
    std::mt19937_64& engine() { return m_engine; }

private:
    std::mt19937_64 m_engine;
};

/// Rank 0 to 5, with extents around the usual block and tile sizes.
[[nodiscard]] Shape randomShape(Random& random, std::int64_t maxElements);

/// A catalog name, or a chain of patterns and borders that uses every part of the notation.
[[nodiscard]] Layout randomLayout(Random& random, const Shape& shape, DType dtype, std::int64_t maxSlots);

/// A dense tensor of random bits in storage of exactly its size.
[[nodiscard]] Tensor randomTensor(Random& random, const Layout& layout, DType dtype);

/// Any dtypes, layouts, strides, byte order, alignment, cast options and fill. Layouts have up to 16 times
/// `maxElements` slots.
[[nodiscard]] Conversion randomConversion(Random& random, std::int64_t maxElements = 2000);

/// All slots half of the time, else a part that a backend accepts. Empty only if the layout is.
[[nodiscard]] SlotRange randomRange(Random& random, const Conversion& conversion);

/// For failure messages.
[[nodiscard]] std::string describe(const Conversion& conversion);

}  // namespace layoutscope
