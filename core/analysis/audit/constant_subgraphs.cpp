// An optimiser runs the operators that no input reaches, and stores their results: a rotary table's cosines, a
// standardised filter, a mask. It may stop anywhere, so each such result is followed back to the values that the other
// graph holds. Those become constants here too, and the operators that made them are dropped.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/constant_operators.h"
#include "core/analysis/audit/known_shapes.h"
#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/shown_values.h"
#include "core/analysis/measure/masks.h"
#include "core/analysis/search/likeness.h"
#include "core/base/fail.h"

namespace layoutscope::auditing {
namespace {

/// A file must not choose how long an audit takes, or how much it holds.
constexpr std::int64_t kMostValuesRun = std::int64_t{1} << 32;
constexpr std::int64_t kMostValuesHeld = 1 << 28;
/// What following one operator costs, in values.
constexpr std::int64_t kOperatorCost = 1024;

/// Values are numbered as in GraphNode.
using Value = std::int64_t;

class SubgraphFolder {
public:
    SubgraphFolder(Checkpoint& source, const Checkpoint& target, std::shared_ptr<const Wiring> wiring,
                   LayoutCache& cache)
        : m_source(source),
          m_before(std::make_shared<const Listing>(*source.listing())),
          m_target(target),
          m_wiring(std::move(wiring)),
          m_inSource(m_before, cache),
          m_inTarget(target, cache) {
        for (const TensorEntry& entry : m_before.listing()->tensors) {
            if (entry.use && entry.use->wiring == m_wiring && !entry.quantised) m_stored[entry.use->constant] = &entry;
        }
        m_shapes = knownShapesIn(*m_wiring, m_stored);
    }

    void run(const std::stop_token& stop) && {
        for (const Value result : findResults()) {
            if (stop.stop_requested()) throw Cancelled();
            if (m_valuesRun < kMostValuesRun) fold(result);
        }
        if (!m_folded.empty()) rewire();
    }

private:
    /// The operators behind a value, by their order, and the stored constants whose values go into it.
    struct Subgraph {
        std::set<const Wiring::Operator*> operators;
        std::set<Value> stored;
    };
    using Arrays = std::map<Value, HeldArray>;

    /// The values that are computed from constants alone, and that the rest of the graph reads.
    std::set<Value> findResults() {
        std::set<Value> results;
        for (const Wiring::Operator& step : m_wiring->operators) {
            const auto isConstant = [&](const GraphInput& input) {
                return input.value == kNoValue || m_stored.contains(input.value) || m_makers.contains(input.value);
            };
            const bool runs = canRun(step) && (m_shapes.contains(step.node.outputs[0]) ||
                                               std::ranges::all_of(step.node.inputs, isConstant));
            for (const Value output : runs ? step.node.outputs : std::vector<Value>{}) {
                m_makers[output] = &step;
                if (step.node.passing == Passing::Consumed || m_computed.contains(step.node.input(0)))
                    m_computed.insert(output);
            }
            for (const GraphInput& input : step.node.inputs) {
                if (!runs && m_computed.contains(input.value)) results.insert(input.value);
            }
        }
        return results;
    }

    [[nodiscard]] Subgraph subgraphOf(Value result) {
        Subgraph subgraph;
        for (std::vector open{result}; !open.empty(); m_valuesRun += kOperatorCost) {
            const Value value = open.back();
            open.pop_back();
            if (m_stored.contains(value) && !isGraphSetting(*m_stored.at(value))) subgraph.stored.insert(value);
            if (!m_makers.contains(value) || m_shapes.contains(value) ||
                !subgraph.operators.insert(m_makers.at(value)).second)
                continue;
            for (const GraphInput& input : m_makers.at(value)->node.inputs) open.push_back(input.value);
        }
        return subgraph;
    }

    /// What cannot be worked out is left out, and so is all that follows from it.
    [[nodiscard]] Arrays evaluate(const Subgraph& subgraph) {
        Arrays arrays;
        const std::int64_t most = std::min(m_valuesRun + kMostValuesHeld, kMostValuesRun);
        for (const Wiring::Operator* step : subgraph.operators) {
            try {
                std::vector<const HeldArray*> inputs;
                inputs.reserve(step->node.inputs.size());
                for (const GraphInput& input : step->node.inputs)
                    inputs.push_back(input.value == kNoValue ? nullptr : &arrayOf(input.value, arrays));
                for (std::size_t i = 0; i < step->node.outputs.size() && m_valuesRun <= most; ++i)
                    m_valuesRun += std::ssize((arrays[step->node.outputs[i]] = resultOf(*step, inputs, i)).values);
                if (m_valuesRun > most) break;
            } catch (const Error& error) {
                passOnLackOfRoom(error);
            }
        }
        return arrays;
    }

