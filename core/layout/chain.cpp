// Only a reflected or replicated border, or strides that share slots, change how many positions are filled. Axes that
// no stage has tied together are filled independently, so the count is a product over groups of axes. Where a group has
// no padding, its copies are all filled; otherwise each copy is traced back.

#include "core/layout/chain.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/base/fail.h"
#include "core/base/text.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kMaxTracedCopies = std::int64_t{1} << 18;

bool makesCopies(const Stage& stage) {
    const auto* border = std::get_if<Border>(&stage.step);
    return border != nullptr && border->mode != Border::Mode::Constant;
}

class FilledCounter {
public:
    /// @pre The shape has elements.
    explicit FilledCounter(const Shape& shape) : m_groupOf(shape.size()), m_filled(shape), m_anElement(shape.size()) {
        std::iota(m_groupOf.begin(), m_groupOf.end(), 0);
    }

    /// Takes in the last of `stages`.
    void add(std::span<const Stage> stages) {
        const Stage& stage = stages.back();
        m_anElement = applyStage(stage, m_anElement);
        if (const auto* step = std::get_if<Rearrangement>(&stage.step)) regroup(*step);
        if (const auto* strides = std::get_if<Strides>(&stage.step)) {
            m_filled = {stage.sharesSlots() ? strides->offsetCount : count()};
            m_groupOf = {0};
        }
        if (!makesCopies(stage)) return;
        for (std::size_t axis = 0; axis < m_groupOf.size(); ++axis) addCopies(stages, axis);
    }

    [[nodiscard]] std::int64_t count() const { return elementCount(m_filled); }

private:
    void regroup(const Rearrangement& step) {
        std::vector<std::size_t> groupOfFactor(step.factors.size());
        for (std::size_t axis = 0; axis < step.inputs.size(); ++axis) {
            for (const int factor : step.inputs[axis]) groupOfFactor[factor] = m_groupOf[axis];
        }
        const auto groupAt = [&](int placement) { return groupOfFactor[step.placements[placement].factor]; };
        const auto tie = [&](int placement, int other) {
            const std::size_t kept = groupAt(placement);
            const std::size_t merged = groupAt(other);
            if (kept == merged) return;
            m_filled[kept] *= std::exchange(m_filled[merged], 1);
            std::ranges::replace(groupOfFactor, merged, kept);
        };
        for (const std::vector<int>& placements : step.outputs) {
            for (const int at : placements) {
                tie(at, placements.front());
                for (const int key : step.placements[at].keys) tie(at, key);
            }
        }
        m_groupOf.clear();
        for (const std::vector<int>& placements : step.outputs) {
            m_groupOf.push_back(placements.empty() ? m_filled.size() : groupAt(placements.front()));
            if (placements.empty()) m_filled.push_back(1);
        }
    }

    /// Adds the border along one axis, to a box that has the borders of the earlier axes.
    void addCopies(std::span<const Stage> stages, std::size_t axis) {
        const Stage& stage = stages.back();
        const auto& border = std::get<Border>(stage.step);
        Shape box(m_groupOf.size(), 1);
        Index corner = m_anElement;
        for (std::size_t other = 0; other < box.size(); ++other) {
            if (m_groupOf[other] != m_groupOf[axis]) continue;
            box[other] = (other < axis ? stage.output : stage.input).shape[other];
            corner[other] = other <= axis ? 0 : border.before[other];
        }
        std::int64_t& filled = m_filled[m_groupOf[axis]];
        const bool hasPadding = filled < elementCount(box);
        box[axis] = border.before[axis] + border.after[axis];
        const std::int64_t copies = elementCount(box);
        if (!hasPadding) {
            filled += copies;
            return;
        }
        m_tracedCopies += copies;
        if (m_tracedCopies > kMaxTracedCopies) {
            fail("the border along {} repeats padded data at {} places, and the limit is {}; pad after the border",
                 stage.input.names[axis], withThousands(m_tracedCopies), withThousands(kMaxTracedCopies));
        }
        for (std::int64_t copy = 0; copy < copies; ++copy) {
            Index index = unflatten(box, copy);
            if (index[axis] >= border.before[axis]) index[axis] += stage.input.shape[axis];
            std::ranges::transform(index, corner, index.begin(), std::plus{});
            filled += traceBack(stages, std::move(index)) ? 1 : 0;
        }
    }

    std::vector<std::size_t> m_groupOf;  ///< For each axis of the latest output.
    std::vector<std::int64_t> m_filled;  ///< For each group.
    Index m_anElement;                   ///< Holds the other groups on a filled position while one is traced.
    std::int64_t m_tracedCopies = 0;
};

}  // namespace

std::optional<Index> traceBack(std::span<const Stage> stages, Index index) {
    for (const Stage& stage : stages | std::views::reverse) {
        StageOrigin origin = invertStage(stage, index);
        if (origin.kind != StageOrigin::Kind::Element && origin.kind != StageOrigin::Kind::Copy) return std::nullopt;
        index = std::move(origin.index);
    }
    return index;
}

std::int64_t countFilled(std::span<const Stage> stages) {
    const std::int64_t elements = elementCount(stages.front().input.shape);
    const auto changesCount = [](const Stage& stage) { return makesCopies(stage) || stage.sharesSlots(); };
    if (elements == 0 || std::ranges::none_of(stages, changesCount)) return elements;
    FilledCounter counter(stages.front().input.shape);
    for (std::size_t count = 1; count <= stages.size(); ++count) counter.add(stages.first(count));
    return counter.count();
}

}  // namespace layoutscope
