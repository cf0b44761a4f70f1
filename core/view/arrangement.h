#pragma once

#include <optional>
#include <vector>

#include "core/layout/description.h"

namespace layoutscope {

/// Where an axis goes on screen. Axes that share a role nest in memory order.
enum class AxisRole {
    Rows,
    Columns,
    Tiles,   ///< Side by side, wrapping like text.
    Slider,  ///< One position at a time.
    Colour,  ///< Three positions as red, green and blue.
};

/// How the axes of one buffer are laid on a plane.
struct Arrangement {
    std::vector<AxisRole> roles;
    Index pinned;            ///< The position of each slider, and the channel that pointing at a colour means.
    bool blueFirst = false;  ///< The colour axis holds blue, green and red.

    [[nodiscard]] std::optional<std::size_t> colourAxis() const;
    /// Gives an axis a role. At most one axis is the colour, so the one that was becomes tiles.
    void assign(std::size_t axis, AxisRole role);

    friend bool operator==(const Arrangement&, const Arrangement&) = default;
};

/// Shows every slot at once, in the way that suits the layout: an image as planes (or in colour, if `preferColour`
/// and it has three channels), a small channels-last tensor as one pixel to a row, and anything else as tiles of its
/// two innermost axes.
[[nodiscard]] Arrangement defaultArrangement(const std::vector<DeviceAxis>& axes, bool preferColour);

}  // namespace layoutscope
