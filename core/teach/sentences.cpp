// What each step does, in words.

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/teach/steps.h"

namespace layoutscope::teach {
namespace {

using Kind = Step::Kind;

/// "a", "a and b", "a, b and c".
std::string listed(std::vector<std::string> items) {
    if (items.size() < 2) return join(items, "");
    const std::string last = items.back();
    items.pop_back();
    return join(items, ", ") + " and " + last;
}

/// The axes that a pad, a crop, a split or a merge changes, on the side where they are whole.
std::vector<std::size_t> changedAxes(const Step& step) {
    std::vector<std::size_t> axes;
    const bool resizes = step.kind == Kind::Pad || step.kind == Kind::Crop;
    for (std::size_t axis = 0; axis < (resizes ? step.before.size() : step.list.size()); ++axis) {
        if (resizes ? step.before[axis].extent != step.after[axis].extent : step.list[axis] > 1) axes.push_back(axis);
    }
    return axes;
}

std::string resizeSentence(const Step& step) {
    std::vector<std::string> changes;
    for (const std::size_t axis : changedAxes(step)) {
        const std::int64_t before = step.border.before[axis];
        changes.push_back(
            fmt::format("{} from {} to {}{}", step.before[axis].name, step.before[axis].extent, step.after[axis].extent,
                        before == 0 ? "" : fmt::format(" ({} before, {} after)", before, step.border.after[axis])));
    }
    if (step.kind == Kind::Crop) return fmt::format("Crop {}, which drops the padding.", listed(changes));
    const char* contents = step.border.mode == Border::Mode::Constant  ? "hold the fill value"
                           : step.border.mode == Border::Mode::Reflect ? "mirror the elements beside the edge"
                                                                       : "repeat the element at the edge";
    return fmt::format("Pad {}. The new slots {}.", listed(changes), contents);
}

std::string reshapeSentence(const Step& step) {
    const bool splits = step.kind == Kind::Split;
    const NamedAxes& wholes = splits ? step.before : step.after;
    const NamedAxes& pieces = splits ? step.after : step.before;
    const auto groups = step.groups();
    std::vector<std::string> changes;
    for (const std::size_t axis : changedAxes(step)) {
        std::vector<std::string> names;
        std::vector<std::string> extents;
        for (const std::size_t piece : groups[axis]) {
            names.push_back(pieces[piece].name);
            extents.push_back(std::to_string(pieces[piece].extent));
        }
        const std::string parts = fmt::format("{} ({})", join(names, " × "), join(extents, " × "));
        changes.push_back(splits ? fmt::format("{} into {}", wholes[axis].name, parts)
                                 : fmt::format("{} into one axis of {}", parts, wholes[axis].extent));
    }
    std::string text = changes.empty() ? "" : fmt::format("{} {}. ", splits ? "Split" : "Merge", listed(changes));
    if (const auto units = std::ranges::count(step.list, 0); units > 0) {
        text += fmt::format("{} {} of size 1. ", splits ? "Drop" : "Add",
                            units == 1 ? "an axis" : fmt::format("{} axes", units));
    }
    return text + "Nothing moves in memory.";
}

std::string permuteSentence(const Step& step) {
    std::vector<std::string> names;
    std::vector<std::int64_t> longAxes;
    for (const std::int64_t axis : step.list) {
        names.push_back(step.before[axis].name);
        if (step.before[axis].extent > 1) longAxes.push_back(axis);
    }
    const std::string text = fmt::format("Reorder the axes to {}. ", join(names, ", "));
    if (std::ranges::is_sorted(longAxes))
        return text + "Only axes of size 1 pass the others, so nothing moves in memory.";
    const std::int64_t wasInnermost = std::ranges::max(longAxes);
    const DeviceAxis& innermost = step.before[longAxes.back()];
    if (wasInnermost == longAxes.back()) {
        return text +
               fmt::format("Runs of {} along {} stay together, and change places.", innermost.extent, innermost.name);
    }
    return text + fmt::format("Memory now runs along {}, where it ran along {}.", innermost.name,
                              step.before[wasInnermost].name);
}

std::string stridesSentence(const Step& step) {
    const bool scatters = step.kind == Kind::Scatter;
    const NamedAxes& axes = scatters ? step.before : step.after;
    std::vector<std::string> terms;
    if (step.strides.start != 0) terms.push_back(std::to_string(step.strides.start));
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
        terms.push_back(fmt::format("{} × {}", axes[axis].name, step.strides.strideElems[axis]));
    std::string text = fmt::format("{} the offset {}.", scatters ? "Put each element at" : "Take each element from",
                                   join(terms, " + "));
    if (step.strides.offsetCount < elementCount(shapeOf(axes))) text += " Several elements have the same offset.";
    if (step.strides.offsetCount < (scatters ? step.after : step.before)[0].extent) text += " The gaps are padding.";
    return text;
}

}  // namespace

std::string titleOf(const Step& step) {
    const auto naming = [&](const char* verb, const NamedAxes& axes) {
        std::vector<std::string> names;
        for (const std::size_t axis : changedAxes(step)) names.push_back(axes[axis].name);
        return names.empty() ? "Reshape" : fmt::format("{} {}", verb, join(names, ", "));
    };
    // clang-format off
    switch (step.kind) {
        case Kind::Pad: return naming("Pad", step.before);
        case Kind::Crop: return naming("Crop", step.before);
        case Kind::Split: return naming("Split", step.before);
        case Kind::Merge: return naming("Merge", step.after);
        case Kind::Permute: return "Permute";
        case Kind::Flip: return "Flip " + step.before[step.axis].name;
        case Kind::Shuffle: return "Shuffle " + step.before[step.axis].name;
        case Kind::Swizzle: return "Swizzle " + step.before[step.axis].name;
        case Kind::Diagonal: return "Diagonal";
        case Kind::TakeDiagonal: return "Take diagonal";
        case Kind::Scatter: return "Scatter by strides";
        case Kind::Gather: return "Gather by strides";
    }
    // clang-format on
    return {};
}

std::string sentenceOf(const Step& step) {
    if (step.kind == Kind::Pad || step.kind == Kind::Crop) return resizeSentence(step);
    if (step.kind == Kind::Split || step.kind == Kind::Merge) return reshapeSentence(step);
    if (step.kind == Kind::Permute) return permuteSentence(step);
    if (step.kind == Kind::Scatter || step.kind == Kind::Gather) return stridesSentence(step);

    const std::string& name = step.before[step.axis].name;
    const std::int64_t extent = step.before[step.axis].extent;
    switch (step.kind) {
        case Kind::Flip:
            return fmt::format("Flip {}: position i takes the element at {} − i.", name, extent - 1);
        case Kind::Shuffle:
            return fmt::format("Shuffle {}: each of its {} positions takes the element that a list names.", name,
                               extent);
        case Kind::Swizzle:
            if (step.wrapsKey()) {
                return fmt::format(
                    "Swizzle {0}: position {0} takes the element at {0} XOR ({1} mod {2}), so {2} values of {1} in a "
                    "row "
                    "each have an order of their own.",
                    name, step.before[step.key].name, extent);
            }
            return fmt::format(
                "Swizzle {0}: position {0} takes the element at {0} XOR {1}, so each {1} has an order of its own.",
                name, step.before[step.key].name);
        case Kind::Diagonal:
            return fmt::format("Lay {0} along the diagonal of a {1} × {1} block. The rest of the block is padding.",
                               name, extent);
        default:
            return fmt::format("Keep the diagonal of each {0} × {0} block, which drops the padding around it.", extent);
    }
}

}  // namespace layoutscope::teach
