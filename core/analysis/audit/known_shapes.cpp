// The graph is run on hollow arrays. Only the short ones keep their values, since shapes are made of those.

#include "core/analysis/audit/known_shapes.h"

#include <algorithm>
#include <numeric>

#include "core/analysis/audit/constant_operators.h"
#include "core/analysis/audit/piece.h"
#include "core/base/fail.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kLongestKept = 64;
/// A file must not choose how long an audit takes. An operator costs its values and its extents.
constexpr std::int64_t kMostShapeWork = 1 << 28;

class ShapeFinder {
public:
    explicit ShapeFinder(const std::map<std::int64_t, const TensorEntry*>& stored) : m_stored(stored) {}

    [[nodiscard]] bool hasTimeLeft() const { return m_work < kMostShapeWork; }

    /// Returns its first result, or null if that is not known.
    const HeldArray* run(const Wiring::Operator& step) try {
        std::vector<const HeldArray*> inputs;
        for (const GraphInput& input : step.node.inputs) {
            inputs.push_back(arrayAt(input));
            if (inputs.back() == nullptr && input.value != kNoValue) return nullptr;
        }
        for (std::size_t i = 0; i < step.node.outputs.size() && hasTimeLeft(); ++i) {
            const HeldArray result = resultOf(step, inputs, i);
            m_work += std::accumulate(result.shape.begin(), result.shape.end(), std::ssize(result.values));
            m_arrays[step.node.outputs[i]] =
                std::ssize(result.values) > kLongestKept ? HeldArray::hollow(result.shape) : result;
        }
        return m_arrays.contains(step.node.outputs[0]) ? &m_arrays.at(step.node.outputs[0]) : nullptr;
    } catch (const Error& error) {
        passOnLackOfRoom(error);
        return nullptr;
    }

private:
    const HeldArray* arrayAt(const GraphInput& input) {
        if (m_arrays.contains(input.value)) return &m_arrays.at(input.value);
        if (m_stored.contains(input.value)) {
            const TensorEntry& entry = *m_stored.at(input.value);
            return &(m_arrays[input.value] =
                         Piece{&entry}.count() > kLongestKept ? HeldArray::hollow(entry.shape) : HeldArray::of(entry));
        }
        return input.shape ? &(m_arrays[input.value] = HeldArray::hollow(*input.shape)) : nullptr;
    }

    const std::map<std::int64_t, const TensorEntry*>& m_stored;
    std::map<std::int64_t, HeldArray> m_arrays;
    std::int64_t m_work = 0;
};

}  // namespace

std::map<std::int64_t, HeldArray> knownShapesIn(const Wiring& wiring,
                                                const std::map<std::int64_t, const TensorEntry*>& stored) {
    std::map<std::int64_t, HeldArray> shapes;
    if (std::ranges::count(wiring.operators, "Shape", &Wiring::Operator::op) == 0) return shapes;
    ShapeFinder finder(stored);
    for (const Wiring::Operator& step : wiring.operators) {
        const HeldArray* result = canRun(step) && finder.hasTimeLeft() ? finder.run(step) : nullptr;
        if (result != nullptr && step.op == "Shape") shapes.emplace(step.node.outputs[0], *result);
    }
    return shapes;
}

}  // namespace layoutscope::auditing
