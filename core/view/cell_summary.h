#pragma once

#include <cstdint>
#include <limits>

namespace layoutscope {

/// All that one or more cells hold. It keeps extremes and flags, never an average, so that one odd cell still shows.
struct CellSummary {
    static constexpr std::uint8_t kPadding = 1;
    static constexpr std::uint8_t kDirtyPadding = 2;  ///< Padding that is not the fill.
    static constexpr std::uint8_t kNan = 4;
    static constexpr std::uint8_t kPlusInfinity = 8;
    static constexpr std::uint8_t kMinusInfinity = 16;
    static constexpr std::uint8_t kCopy = 32;  ///< Set only where few enough cells are in view to tell them apart.
    static constexpr std::uint8_t kSelected = 64;
    static constexpr std::uint8_t kOutlier = 128;  ///< Only a Paint has it, since it depends on the colour scale.
    static constexpr std::uint8_t kOddities = kDirtyPadding | kNan | kPlusInfinity | kMinusInfinity;

    double low = std::numeric_limits<double>::infinity();  ///< Of the finite elements.
    double high = -std::numeric_limits<double>::infinity();
    std::uint8_t flags = 0;

    [[nodiscard]] bool hasValue() const { return low <= high; }
    [[nodiscard]] bool has(std::uint8_t flag) const { return (flags & flag) != 0; }
    /// The element farthest from `centre`. @pre hasValue().
    [[nodiscard]] double extreme(double centre) const {
        // In noise, a branch would be mispredicted at every other pixel.
        const double ends[] = {high, low};
        return ends[static_cast<int>(centre - low > high - centre)];
    }
};

}  // namespace layoutscope
