#include "core/teach/miniature.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/teach/steps.h"

namespace layoutscope::teach {
namespace {

/// A tensor of up to this many slots is shown as it is.
constexpr std::int64_t kSmallSlots = 2048;
/// A larger one shrinks towards this many.
constexpr std::int64_t kWantedSlots = 600;
/// Past this many, it shrinks even if that loses a step.
constexpr std::int64_t kCrowdedSlots = 8192;

/// No step has more slots than the end that it leads to.
std::int64_t slotsOf(const LayoutPair& pair) {
    return std::max(pair.source.slotCount(), pair.target.slotCount());
}

/// What a smaller shape should keep: the steps, which axes are padded, and which are longer than 1.
std::string signatureOf(const LayoutPair& pair) {
    std::string signature;
    for (const Step& step : stepsBetween(pair.source, pair.target)) {
        signature += titleOf(step);
        for (const DeviceAxis& axis : step.after) signature += axis.extent > 1 ? '+' : '1';
    }
    return signature;
}

/// Largest first. Halves keep what divides an extent, and the others are a little past the usual blocks.
std::set<std::int64_t, std::greater<>> smallerExtents(std::int64_t extent, std::int64_t least) {
    std::set<std::int64_t, std::greater<>> extents{1,  2,  3,  4,  6,   8,   12,  16,  20,        24,
                                                   32, 40, 64, 72, 128, 136, 256, 512, extent / 2};
    std::erase_if(extents, [&](std::int64_t other) { return other >= extent || other < least; });
    return extents;
}

/// Shortens the longest axis that can be. False if none can.
bool shrink(LayoutPair& pair, const Conversion& conversion, bool keepSteps) {
    const Shape shape = pair.source.shape();
    const std::string signature = signatureOf(pair);
    std::vector<std::size_t> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::sort(axes, {}, [&](std::size_t axis) { return std::pair(-shape[axis], axis); });
    for (const std::size_t axis : axes) {
        for (const std::int64_t extent : smallerExtents(shape[axis], keepSteps ? 2 : 1)) {
            Shape smaller = shape;
            smaller[axis] = extent;
            try {
                const LayoutPair candidate{Layout::make(pair.source.text(), smaller, conversion.source.dtype()),
                                           Layout::make(pair.target.text(), smaller, conversion.dtype)};
                if (slotsOf(candidate) >= slotsOf(pair) || (keepSteps && signatureOf(candidate) != signature)) continue;
                pair = candidate;
                return true;
            } catch (const Error&) {
                continue;  // A layout does not take this extent.
            }
        }
    }
    return false;
}

}  // namespace

std::optional<LayoutPair> miniatureOf(const Conversion& conversion) {
    LayoutPair pair{conversion.source.layout(), conversion.layout};
    if (slotsOf(pair) <= kSmallSlots) return pair;
    while (slotsOf(pair) > kWantedSlots && shrink(pair, conversion, true)) continue;
    while (slotsOf(pair) > kCrowdedSlots && shrink(pair, conversion, false)) continue;
    if (slotsOf(pair) > kMostDrawnSlots) return std::nullopt;
    return pair;
}

}  // namespace layoutscope::teach
