#include "core/layout/description.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/base/text.h"
#include "core/layout/stage.h"

namespace layoutscope {
namespace {

/// "((1·4 + 2)·6 + 3)", leaving out axes of size 1.
std::string hornerText(const Shape& extents, const Index& positions) {
    std::string text;
    int terms = 0;
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
        if (extents[axis] == 1) continue;
        if (terms > 1) text = fmt::format("({})", text);
        if (terms++ > 0) text += fmt::format("·{} + ", extents[axis]);
        text += std::to_string(positions[axis]);
    }
    return terms > 1 ? text : std::string();
}

void addSplitLines(const Rearrangement& step, const Index& index, Index& elements, std::vector<std::string>& lines) {
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
        const std::vector<int>& factors = step.inputs[axis];
        std::int64_t inner = 1;
        for (const int factor : factors) inner *= step.factors[factor].extent;
        for (const int factor : factors) {
            const auto& [name, extent] = step.factors[factor];
            inner /= extent;
            elements[factor] = index[axis] / inner % extent;
            if (factors.size() == 1) continue;
            const std::string divide = factor == factors.back() ? "" : fmt::format(" / {}", inner);
            const std::string wrap = factor == factors.front() ? "" : fmt::format(" % {}", extent);
            lines.push_back(fmt::format("{} = {}{}{} = {}", name, index[axis], divide, wrap, elements[factor]));
        }
    }
}

void addRearrangementLines(const Stage& stage, const Index& index, std::vector<std::string>& lines) {
    const auto& step = std::get<Rearrangement>(stage.step);
    Index elements(step.factors.size());
    addSplitLines(step, index, elements, lines);

    const Index positions = placementPositions(step, index);
    for (int at = 0; at < std::ssize(positions); ++at) {
        const Placement& placement = step.placements[at];
        const std::int64_t element = elements[placement.factor];
        std::string how;
        if (placement.order == Placement::Order::Same) continue;
        if (placement.order == Placement::Order::Flipped) how = fmt::format("{} - {}", step.extentOf(at) - 1, element);
        if (placement.order == Placement::Order::Listed) how = fmt::format("place of {} in the list", element);
        if (placement.order == Placement::Order::Swizzled) how = std::to_string(element);
        for (const int key : placement.keys) {
            how += step.extentOf(key) > step.extentOf(at)
                       ? fmt::format(" XOR ({} % {})", positions[key], step.extentOf(at))
                       : fmt::format(" XOR {}", positions[key]);
        }
        lines.push_back(fmt::format("{}′ = {} = {}", step.factors[placement.factor].name, how, positions[at]));
    }

    for (std::size_t axis = 0; axis < step.outputs.size(); ++axis) {
        Shape extents;
        Index merged;
        for (const int at : step.outputs[axis]) {
            extents.push_back(step.extentOf(at));
            merged.push_back(positions[at]);
        }
        const std::string sum = hornerText(extents, merged);
        if (!sum.empty())
            lines.push_back(fmt::format("{} = {} = {}", stage.output.names[axis], sum, flatten(extents, merged)));
    }
}

std::string stridesLine(const Strides& step, const Index& index, std::int64_t offset) {
    std::vector<std::string> terms;
    if (step.start != 0) terms.push_back(std::to_string(step.start));
    for (std::size_t axis = 0; axis < index.size(); ++axis)
        terms.push_back(fmt::format("{}·{}", index[axis], step.strideElems[axis]));
    return fmt::format("offset = {} = {}", join(terms, " + "), offset);
}

std::string gapNote(const Stage& stage) {
    const auto& step = std::get<Strides>(stage.step);
    if (step.offsetCount == stage.output.shape[0]) return {};
    return fmt::format("the strides {} leave gaps", shapeText(step.strideElems));
}

std::string paddedAxisNote(const Stage& stage, std::size_t axis) {
    const auto& step = std::get<Rearrangement>(stage.step);
    std::int64_t padded = 1;
    for (const int factor : step.inputs[axis]) padded *= step.factors[factor].extent;
    const std::int64_t extent = stage.input.shape[axis];
    return padded == extent ? "" : fmt::format("{}: {} padded to {}", stage.input.names[axis], extent, padded);
}

std::string diagonalNote(const Stage& stage, std::size_t axis) {
    const auto& step = std::get<Rearrangement>(stage.step);
    for (const int factor : step.inputs[axis]) {
        if (step.factors[factor].extent > 1 && std::ranges::count(step.placements, factor, &Placement::factor) > 1) {
            return fmt::format("{}: data only on the diagonal of {}", stage.input.names[axis],
                               step.factors[factor].name);
        }
    }
    return {};
}

