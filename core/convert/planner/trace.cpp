#include "core/convert/planner/trace.h"

#include <tuple>

namespace layoutscope::planner {
namespace {

using Order = Placement::Order;
using SymbolicIndex = std::vector<Sum>;

/// unflatten(), on symbols. The first digit is not wrapped.
SymbolicIndex splitDigits(Sum value, const Shape& extents, Algebra& algebra) {
    SymbolicIndex digits(extents.size());
    std::size_t first = 0;
    while (first + 1 < extents.size() && extents[first] == 1) ++first;
    for (std::size_t at = extents.size(); at-- > first + 1;)
        std::tie(value, digits[at]) = algebra.divide(value, extents[at]);
    if (!extents.empty() && extents[first] > 1) digits[first] = std::move(value);
    return digits;
}

Sum weighted(const SymbolicIndex& digits, const std::vector<std::int64_t>& strides) {
    Sum sum;
    for (std::size_t at = 0; at < digits.size(); ++at) sum.add(digits[at], strides[at]);
    return sum;
}

/// The pieces (factors or placements) that make up each axis, with the pieces' extents.
class Grouping {
public:
    static Grouping ofInputs(const Rearrangement& step) {
        Shape extents;
        for (const Factor& factor : step.factors) extents.push_back(factor.extent);
        return {step.inputs, std::move(extents)};
    }

    static Grouping ofOutputs(const Rearrangement& step) {
        Shape extents;
        for (int at = 0; at < std::ssize(step.placements); ++at) extents.push_back(step.extentOf(at));
        return {step.outputs, std::move(extents)};
    }

    [[nodiscard]] SymbolicIndex split(const SymbolicIndex& index, Algebra& algebra) const {
        SymbolicIndex pieces(m_extents.size());
        for (std::size_t axis = 0; axis < index.size(); ++axis) {
            SymbolicIndex digits = splitDigits(index[axis], extentsOf(axis), algebra);
            for (std::size_t at = 0; at < digits.size(); ++at) pieces[m_groups[axis][at]] = std::move(digits[at]);
        }
        return pieces;
    }

    [[nodiscard]] SymbolicIndex merge(const SymbolicIndex& pieces) const {
        SymbolicIndex index(m_groups.size());
        for (std::size_t axis = 0; axis < index.size(); ++axis) {
            for (const int piece : m_groups[axis]) index[axis] = Sum(pieces[piece]).add(index[axis], m_extents[piece]);
        }
        return index;
    }

    [[nodiscard]] const Shape& pieceExtents() const { return m_extents; }

    [[nodiscard]] Shape extentsOf(std::size_t axis) const {
        Shape extents;
        for (const int piece : m_groups[axis]) extents.push_back(m_extents[piece]);
        return extents;
    }

private:
    Grouping(const std::vector<std::vector<int>>& groups, Shape extents)
        : m_groups(groups), m_extents(std::move(extents)) {}

    const std::vector<std::vector<int>>& m_groups;
    Shape m_extents;
};

/// The symbolic twins of invertStage() and applyStage().
class Tracer {
public:
    explicit Tracer(Algebra& algebra) : m_algebra(algebra) {}

    Trace run(const Route& route, SymbolicIndex index) {
        const std::vector<Stage>& target = route.target.stages();
        for (auto stage = target.rbegin(); stage != target.rend() && !m_trace.allPadding; ++stage) {
            index = std::visit([&](const auto& step) { return invert(step, stage->input.shape, index); }, stage->step);
        }
        if (m_trace.allPadding || route.target.elementCount() == 0) return {.allPadding = true};
        for (const Stage& stage : route.source.stages()) {
            index = std::visit([&](const auto& step) { return apply(step, index); }, stage.step);
        }
        m_trace.sourceOffset = m_algebra.simplify(storedOffset(route, index));
        return std::move(m_trace);
    }

private:
    void require(const Sum& position, std::int64_t limit) {
        Sum simple = m_algebra.simplify(position);
        const Interval range = m_algebra.rangeOf(simple);
        if (range.most < 0 || range.least >= limit) m_trace.allPadding = true;
        if (range.least < 0 || range.most >= limit) m_trace.conditions.push_back({std::move(simple), limit});
    }

    Sum reorder(const Rearrangement& step, int at, const Sum& value, const std::vector<std::int64_t>& list) {
        if (step.placements[at].order == Order::Flipped) return Sum{step.extentOf(at) - 1}.add(value, -1);
        return step.placements[at].order == Order::Listed ? m_algebra.lookUp(list, std::ssize(list) - 1, value) : value;
    }

    Sum swizzled(const Rearrangement& step, int at, const SymbolicIndex& positions) {
        const std::int64_t extent = step.extentOf(at);
        Sum value = positions[at];
        for (const int key : step.placements[at].keys) {
            const bool wraps = step.extentOf(key) > extent;
            value = m_algebra.exclusiveOr(
                value, wraps ? m_algebra.divide(positions[key], extent).second : positions[key], extent);
        }
        return value;
    }

