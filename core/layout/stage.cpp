#include "core/layout/stage.h"

#include <algorithm>

#include "core/layout/strides.h"

namespace layoutscope {
namespace {

using Order = Placement::Order;
using Kind = StageOrigin::Kind;

/// What a swizzle XORs into a placement; 0 for any other.
std::int64_t swizzleKey(const Rearrangement& step, int at, const Index& positions) {
    std::int64_t key = 0;
    for (const int other : step.placements[at].keys) key ^= positions[other];
    return key & (step.extentOf(at) - 1);
}

StageOrigin invertRearrangement(const Rearrangement& step, const Shape& input, const Index& index) {
    Index positions(step.placements.size());
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
        std::int64_t rest = index[axis];
        for (auto at = step.outputs[axis].rbegin(); at != step.outputs[axis].rend(); ++at) {
            positions[*at] = rest % step.extentOf(*at);
            rest /= step.extentOf(*at);
        }
    }

    constexpr std::int64_t kUnset = -1;
    constexpr std::int64_t kDisagree = -2;
    Index elements(step.factors.size(), kUnset);
    for (int at = 0; at < std::ssize(positions); ++at) {
        const Placement& placement = step.placements[at];
        std::int64_t element = positions[at];
        if (placement.order == Order::Flipped) element = step.extentOf(at) - 1 - element;
        if (placement.order == Order::Listed) element = placement.elementAt[element];
        element ^= swizzleKey(step, at, positions);
        std::int64_t& known = elements[placement.factor];
        known = known == kUnset || known == element ? element : kDisagree;
    }

    StageOrigin origin{.index = Index(input.size())};
    for (int axis = 0; axis < std::ssize(input); ++axis) {
        for (const int factor : step.inputs[axis]) {
            if (elements[factor] == kDisagree) return {.kind = Kind::OffDiagonal, .axis = axis};
            origin.index[axis] = origin.index[axis] * step.factors[factor].extent + elements[factor];
        }
        if (origin.index[axis] >= input[axis]) return {.kind = Kind::PaddedAxis, .axis = axis};
    }
    return origin;
}

StageOrigin invertBorder(const Border& border, const Shape& input, const Index& index) {
    StageOrigin origin{.index = index};
    for (int axis = 0; axis < std::ssize(input); ++axis) {
        std::int64_t& position = origin.index[axis];
        position -= border.before[axis];
        if (position >= 0 && position < input[axis]) continue;
        if (border.mode == Border::Mode::Constant) return {.kind = Kind::Border, .axis = axis};
        position = repeatedPosition(border.mode, position, input[axis]);
        origin.kind = Kind::Copy;
        origin.axis = axis;
    }
    return origin;
}

}  // namespace

bool Stage::sharesSlots() const {
    const auto* strides = std::get_if<Strides>(&step);
    return strides != nullptr && strides->offsetCount < elementCount(input.shape);
}

Index placementPositions(const Rearrangement& step, const Index& index) {
    Index elements(step.factors.size());
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
        std::int64_t rest = index[axis];
        for (auto factor = step.inputs[axis].rbegin(); factor != step.inputs[axis].rend(); ++factor) {
            elements[*factor] = rest % step.factors[*factor].extent;
            rest /= step.factors[*factor].extent;
        }
    }
    Index positions(step.placements.size());
    for (int at = 0; at < std::ssize(positions); ++at) {
        const Placement& placement = step.placements[at];
        positions[at] = elements[placement.factor];
        if (placement.order == Order::Flipped) positions[at] = step.extentOf(at) - 1 - positions[at];
        if (placement.order == Order::Listed) positions[at] = placement.positionOf[positions[at]];
    }
    for (int at = 0; at < std::ssize(positions); ++at) positions[at] ^= swizzleKey(step, at, positions);
    return positions;
}

std::int64_t repeatedPosition(Border::Mode mode, std::int64_t position, std::int64_t extent) {
    if (mode == Border::Mode::Replicate) return std::clamp<std::int64_t>(position, 0, extent - 1);
    if (position < 0) return -position;
    return position < extent ? position : 2 * (extent - 1) - position;
}

Index applyStage(const Stage& stage, const Index& index) {
    if (const auto* strides = std::get_if<Strides>(&stage.step)) return {stridedOffset(*strides, index)};
    Index result(stage.output.shape.size());
    if (const auto* border = std::get_if<Border>(&stage.step)) {
        for (std::size_t axis = 0; axis < index.size(); ++axis) result[axis] = index[axis] + border->before[axis];
        return result;
    }
    const auto& step = std::get<Rearrangement>(stage.step);
    const Index positions = placementPositions(step, index);
    for (std::size_t axis = 0; axis < result.size(); ++axis) {
        for (const int at : step.outputs[axis]) result[axis] = result[axis] * step.extentOf(at) + positions[at];
    }
    return result;
}

StageOrigin invertStage(const Stage& stage, const Index& index) {
    if (const auto* border = std::get_if<Border>(&stage.step)) return invertBorder(*border, stage.input.shape, index);
    if (const auto* strides = std::get_if<Strides>(&stage.step)) {
        std::optional<Index> element = stridedElement(*strides, stage.input.shape, index[0]);
        return element ? StageOrigin{.index = std::move(*element)} : StageOrigin{.kind = Kind::Gap};
    }
    return invertRearrangement(std::get<Rearrangement>(stage.step), stage.input.shape, index);
}

}  // namespace layoutscope