std::string borderNote(const Stage& stage, std::size_t axis) {
    const auto& border = std::get<Border>(stage.step);
    if (border.before[axis] + border.after[axis] == 0) return {};
    const char* kind = border.mode == Border::Mode::Reflect ? "reflected " : "replicated ";
    return fmt::format("{}: {}border of {} + {}", stage.input.names[axis],
                       border.mode == Border::Mode::Constant ? "" : kind, border.before[axis], border.after[axis]);
}

}  // namespace

std::vector<std::string> logicalAxisNames(const Layout& layout) {
    return layout.stages().front().input.names;
}

std::vector<DeviceAxis> deviceAxes(const Layout& layout) {
    std::vector<std::vector<int>> origins;
    origins.reserve(layout.shape().size());
    for (int axis = 0; axis < std::ssize(layout.shape()); ++axis) origins.push_back({axis});
    for (const Stage& stage : layout.stages()) {
        const auto* step = std::get_if<Rearrangement>(&stage.step);
        if (std::holds_alternative<Strides>(stage.step)) {
            origins.assign(1, std::vector<int>(layout.shape().size()));
            std::iota(origins[0].begin(), origins[0].end(), 0);
        }
        if (step == nullptr) continue;
        std::vector<std::vector<int>> ofFactor(step->factors.size());
        for (std::size_t axis = 0; axis < origins.size(); ++axis) {
            for (const int factor : step->inputs[axis]) ofFactor[factor] = origins[axis];
        }
        origins.assign(step->outputs.size(), {});
        for (std::size_t axis = 0; axis < origins.size(); ++axis) {
            for (const int at : step->outputs[axis]) {
                for (const int logical : ofFactor[step->placements[at].factor]) {
                    if (std::ranges::count(origins[axis], logical) == 0) origins[axis].push_back(logical);
                }
            }
        }
    }
    const Axes& output = layout.stages().back().output;
    std::vector<DeviceAxis> axes;
    axes.reserve(origins.size());
    for (std::size_t axis = 0; axis < origins.size(); ++axis)
        axes.push_back({output.names[axis], output.shape[axis], origins[axis]});
    return axes;
}

std::vector<std::string> paddingNotes(const Layout& layout) {
    std::vector<std::string> notes;
    for (const Stage& stage : layout.stages()) {
        if (std::holds_alternative<Strides>(stage.step)) {
            notes.push_back(gapNote(stage));
            continue;
        }
        for (std::size_t axis = 0; axis < stage.input.shape.size(); ++axis) {
            if (std::holds_alternative<Border>(stage.step)) {
                notes.push_back(borderNote(stage, axis));
            } else {
                notes.push_back(paddedAxisNote(stage, axis));
                notes.push_back(diagonalNote(stage, axis));
            }
        }
    }
    std::erase(notes, "");
    return notes;
}

std::string slotNote(const Layout& layout, std::int64_t slot) {
    using Kind = StageOrigin::Kind;
    std::string copied;
    Index index = unflatten(layout.deviceShape(), slot);
    for (const Stage& stage : layout.stages() | std::views::reverse) {
        StageOrigin origin = invertStage(stage, index);
        if (origin.kind == Kind::PaddedAxis) return paddedAxisNote(stage, origin.axis);
        if (origin.kind == Kind::OffDiagonal) return diagonalNote(stage, origin.axis);
        if (origin.kind == Kind::Border) return borderNote(stage, origin.axis);
        if (origin.kind == Kind::Gap) return gapNote(stage);
        if (origin.kind == Kind::Copy) copied = borderNote(stage, origin.axis);
        index = std::move(origin.index);
    }
    return copied.empty() ? copied : fmt::format("a copy of {} ({})", shapeText(index), copied);
}

std::vector<std::string> formulaFor(const Layout& layout, const Index& index) {
    std::vector<std::string> lines;
    Index at = index;
    for (const Stage& stage : layout.stages()) {
        const Index next = applyStage(stage, at);
        if (std::holds_alternative<Rearrangement>(stage.step)) {
            addRearrangementLines(stage, at, lines);
        } else if (const auto* strides = std::get_if<Strides>(&stage.step)) {
            lines.push_back(stridesLine(*strides, at, next[0]));
        } else {
            for (std::size_t axis = 0; axis < at.size(); ++axis) {
                if (next[axis] == at[axis]) continue;
                lines.push_back(fmt::format("{}′ = {} + {} = {}", stage.input.names[axis], at[axis],
                                            next[axis] - at[axis], next[axis]));
            }
        }
        at = next;
    }
    const std::string sum = hornerText(layout.deviceShape(), at);
    lines.push_back(fmt::format("{} = {}", sum.empty() ? "slot" : sum, flatten(layout.deviceShape(), at)));
    return lines;
}

}  // namespace layoutscope