    SymbolicIndex invert(const Rearrangement& step, const Shape& input, const SymbolicIndex& index) {
        const SymbolicIndex positions = Grouping::ofOutputs(step).split(index, m_algebra);
        SymbolicIndex elements(step.factors.size());
        std::vector<bool> known(step.factors.size());
        for (int at = 0; at < std::ssize(positions); ++at) {
            const Placement& placement = step.placements[at];
            Sum element = placement.order == Order::Swizzled ? swizzled(step, at, positions)
                                                             : reorder(step, at, positions[at], placement.elementAt);
            if (known[placement.factor]) {
                require(element.add(elements[placement.factor], -1), 1);
            } else {
                elements[placement.factor] = std::move(element);
                known[placement.factor] = true;
            }
        }
        const Grouping inputs = Grouping::ofInputs(step);
        SymbolicIndex result = inputs.merge(elements);
        for (std::size_t axis = 0; axis < input.size(); ++axis) {
            if (elementCount(inputs.extentsOf(axis)) > input[axis]) require(result[axis], input[axis]);
        }
        return result;
    }

    SymbolicIndex invert(const Border& border, const Shape& input, SymbolicIndex index) {
        for (std::size_t axis = 0; axis < input.size(); ++axis) {
            if (border.before[axis] + border.after[axis] == 0) continue;
            index[axis].constant -= border.before[axis];
            if (border.mode == Border::Mode::Constant) {
                require(index[axis], input[axis]);
            } else {
                index[axis] = m_algebra.repeat(border.mode, m_algebra.simplify(index[axis]), input[axis]);
            }
        }
        return index;
    }

    SymbolicIndex invert(const Strides& step, const Shape& input, const SymbolicIndex& index) {
        SymbolicIndex result(input.size());
        if (step.offsetCount == 0) m_trace.allPadding = true;
        if (m_trace.allPadding) return result;
        const auto place = [&](int axis, const Sum& digit) {
            result[axis] = step.strideElems[axis] < 0 ? Sum{input[axis] - 1}.add(digit, -1) : digit;
        };
        Sum rest = Sum{-step.lowest}.add(index[0]);
        for (const int axis : step.nestedAxes) {
            Sum digit;
            std::tie(digit, rest) = m_algebra.divide(rest, std::abs(step.strideElems[axis]));
            require(digit, input[axis]);
            place(axis, digit);
        }
        require(rest, std::ssize(*step.interleavedAt));
        if (step.interleavedAxes.empty()) return result;
        const std::int64_t gap = elementCount(step.interleavedExtents);
        const Sum position = m_algebra.lookUp(*step.interleavedAt, gap, rest);
        require(position, gap);
        const SymbolicIndex digits = splitDigits(position, step.interleavedExtents, m_algebra);
        for (std::size_t at = 0; at < digits.size(); ++at) place(step.interleavedAxes[at], digits[at]);
        return result;
    }

    static SymbolicIndex apply(const Strides& step, const SymbolicIndex& index) {
        return {Sum{step.start}.add(weighted(index, step.strideElems))};
    }

    SymbolicIndex apply(const Rearrangement& step, const SymbolicIndex& index) {
        const SymbolicIndex elements = Grouping::ofInputs(step).split(index, m_algebra);
        SymbolicIndex positions;
        for (int at = 0; at < std::ssize(step.placements); ++at) {
            positions.push_back(
                reorder(step, at, elements[step.placements[at].factor], step.placements[at].positionOf));
        }
        for (int at = 0; at < std::ssize(positions); ++at) positions[at] = swizzled(step, at, positions);
        return Grouping::ofOutputs(step).merge(positions);
    }

    static SymbolicIndex apply(const Border& border, SymbolicIndex index) {
        for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis].constant += border.before[axis];
        return index;
    }

    Sum storedOffset(const Route& route, const SymbolicIndex& deviceIndex) {
        const Shape& deviceShape = route.source.deviceShape();
        Sum slot = weighted(deviceIndex, denseStrides(deviceShape));
        if (route.stored == nullptr || route.stored->strideElems.empty()) return slot;
        const StoredArray& stored = *route.stored;
        return weighted(stored.shape == deviceShape ? deviceIndex : splitDigits(slot, stored.shape, m_algebra),
                        stored.strideElems);
    }

    Algebra& m_algebra;
    Trace m_trace;
};

}  // namespace

Shape slotPiecesOf(const Layout& layout) {
    const auto* step = std::get_if<Rearrangement>(&layout.stages().back().step);
    return step == nullptr ? layout.deviceShape() : Grouping::ofOutputs(*step).pieceExtents();
}

std::vector<Sum> deviceIndexOf(const Layout& layout, const Sum& slot, Algebra& algebra) {
    const auto* step = std::get_if<Rearrangement>(&layout.stages().back().step);
    if (step == nullptr) return splitDigits(slot, layout.deviceShape(), algebra);
    const Grouping outputs = Grouping::ofOutputs(*step);
    return outputs.merge(splitDigits(slot, outputs.pieceExtents(), algebra));
}

Trace traceToSource(const Route& route, std::vector<Sum> deviceIndex, Algebra& algebra) {
    return Tracer(algebra).run(route, std::move(deviceIndex));
}

}  // namespace layoutscope::planner
