#include "core/teach/storyboard.h"

#include <fmt/core.h>

#include <algorithm>

namespace layoutscope::teach {
namespace {

using Kind = Step::Kind;

void fillCells(Storyboard& board, const Layout& source) {
    for (std::int64_t slot = 0; slot < source.slotCount(); ++slot) {
        const std::optional<Index> index = source.indexAt(slot);
        board.frames.front().elements.push_back(index ? flatten(board.shape, *index) : Frame::kNone);
    }
    for (std::size_t at = 0; at < board.steps.size(); ++at) {
        const Step& step = board.steps[at];
        const Shape before = shapeOf(step.before);
        const Shape after = shapeOf(step.after);
        Frame& frame = board.frames[at + 1];
        for (std::int64_t cell = 0, count = elementCount(after); cell < count; ++cell) {
            const std::optional<Index> origin = step.originOf(unflatten(after, cell));
            frame.origins.push_back(origin ? flatten(before, *origin) : Frame::kNone);
            frame.elements.push_back(origin ? board.frames[at].elements[frame.origins.back()] : Frame::kNone);
        }
    }
}

/// One that was merged and split again lists every logical axis of the whole. This keeps those that change along it.
DeviceAxis narrowedAxis(const Storyboard& board, const Frame& frame, std::size_t axis) {
    DeviceAxis narrowed = frame.axes[axis];
    if (frame.elements.empty() || narrowed.extent < 2) return narrowed;
    const std::int32_t first = frame.elements.front();
    const std::int32_t second = frame.elements[denseStrides(shapeOf(frame.axes))[axis]];
    if (first == Frame::kNone || second == Frame::kNone || first == second) return narrowed;
    std::erase_if(narrowed.logicalAxes, [&](int logical) {
        return unflatten(board.shape, first)[logical] == unflatten(board.shape, second)[logical];
    });
    return narrowed;
}

/// The axis that is reordered within itself, or else the innermost one of the side that is not row-major.
int keyAxisOf(const Storyboard& board, bool targetIsPlain) {
    NamedAxes candidates = targetIsPlain ? board.frames.front().axes : board.frames.back().axes;
    for (std::size_t at = 0; at < board.steps.size(); ++at) {
        const Step& step = board.steps[at];
        if (step.kind == Kind::Flip || step.kind == Kind::Shuffle || step.kind == Kind::Swizzle) {
            candidates.push_back(narrowedAxis(board, board.frames[at], step.axis));
        }
    }
    int key = -1;
    for (const DeviceAxis& axis : candidates) {
        for (const int logical : axis.logicalAxes) {
            if (axis.extent > 1 && board.shape[logical] > 1) key = logical;
        }
    }
    return key;
}

}  // namespace

Storyboard makeStoryboard(const Conversion& conversion) {
    const std::optional<LayoutPair> miniature = miniatureOf(conversion);
    const auto [source, target] = miniature.value_or(LayoutPair{conversion.source.layout(), conversion.layout});
    Storyboard board{.shape = source.shape(), .steps = stepsBetween(source, target), .drawable = miniature.has_value()};

    const bool targetIsPlain = stepsInto(target).empty();
    const char* subject =
        board.shape == conversion.layout.shape() ? "The tensor as stored" : "A smaller tensor stored alike";
    const char* outlook = board.steps.empty() ? "The target has the same order, so there is nothing to move."
                                              : "Memory runs through each block in turn.";
    board.frames.push_back({.title = "Start",
                            .sentence = fmt::format("{}, {}. {}", subject, shapeText(source.deviceShape()), outlook),
                            .axes = board.steps.empty() ? deviceAxes(target) : board.steps.front().before});
    for (const Step& step : board.steps) {
        board.frames.push_back({.title = titleOf(step), .sentence = sentenceOf(step), .axes = step.after});
    }
    if (board.drawable) fillCells(board, source);
    board.keyAxis = keyAxisOf(board, targetIsPlain);
    if (board.keyAxis >= 0) board.keyName = logicalAxisNames(source, target)[board.keyAxis];
    return board;
}

}  // namespace layoutscope::teach
