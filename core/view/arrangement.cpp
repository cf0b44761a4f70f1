#include "core/view/arrangement.h"

#include <algorithm>

namespace layoutscope {
namespace {

/// Below this many pixels, a plane says less than a list of pixels does.
constexpr std::int64_t kSmallestImagePixels = 65;
constexpr std::int64_t kLongestUnwrappedRow = 32;

bool isImage(const DeviceAxis& height, const DeviceAxis& width) {
    return std::min(height.extent, width.extent) > 4 && height.extent * width.extent >= kSmallestImagePixels;
}

bool areHeightAndWidth(const DeviceAxis& height, const DeviceAxis& width) {
    return height.name == "h" && width.name == "w";
}

}  // namespace

std::optional<std::size_t> Arrangement::colourAxis() const {
    const auto found = std::ranges::find(roles, AxisRole::Colour);
    if (found == roles.end()) return std::nullopt;
    return found - roles.begin();
}

void Arrangement::assign(std::size_t axis, AxisRole role) {
    if (role == AxisRole::Colour) std::ranges::replace(roles, AxisRole::Colour, AxisRole::Tiles);
    roles[axis] = role;
}

Arrangement defaultArrangement(const std::vector<DeviceAxis>& axes, bool preferColour) {
    Arrangement result{std::vector(axes.size(), AxisRole::Slider), Index(axes.size(), 0)};
    std::vector<std::size_t> inward;  // The axes that are longer than 1, innermost first.
    for (std::size_t axis = axes.size(); axis-- > 0;) {
        if (axes[axis].extent == 1) continue;
        inward.push_back(axis);
        result.roles[axis] = AxisRole::Tiles;
    }
    const auto axisAt = [&](std::size_t depth) -> const DeviceAxis& { return axes[inward[depth]]; };
    const auto place = [&](std::size_t depth, AxisRole role) { result.roles[inward[depth]] = role; };
    const auto placeChannels = [&](std::size_t depth) {
        const DeviceAxis& axis = axisAt(depth);
        // Four of anything are common, so only a picture's own channels are taken to end in alpha.
        const bool hasAlpha = axis.extent == 4 && axis.name == "c" && axes.size() == 3 && depth == 0;
        if (preferColour && (axis.extent == 3 || hasAlpha) && axis.name != "d") place(depth, AxisRole::Colour);
    };

    if (inward.size() < 2) {
        if (!inward.empty() && axisAt(0).extent <= kLongestUnwrappedRow) place(0, AxisRole::Columns);
        return result;
    }
    const bool hasThree = inward.size() >= 3;
    const bool channelsLast = hasThree && areHeightAndWidth(axisAt(2), axisAt(1));
    // An image whose layout nobody has named still ends in a few channels.
    if (hasThree && isImage(axisAt(2), axisAt(1)) && (channelsLast || axisAt(0).extent <= 4)) {
        place(2, AxisRole::Rows);
        place(1, AxisRole::Columns);
        placeChannels(0);
        return result;
    }
    place(1, AxisRole::Rows);
    place(0, AxisRole::Columns);
    if (channelsLast) place(2, AxisRole::Rows);
    if (hasThree && areHeightAndWidth(axisAt(1), axisAt(0)) && isImage(axisAt(1), axisAt(0))) placeChannels(2);
    return result;
}

}  // namespace layoutscope
