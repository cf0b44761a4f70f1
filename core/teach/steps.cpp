#include "core/teach/steps.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/layout/strides.h"

namespace layoutscope::teach {
namespace {

using Kind = Step::Kind;
using Order = Placement::Order;

/// Past this many, pieces of size 1 are left out, because NumPy limits an array's rank.
constexpr std::size_t kMostPieces = 16;

std::vector<std::int64_t> inverseOf(const std::vector<std::int64_t>& permutation) {
    std::vector<std::int64_t> inverse(permutation.size());
    for (std::int64_t at = 0; at < std::ssize(permutation); ++at) inverse[permutation[at]] = at;
    return inverse;
}

Step undone(Step step) {
    constexpr std::pair<Kind, Kind> kOpposites[] = {{Kind::Pad, Kind::Crop},
                                                    {Kind::Split, Kind::Merge},
                                                    {Kind::Merge, Kind::Split},
                                                    {Kind::Diagonal, Kind::TakeDiagonal},
                                                    {Kind::Scatter, Kind::Gather}};
    std::swap(step.before, step.after);
    if (step.kind == Kind::Permute || step.kind == Kind::Shuffle) step.list = inverseOf(step.list);
    const auto* opposite = std::ranges::find(kOpposites, step.kind, &std::pair<Kind, Kind>::first);
    if (opposite != std::end(kOpposites)) step.kind = opposite->second;
    return step;
}

bool changesRank(const Step& reshape) {
    return std::ranges::any_of(reshape.list, [](std::int64_t pieces) { return pieces != 1; });
}

class StepWriter {
public:
    explicit StepWriter(const Layout& layout) {
        const std::vector<std::string> names = logicalAxisNames(layout);
        for (int axis = 0; axis < std::ssize(names); ++axis)
            m_axes.push_back({names[axis], layout.shape()[axis], {axis}});
        const std::vector<Stage>& stages = layout.stages();
        for (std::size_t at = 0; at < stages.size(); ++at) {
            const Stage& stage = stages[at];
            if (const auto* border = std::get_if<Border>(&stage.step)) {
                pad(*border);
            } else if (const auto* strides = std::get_if<Strides>(&stage.step)) {
                scatter(*strides, stage.output, layout.shape().size());
            } else {
                // An axis of size 1 that is added here has no name until the next stage gives it one.
                std::vector<std::string> outputNames = stage.output.names;
                for (std::size_t axis = 0; at + 1 < stages.size() && axis < outputNames.size(); ++axis) {
                    if (outputNames[axis] == "1") outputNames[axis] = stages[at + 1].input.names[axis];
                }
                rearrange(std::get<Rearrangement>(stage.step), outputNames);
            }
        }
    }

    std::vector<Step> take() { return std::move(m_steps); }

private:
    void add(Step step, bool changesAnything = true) {
        step.before = std::exchange(m_axes, step.after);
        if (changesAnything) m_steps.push_back(std::move(step));
    }

    void pad(const Border& border) {
        Step step{.kind = Kind::Pad, .after = m_axes, .border = border};
        for (std::size_t axis = 0; axis < m_axes.size(); ++axis) {
            step.after[axis].extent += border.before[axis] + border.after[axis];
        }
        add(step, shapeOf(step.after) != shapeOf(m_axes));
    }

    void scatter(const Strides& strides, const Axes& output, std::size_t logicalRank) {
        Step step{.kind = Kind::Scatter, .strides = strides};
        step.after.push_back({output.names[0], output.shape[0], std::vector<int>(logicalRank)});
        std::iota(step.after[0].logicalAxes.begin(), step.after[0].logicalAxes.end(), 0);
        add(step);
    }

    void rearrange(const Rearrangement& pattern, const std::vector<std::string>& outputNames) {
        padToBlocks(pattern);
        const std::vector<int> factors = split(pattern);
        const std::vector<int> placements = formDiagonals(pattern, factors);
        reorderWithinAxes(pattern, placements);
        permute(placements);
        merge(pattern, placements, outputNames);
    }

    void padToBlocks(const Rearrangement& pattern) {
        Border border{.before = Shape(m_axes.size())};
        for (std::size_t axis = 0; axis < m_axes.size(); ++axis) {
            std::int64_t padded = 1;
            for (const int factor : pattern.inputs[axis]) padded *= pattern.factors[factor].extent;
            border.after.push_back(padded - m_axes[axis].extent);
        }
        pad(border);
    }

    /// Returns the factor that each axis then is.
    std::vector<int> split(const Rearrangement& pattern) {
        Step step{.kind = Kind::Split, .list = Shape(m_axes.size())};
        std::vector<int> factors;
        for (std::size_t axis = 0; axis < m_axes.size(); ++axis) {
            for (const int factor : pattern.inputs[axis]) {
                const auto& [name, extent] = pattern.factors[factor];
                if (extent == 1 && pattern.placements.size() > kMostPieces) continue;
                factors.push_back(factor);
                step.after.push_back({name, extent, m_axes[axis].logicalAxes});
                ++step.list[axis];
            }
        }
        add(step, changesRank(step));
        return factors;
    }

    /// Returns the placement that each axis then is.
    std::vector<int> formDiagonals(const Rearrangement& pattern, const std::vector<int>& factors) {
        std::vector<int> placements;
        for (const int factor : factors) {
            const std::size_t first = placements.size();
            for (int at = 0; at < std::ssize(pattern.placements); ++at) {
                if (pattern.placements[at].factor != factor) continue;
                if (placements.size() > first) {
                    Step step{.kind = Kind::Diagonal, .after = m_axes, .axis = placements.size() - 1};
                    step.after.insert(step.after.begin() + std::ssize(placements), m_axes[step.axis])->name += "′";
                    add(step);
                }
                placements.push_back(at);
            }
        }
        return placements;
    }

