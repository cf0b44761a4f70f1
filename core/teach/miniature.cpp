#include "core/teach/miniature.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "core/layout/pasted.h"
#include "core/layout/pasted/surroundings.h"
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

/// How far apart a merge puts the positions of each piece, innermost first, as the split that follows it sees that.
/// Past the split's own rows, it only matters whether they are whole rows apart.
Shape mergedPitches(const Step& merge, const Step& split) {
    const std::int64_t row = elementCount(shapeOf(split.after)) / std::max<std::int64_t>(split.after[0].extent, 1);
    Shape pitches;
    std::int64_t pitch = 1;
    for (const DeviceAxis& piece : merge.before | std::views::reverse) {
        if (piece.extent > 1) pitches.push_back(pitch <= row || row == 0 ? pitch : row + 1 + pitch % row);
        pitch *= piece.extent;
    }
    return pitches;
}

/// Each stride and its extent, innermost first, without the last extent.
Shape stridedPitches(const Step& scatter) {
    std::multimap<std::int64_t, std::int64_t> extents;
    for (std::size_t axis = 0; axis < scatter.before.size(); ++axis) {
        if (scatter.before[axis].extent > 1)
            extents.emplace(std::abs(scatter.strides.strideElems[axis]), scatter.before[axis].extent);
    }
    Shape pitches;
    for (const auto& [stride, extent] : extents) pitches.insert(pitches.end(), {stride, extent});
    if (!pitches.empty()) pitches.pop_back();
    return pitches;
}

/// Strides, and a swizzle of offsets, are meant for rows of one length. This is what a smaller shape must keep of it.
Shape pitchesOf(const Layout& layout) {
    const std::vector<Step> steps = stepsInto(layout);
    for (std::size_t at = 0; at < steps.size(); ++at) {
        const Step& step = steps[at];
        if (step.kind == Step::Kind::Scatter) return stridedPitches(step);
        if (step.kind != Step::Kind::Merge || step.after.size() != 1) continue;
        for (std::size_t later = at; later < steps.size(); ++later) {
            if (steps[later].kind == Step::Kind::Split) return mergedPitches(step, steps[later]);
        }
    }
    return {};
}

/// The outermost axes may go.
bool keepsPitches(const Layout& smaller, const Layout& layout) {
    const Shape kept = pitchesOf(smaller);
    const Shape all = pitchesOf(layout);
    return std::ranges::mismatch(kept, all).in1 == kept.end();
}

/// Largest first. Halves keep what divides an extent, and the others are a little past the usual blocks.
std::set<std::int64_t, std::greater<>> smallerExtents(std::int64_t extent, std::int64_t least) {
    std::set<std::int64_t, std::greater<>> extents{1,  2,  3,  4,  6,   8,   12,  16,  20,        24,
                                                   32, 40, 64, 72, 128, 136, 256, 512, extent / 2};
    std::erase_if(extents, [&](std::int64_t other) { return other >= extent || other < least; });
    return extents;
}

/// Pasted text holds its shape, but the chain that it stands for takes others too.
std::string resizableText(const Layout& layout) {
    return std::ranges::any_of(stageTexts(layout.text()), isPasted) ? layout.pattern() : layout.text();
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
                const LayoutPair candidate{Layout::make(resizableText(pair.source), smaller, conversion.source.dtype()),
                                           Layout::make(resizableText(pair.target), smaller, conversion.dtype)};
                if (slotsOf(candidate) >= slotsOf(pair) || (keepSteps && signatureOf(candidate) != signature)) continue;
                if (!keepsPitches(candidate.source, pair.source) || !keepsPitches(candidate.target, pair.target))
                    continue;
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
    LayoutPair whole{conversion.source.layout(), conversion.layout};
    LayoutPair pair = whole;
    if (slotsOf(pair) <= kSmallSlots) return pair;
    while (slotsOf(pair) > kWantedSlots && shrink(pair, conversion, true)) continue;
    while (slotsOf(pair) > kCrowdedSlots && shrink(pair, conversion, false)) continue;
    // Where most slots are fixed padding, a smaller shape only loses elements.
    if (slotsOf(whole) <= kCrowdedSlots && 4 * slotsOf(pair) > 3 * slotsOf(whole)) return whole;
    if (slotsOf(pair) > kMostDrawnSlots) return std::nullopt;
    return pair;
}

}  // namespace layoutscope::teach
