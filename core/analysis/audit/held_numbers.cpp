#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/audit/computations.h"
#include "core/base/text.h"

namespace layoutscope::auditing {

void spellOutNumbers(Checkpoint& graph) {
    const std::shared_ptr<const Wiring> wiring = graph.wiring();
    const auto alphaOf = [](const Wiring::Operator& step) {
        const auto alpha = step.node.settings.find("alpha");
        const bool scales =
            step.op == "FusedMatMul" && step.node.outputs.size() == 1 && alpha != step.node.settings.end();
        return scales && !alpha->second.empty() ? alpha->second[0] : 1;
    };
    const auto holdsOperand = [](const Wiring::Operator& step) {
        return step.node.elementwise.sign != '\0' && step.node.inputs.size() == 1;
    };
    const auto holdsNumber = [&](const Wiring::Operator& step) { return alphaOf(step) != 1 || holdsOperand(step); };
    if (!wiring || std::ranges::none_of(wiring->operators, holdsNumber)) return;

    std::int64_t lastValue = std::ssize(wiring->uses);
    for (const Wiring::Operator& step : wiring->operators) {
        for (const GraphInput& input : step.node.inputs) lastValue = std::max(lastValue, input.value);
        for (const std::int64_t output : step.node.outputs) lastValue = std::max(lastValue, output);
    }
    std::map<std::int64_t, std::string> constants = graph.constantsOf(*wiring);
    std::vector<Wiring::Operator> operators;
    for (const Wiring::Operator& step : wiring->operators) {
        operators.push_back(step);
        if (!holdsNumber(step)) continue;
        TensorEntry number =
            entryOf({static_cast<float>(holdsOperand(step) ? step.node.elementwise.settings[0] : alphaOf(step))});
        number.name = step.names[0] + " (its number)";
        while (graph.find(number.name) != nullptr) number.name += fmt::format(" {}", operators.size());
        graph.add(number);
        if (!holdsOperand(step)) {
            operators.back().node.outputs = {++lastValue};
            operators.push_back(
                {.op = "Mul",
                 .names = step.names,
                 .node = {
                     .inputs = {{lastValue}}, .outputs = step.node.outputs, .elementwise = elementwiseNamed("Mul")}});
        }
        operators.back().node.inputs.push_back({++lastValue});
        constants[lastValue] = number.name;
    }
    graph.rewire(operators, constants);
}

void spellOutListedNumbers(Checkpoint& gguf) {
    std::vector<TensorEntry> entries;
    for (const std::string part : {"alpha_n", "alpha_p", "beta", "eps"}) {
        const auto list = gguf.listing()->textMetadata.find("xielu." + part + "[]");
        if (list == gguf.listing()->textMetadata.end()) continue;
        for (int layer = 0; const std::string_view number : split(list->second, ',')) {
            entries.push_back(entryOf({static_cast<float>(parseReal(number).value_or(NAN))}));
            entries.back().name = fmt::format("blk.{}.xielu.{}", layer++, part);
        }
    }
    for (TensorEntry& entry : entries) gguf.add(std::move(entry));
}

void spellOutSlopes(const Checkpoint& source, Checkpoint& graph) {
    const auto isOneSlope = [](const TensorEntry& entry) {
        return entry.shape == Shape{1} && entry.name.ends_with(".weight");
    };
    const std::shared_ptr<const Wiring> wiring = graph.wiring();
    if (!wiring || source.isGraph() || std::ranges::none_of(source.listing()->tensors, isOneSlope)) return;
    for (const Wiring::Operator& step : wiring->operators) {
        const Elementwise& last = step.node.activation ? step.node.activation : step.node.elementwise;
        const bool holdsSlope = step.node.activation || step.node.inputs.size() == 1;
        if (!holdsSlope || last.function != elementwiseNamed("leakyrelu").function || last.settings[0] == 0) continue;
        TensorEntry slope = entryOf({static_cast<float>(last.settings[0])});
        slope.name = step.names[0] + " (its slope)";
        slope.use = {.op = step.op, .node = step.names[0], .role = ConstantRole::Weight};
        // The file prints only so many digits.
        slope.printed.relative = 1e-6;
        graph.add(slope);
    }
}

}  // namespace layoutscope::auditing