    /// A swizzle's key counts after its own flip or list, so swizzles come last.
    void reorderWithinAxes(const Rearrangement& pattern, const std::vector<int>& placements) {
        for (std::size_t axis = 0; axis < placements.size(); ++axis) {
            const Placement& placement = pattern.placements[placements[axis]];
            if (placement.order != Order::Flipped && placement.order != Order::Listed) continue;
            const Kind kind = placement.order == Order::Flipped ? Kind::Flip : Kind::Shuffle;
            add({.kind = kind, .after = m_axes, .list = placement.elementAt, .axis = axis}, m_axes[axis].extent > 1);
        }
        for (std::size_t axis = 0; axis < placements.size(); ++axis) {
            for (const int placement : pattern.placements[placements[axis]].keys) {
                if (pattern.extentOf(placement) < 2) continue;
                const auto key =
                    static_cast<std::size_t>(std::ranges::find(placements, placement) - placements.begin());
                add({.kind = Kind::Swizzle, .after = m_axes, .axis = axis, .key = key});
            }
        }
    }

    void permute(const std::vector<int>& placements) {
        Step step{.kind = Kind::Permute, .list = Shape(placements.size())};
        std::iota(step.list.begin(), step.list.end(), 0);
        std::ranges::sort(step.list, {}, [&](std::int64_t axis) { return placements[axis]; });
        for (const std::int64_t axis : step.list) step.after.push_back(m_axes[axis]);
        add(step, !std::ranges::is_sorted(step.list));
    }

    void merge(const Rearrangement& pattern, const std::vector<int>& placements,
               const std::vector<std::string>& names) {
        Step step{.kind = Kind::Merge};
        for (const std::vector<int>& output : pattern.outputs) {
            step.list.push_back(
                std::ranges::count_if(output, [&](int at) { return std::ranges::count(placements, at); }));
        }
        for (const std::vector<std::size_t>& pieces : step.groups()) {
            DeviceAxis whole{.name = names[step.after.size()]};
            for (const std::size_t piece : pieces) {
                whole.extent *= m_axes[piece].extent;
                for (const int logical : m_axes[piece].logicalAxes) {
                    if (std::ranges::count(whole.logicalAxes, logical) == 0) whole.logicalAxes.push_back(logical);
                }
            }
            if (pieces.size() == 1) whole.name = m_axes[pieces.front()].name;
            step.after.push_back(whole);
        }
        add(step, changesRank(step));
    }

    NamedAxes m_axes;
    std::vector<Step> m_steps;
};

}  // namespace

Shape shapeOf(const NamedAxes& axes) {
    Shape shape;
    shape.reserve(axes.size());
    for (const DeviceAxis& axis : axes) shape.push_back(axis.extent);
    return shape;
}

std::vector<std::vector<std::size_t>> Step::groups() const {
    std::vector<std::vector<std::size_t>> all;
    std::size_t next = 0;
    for (const std::int64_t count : list) {
        for (std::size_t& piece : all.emplace_back(count)) piece = next++;
    }
    return all;
}

std::optional<Index> Step::originOf(const Index& index) const {
    Index origin = index;
    const auto second = origin.begin() + static_cast<std::ptrdiff_t>(std::min(axis + 1, origin.size()));
    switch (kind) {
        case Kind::Pad: {
            const StageOrigin found = invertStage({.input = {shapeOf(before)}, .step = border}, index);
            if (found.kind == StageOrigin::Kind::Border) return std::nullopt;
            return found.index;
        }
        case Kind::Crop:
            std::ranges::transform(index, border.before, origin.begin(), std::plus{});
            break;
        case Kind::Split:
        case Kind::Merge:
            return unflatten(shapeOf(before), flatten(shapeOf(after), index));
        case Kind::Permute:
            for (std::size_t at = 0; at < list.size(); ++at) origin[list[at]] = index[at];
            break;
        case Kind::Flip:
            origin[axis] = after[axis].extent - 1 - index[axis];
            break;
        case Kind::Shuffle:
            origin[axis] = list[index[axis]];
            break;
        case Kind::Swizzle:
            origin[axis] ^= index[key] % after[axis].extent;
            break;
        case Kind::Diagonal:
            if (*second != index[axis]) return std::nullopt;
            origin.erase(second);
            break;
        case Kind::TakeDiagonal:
            origin.insert(second, index[axis]);
            break;
        case Kind::Scatter:
            return stridedElement(strides, shapeOf(before), index[0]);
        case Kind::Gather:
            return Index{stridedOffset(strides, index)};
    }
    return origin;
}

std::vector<Step> stepsInto(const Layout& layout) {
    return StepWriter(layout).take();
}

std::vector<std::string> logicalAxisNames(const Layout& source, const Layout& target) {
    return logicalAxisNames(stepsInto(target).empty() && !stepsInto(source).empty() ? source : target);
}

std::vector<Step> stepsBetween(const Layout& source, const Layout& target) {
    std::vector<Step> steps = stepsInto(source);
    std::ranges::reverse(steps);
    std::ranges::transform(steps, steps.begin(), undone);
    std::ranges::move(stepsInto(target), std::back_inserter(steps));
    return steps;
}

}  // namespace layoutscope::teach
