#pragma once

#include <array>
#include <stop_token>
#include <string_view>
#include <vector>

#include "core/analysis/statistics.h"
#include "core/layout/description.h"
#include "core/view/shown_buffer.h"

namespace layoutscope {

enum class Side { Source, Result };

inline constexpr std::array kSides{Side::Source, Side::Result};

[[nodiscard]] constexpr Side opposite(Side side) {
    return side == Side::Source ? Side::Result : Side::Source;
}

/// One T for each side.
template <typename T>
struct BothSides {
    T source;
    T result;

    [[nodiscard]] T& operator[](Side side) { return side == Side::Source ? source : result; }
    [[nodiscard]] const T& operator[](Side side) const { return side == Side::Source ? source : result; }

    friend bool operator==(const BothSides&, const BothSides&) = default;
};

/// A conversion, ready to be drawn. Immutable.
struct Scene {
    Conversion conversion;
    BothSides<ShownBuffer> buffers;
    BothSides<std::vector<DeviceAxis>> axes;  ///< A plain side takes its names from the other.
    Side host = Side::Source;                 ///< The result, when a device dump is turned back to plain.
    Statistics sample;                        ///< Of the source: enough to colour it by.

    /// "Host" or "Device".
    [[nodiscard]] std::string_view titleOf(Side side) const { return side == host ? "Host" : "Device"; }
    /// Of the logical axes, as the device's layout has them.
    [[nodiscard]] std::vector<std::string> axisNames() const {
        return logicalAxisNames(buffers[opposite(host)].layout);
    }
};

/// Converts what an ordinary tensor needs, or the start of a huge one. `fill` is the text that the conversion's fill
/// came from: the source's own padding is held to it too. Throws what Converter throws.
[[nodiscard]] Scene makeScene(const Conversion& conversion, const Converter& converter, std::string_view fill = {},
                              const std::stop_token& stop = {});

}  // namespace layoutscope
