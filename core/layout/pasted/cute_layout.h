#pragma once

// A CuTe layout as a value. `((2,2),4):((1,8),2)` has two modes, which are the tensor's axes. A coordinate splits over
// its mode's leaves, leftmost fastest, so the element [3, 1] lies at 1·1 + 1·8 + 1·2 = 11.

#include <cstdint>
#include <string>
#include <vector>

#include "core/tensor/shape.h"

namespace layoutscope {

/// `Sw<bits,base,shift>` XORs so many bits from bit base + shift into those from bit base. A negative shift goes from
/// bit base into bit base − shift. It is its own inverse, because |shift| >= bits.
struct Swizzle {
    int bits = 0;
    int base = 0;
    int shift = 0;

    [[nodiscard]] std::int64_t operator()(std::int64_t offset) const {
        const std::int64_t mask = ((std::int64_t{1} << bits) - 1) << base;
        return offset ^ (shift >= 0 ? offset >> shift & mask : (offset & mask) << -shift);
    }
    [[nodiscard]] std::string text() const;
    /// The stage that does this to a single axis.
    [[nodiscard]] std::string pattern() const;
};

struct CuteLayout {
    struct Leaf {
        std::int64_t extent = 1;
        std::int64_t stride = 0;
    };
    using Mode = std::vector<Leaf>;

    std::vector<Mode> modes;
    std::int64_t start = 0;  ///< Added before the swizzle.
    Swizzle swizzle;         ///< On offsets in elements.

    /// These three throw past 2^56. The offsets are those before the swizzle.
    [[nodiscard]] Shape shape() const;
    [[nodiscard]] std::int64_t lowestOffset() const;
    [[nodiscard]] std::int64_t highestOffset() const;

    [[nodiscard]] std::int64_t offsetOf(const Index& index) const;
    /// As CuTe's C++ prints it.
    [[nodiscard]] std::string text() const;
    /// The same in our notation. @pre lowestOffset() >= 0.
    [[nodiscard]] std::string chain() const;
};

}  // namespace layoutscope