    const HeldArray& arrayOf(Value value, Arrays& arrays) {
        if (arrays.contains(value)) return arrays.at(value);
        if (m_shapes.contains(value)) return m_shapes.at(value);
        if (!m_stored.contains(value)) fail("it was not worked out");
        HeldArray array = HeldArray::of(*m_stored.at(value));
        m_valuesRun += std::ssize(array.values);
        return arrays.emplace(value, std::move(array)).first->second;
    }

    /// Whether the target holds a stored constant as it is.
    bool isKept(Value stored) {
        const auto [known, isNew] = m_kept.try_emplace(stored);
        if (isNew) known->second = m_inTarget.shows(*m_stored.at(stored));
        return known->second;
    }

    /// Whether a constant of the target is its own, and no copy.
    bool isNew(const TensorEntry* constant) {
        const auto [known, isFirst] = m_new.try_emplace(constant);
        if (isFirst && !isGraphSetting(*constant))
            known->second = m_inSource.likenessTo(Formula("x"), {{"x", *constant}}) < kUnchanged;
        return known->second;
    }

    [[nodiscard]] const std::string& nameOf(Value value) const {
        const Wiring::Operator& maker = *m_makers.at(value);
        return maker.names.at(1 + (std::ranges::find(maker.node.outputs, value) - maker.node.outputs.begin()));
    }

    /// Optimisers name a result as it was named, and OpenVINO after its operator. Null if the target has no such name.
    [[nodiscard]] const TensorEntry* namesakeOf(Value value, std::int64_t count) const {
        for (const std::string& name : {m_makers.at(value)->names[0], nameOf(value)}) {
            for (const TensorEntry* entry : {m_target.find(name), m_target.find(name + "_compressed")}) {
                if (entry != nullptr && Piece{entry}.count() == count) return entry;
            }
        }
        return nullptr;
    }

    void fold(Value result) {
        const Subgraph subgraph = subgraphOf(result);
        const auto kept = [&](Value stored) { return isKept(stored); };
        if (!subgraph.stored.empty() && std::ranges::all_of(subgraph.stored, kept)) return;
        const Arrays arrays = evaluate(subgraph);
        const auto holdsNumbers = [&](Value value) {
            return arrays.contains(value) && !arrays.at(value).isWhole && arrays.at(value).values.size() > 1;
        };
        bool isShown = false;
        std::set<Value> seen;
        for (std::vector open{result}; !open.empty();) {
            const Value value = open.back();
            open.pop_back();
            if (!m_computed.contains(value) || m_shapes.contains(value) || !seen.insert(value).second) continue;
            const auto wanted = [&](const TensorEntry* constant) { return isNew(constant); };
            if (m_folded.contains(value) ||
                (holdsNumbers(value) &&
                 (namesakeOf(value, std::ssize(arrays.at(value).values)) != nullptr ||
                  m_inTarget.likenessTo(Formula("x"), {{"x", arrays.at(value).entry()}}, wanted) >= kSurelyShown))) {
                keep(value, arrays);
                isShown = true;
                continue;
            }
            for (const GraphInput& input : m_makers.at(value)->node.inputs) open.push_back(input.value);
        }
        if (!isShown && holdsNumbers(result) && !leftTrace(subgraph)) keep(result, arrays);
    }

    /// If the target has nothing of what goes into a result, the result is expected even though it does not show.
    bool leftTrace(const Subgraph& subgraph) {
        return subgraph.stored.empty() || std::ranges::any_of(subgraph.stored, [&](Value stored) {
                   const TensorEntry* entry = m_stored.at(stored);
                   return m_target.find(entry->name) != nullptr ||
                          (!isConstant({entry}) &&
                           m_inTarget.likenessTo(Formula("x"), {{"x", *entry}}) >= search::kNearlyEqual);
               });
    }

    void keep(Value value, const Arrays& arrays) {
        if (m_folded.contains(value)) return;
        SpillVector<double> sizes = arrays.at(value).values;
        m_valuesKept += std::ssize(sizes);
        if (m_valuesKept > kMostValuesHeld) return;
        // The median is the size of its terms, which a mask's huge values do not disturb.
        std::erase_if(sizes, [](double each) { return !std::isfinite(each) || each <= kWeakestMask; });
        for (double& size : sizes) size = std::abs(size);
        const auto middle = sizes.begin() + std::ssize(sizes) / 2;
        std::ranges::nth_element(sizes, middle);
        m_folded[value] = {arrays.at(value).entry(), sizes.empty() ? 0 : *middle};
    }

