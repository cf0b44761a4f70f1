// The graph is run on hollow arrays. Only the short ones keep their values, since shapes are made of those.

#include "core/analysis/audit/known_shapes.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "core/analysis/audit/constant_operators.h"
#include "core/analysis/audit/piece.h"
#include "core/base/fail.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kLongestKept = 64;
/// A file must not choose how long an audit takes. An operator costs its values and its extents.
constexpr std::int64_t kMostShapeWork = 1 << 28;

/// Sizes for the extents that a graph's inputs leave open.
struct Trial {
    std::int64_t first = kOpenExtent;  ///< That is usually the batch.
    std::int64_t later = kOpenExtent;
};

/// Whether its first result has the shape of its first input, though it may not be run here.
bool keepsShape(const Wiring::Operator& step) {
    return step.node.passing == Passing::SameAxes || step.op.ends_with("Normalization") || step.op.ends_with("Gelu");
}

class ShapeFinder {
public:
    /// In a trial, some shapes are taken on trust.
    ShapeFinder(const Wiring& wiring, const StoredConstants& stored, Trial trial = {})
        : m_stored(stored), m_trial(trial) {
        for (const Wiring::Operator& step : wiring.operators) {
            if (m_work >= kMostShapeWork) break;
            m_computed.insert(step.node.outputs.begin(), step.node.outputs.end());
            if (canRun(step)) attempt([&] { run(step); });
            if (trial.first != kOpenExtent && !step.node.outputs.empty() && !m_arrays.contains(step.node.outputs[0]))
                attempt([&] { assumeShapeAfter(step); });
        }
    }

    [[nodiscard]] const std::map<std::int64_t, HeldArray>& arrays() const { return m_arrays; }

private:
    /// What cannot be worked out stays unknown.
    static void attempt(const std::function<void()>& work) try { work(); } catch (const Error& error) {
        passOnLackOfRoom(error);
    }

    void run(const Wiring::Operator& step) {
        std::vector<const HeldArray*> inputs;
        for (const GraphInput& input : step.node.inputs) {
            inputs.push_back(arrayAt(input));
            if (inputs.back() == nullptr && input.value != kNoValue) return;
        }
        for (std::size_t i = 0; i < step.node.outputs.size() && m_work < kMostShapeWork; ++i) {
            const HeldArray result = resultOf(step, inputs, i);
            m_work += std::accumulate(result.shape.begin(), result.shape.end(), std::ssize(result.values));
            m_arrays[step.node.outputs[i]] =
                std::ssize(result.values) > kLongestKept ? HeldArray::hollow(result.shape) : result;
        }
    }

    /// A residual sum is like its stream, so one unit that cannot be followed does not hide those after it.
    void assumeShapeAfter(const Wiring::Operator& step) {
        const std::size_t candidates = step.node.elementwise.shifts() ? 2 : keepsShape(step) ? 1 : 0;
        for (const GraphInput& input : step.node.inputs | std::views::take(candidates)) {
            const HeldArray* like = m_stored.contains(input.value) && candidates > 1 ? nullptr : arrayAt(input);
            if (like != nullptr && like->isHollow)
                m_arrays.try_emplace(step.node.outputs[0], HeldArray::hollow(like->shape));
        }
    }

    const HeldArray* arrayAt(const GraphInput& input) {
        if (m_arrays.contains(input.value)) return &m_arrays.at(input.value);
        if (m_stored.contains(input.value)) {
            const Piece piece{m_stored.at(input.value)};
            return &(m_arrays[input.value] =
                         piece.count() > kLongestKept ? HeldArray::hollow(piece.shape()) : HeldArray::of(*piece.entry));
        }
        if (!input.shape) return nullptr;
        Shape shape = *input.shape;
        if (!m_computed.contains(input.value)) {
            if (shape[0] == kOpenExtent) shape[0] = m_trial.first;
            std::ranges::replace(shape, kOpenExtent, m_trial.later);
        }
        if (std::ranges::count(shape, kOpenExtent) > 0) return nullptr;
        return &m_arrays.emplace(input.value, HeldArray::hollow(shape)).first->second;
    }

    const StoredConstants& m_stored;
    Trial m_trial;
    std::set<std::int64_t> m_computed;
    std::map<std::int64_t, HeldArray> m_arrays;
    std::int64_t m_work = 0;
};

}  // namespace

std::map<std::int64_t, HeldArray> knownShapesIn(const Wiring& wiring, const StoredConstants& stored) {
    std::map<std::int64_t, HeldArray> shapes;
    if (std::ranges::count(wiring.operators, "Shape", &Wiring::Operator::op) == 0) return shapes;
    const ShapeFinder finder(wiring, stored);
    for (const Wiring::Operator& step : wiring.operators) {
        if (step.op != "Shape" || !canRun(step)) continue;
        if (const auto result = finder.arrays().find(step.node.outputs[0]); result != finder.arrays().end())
            shapes.insert(*result);
    }
    return shapes;
}

SteadySizes::SteadySizes(const Wiring& wiring, const StoredConstants& stored) {
    // Few tokens suit any table of positions, and pictures need room for their strides.
    for (const auto& [small, large] : {std::pair(Trial{1, 2}, Trial{2, 3}), {{1, 224}, {2, 448}}}) {
        const ShapeFinder first(wiring, stored, small);
        const ShapeFinder second(wiring, stored, large);
        for (const auto& [value, array] : first.arrays()) {
            if (!second.arrays().contains(value)) continue;
            const HeldArray& again = second.arrays().at(value);
            if (array.rank() > 0 && again.rank() > 0 && array.shape.back() == again.shape.back())
                m_lastExtents.emplace(value, array.shape.back());
            if (array.isWhole && array.values.size() == 1 && std::ranges::equal(array.values, again.values))
                m_numbers.emplace(value, array.integers()[0]);
        }
    }
}

std::optional<std::int64_t> SteadySizes::lastExtentOf(std::int64_t value) const {
    return m_lastExtents.contains(value) ? std::optional(m_lastExtents.at(value)) : std::nullopt;
}

std::optional<std::int64_t> SteadySizes::numberAt(std::int64_t value) const {
    return m_numbers.contains(value) ? std::optional(m_numbers.at(value)) : std::nullopt;
}

}  // namespace layoutscope::auditing
