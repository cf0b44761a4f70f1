#pragma once

#include <set>
#include <unordered_map>

#include "core/base/text.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {

[[nodiscard]] inline bool asksForShape(const Wiring::Operator& step) {
    return toLower(step.op).starts_with("shape");
}

/// The orders of a graph's operators, by the values that they read and write. Asking for a shape is no reading.
struct ValueLinks {
    /// One reader more than this is kept, to show that there are too many.
    static constexpr std::size_t kMostReaders = 64;

    /// The graph must outlive it.
    explicit ValueLinks(const Wiring& graph) : wiring(graph) {
        for (std::int64_t order = 0; order < std::ssize(wiring.operators); ++order) {
            const Wiring::Operator& step = wiring.operators[order];
            for (const std::int64_t output : step.node.outputs) writers.emplace(output, order);
            if (asksForShape(step) || step.op == "Result") continue;
            for (const GraphInput& input : step.node.inputs) {
                std::vector<std::int64_t>& own = readers[input.value];
                if ((own.empty() || own.back() != order) && own.size() <= kMostReaders) own.push_back(order);
            }
        }
    }

    /// Null for a constant or an input.
    [[nodiscard]] const Wiring::Operator* writerOf(std::int64_t value) const {
        const auto found = writers.find(value);
        return found != writers.end() ? &wiring.operators[found->second] : nullptr;
    }

    /// What a value was before it was cast or rearranged.
    [[nodiscard]] std::int64_t originOf(std::int64_t value) const {
        constexpr int kMostCasts = 24;
        for (int steps = 0; steps < kMostCasts && writers.contains(value); ++steps) {
            const GraphNode& writer = wiring.operators[writers.at(value)].node;
            if (writer.passing == Passing::Consumed) break;
            value = writer.input(0);
        }
        return value;
    }

    /// Adds the operators that read a result of this one.
    void addReadersOf(const Wiring::Operator& step, std::set<std::int64_t>& orders) const {
        for (const std::int64_t output : step.node.outputs) {
            if (readers.contains(output)) orders.insert(readers.at(output).begin(), readers.at(output).end());
        }
    }

    const Wiring& wiring;
    std::unordered_map<std::int64_t, std::vector<std::int64_t>> readers;
    std::unordered_map<std::int64_t, std::int64_t> writers;
};

}  // namespace layoutscope::auditing