    /// The operators that are still needed. Adds the values that they read.
    [[nodiscard]] std::vector<Wiring::Operator> neededOperators(std::set<Value>& read) const {
        std::vector<Wiring::Operator> needed;
        for (const Wiring::Operator& step : m_wiring->operators | std::views::reverse) {
            const auto isSpare = [&](Value output) {
                return m_makers.contains(output) && (m_folded.contains(output) || !read.contains(output));
            };
            if (!step.node.outputs.empty() && std::ranges::all_of(step.node.outputs, isSpare)) continue;
            GraphNode& node = needed.emplace_back(step).node;
            std::erase_if(node.outputs, [&](Value output) { return m_folded.contains(output); });
            if (!node.outputs.empty() && m_shapes.contains(node.outputs[0])) node.inputs.clear();
            for (const GraphInput& input : node.inputs) read.insert(input.value);
        }
        std::ranges::reverse(needed);
        return needed;
    }

    /// Puts a result in the place of the largest constant that only went into such results, so that a report has a name
    /// that the user knows. Returns the name that it got.
    std::string store(Value value, const std::set<Value>& read) {
        std::vector<std::string> inputs;
        const TensorEntry* largest = nullptr;
        for (const Value stored : subgraphOf(value).stored) {
            const TensorEntry* entry = m_stored.at(stored);
            if (read.contains(stored)) continue;
            inputs.push_back(entry->name);
            if (!m_source.computationOf(entry->name) &&
                (largest == nullptr || elementCount(entry->shape) > elementCount(largest->shape)))
                largest = entry;
        }
        const auto& [result, termSize] = m_folded.at(value);
        TensorEntry subject = largest != nullptr ? *largest : result;
        if (largest == nullptr) subject.name = nameOf(value);
        while (largest == nullptr && m_source.find(subject.name) != nullptr) subject.name += "'";
        m_source.add(subject);
        std::erase(inputs, subject.name);
        m_source.compute(subject.name, Computation::Kind::Evaluated, Formula("result"), {{"result", result}}, inputs,
                         result.shape);
        m_source.noteCancelling(subject.name, termSize);
        if (const TensorEntry* namesake = namesakeOf(value, elementCount(result.shape)))
            m_source.partners[subject.name] = namesake->name;
        for (const std::string& input : inputs) {
            if (!m_source.computationOf(input)) m_source.usedUp.insert(input);
        }
        m_source.usedUp.erase(subject.name);
        return subject.name;
    }

    void rewire() {
        std::set<Value> read;
        const std::vector<Wiring::Operator> needed = neededOperators(read);
        std::map<Value, std::string> names = m_before.constantsOf(*m_wiring);
        for (const auto& [value, folded] : m_folded) {
            if (read.contains(value)) names[value] = store(value, read);
        }
        for (const auto& [value, entry] : m_stored) {
            if (!read.contains(value) && isGraphSetting(*entry) && m_target.find(entry->name) == nullptr)
                m_source.usedUp.insert(entry->name);
        }
        m_source.rewire(needed, names);
    }

    struct Folded {
        TensorEntry result;
        double termSize = 0;
    };

    Checkpoint& m_source;
    const Checkpoint m_before;
    const Checkpoint& m_target;
    std::shared_ptr<const Wiring> m_wiring;
    ShownValues m_inSource;
    ShownValues m_inTarget;
    StoredConstants m_stored;
    std::map<Value, const Wiring::Operator*> m_makers;  ///< Of the values that no input reaches.
    std::set<Value> m_computed;                         ///< Those that are more than a constant cast or rearranged.
    Arrays m_shapes;
    std::map<Value, bool> m_kept;
    std::map<const TensorEntry*, bool> m_new;
    std::map<Value, Folded> m_folded;
    std::int64_t m_valuesRun = 0;
    std::int64_t m_valuesKept = 0;
};

}  // namespace

void foldConstantOperators(Checkpoint& source, const Checkpoint& target, LayoutCache& cache,
                           const std::stop_token& stop) {
    if (source.listing()->format == "onnx" && source.wiring() && target.isGraph())
        SubgraphFolder(source, target, source.wiring(), cache).run(stop);
}

}  // namespace layoutscope::auditing
