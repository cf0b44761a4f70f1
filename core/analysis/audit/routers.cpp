#include "core/analysis/audit/routers.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {

std::optional<CheckedSetting> checkRouters(const ModelConfig& config, const Listing& graph) {
    const std::string key = "num_experts_per_tok";
    const std::optional<double> stated = config.number({key});
    if (!stated) return std::nullopt;
    const GraphConstants constants(entriesOf(graph));
    std::vector<double> counts;
    for (const Wiring* wiring : constants.graphs()) {
        for (const Wiring::Operator& step : wiring->operators) {
            const TensorEntry* count = step.op == "TopK" ? constants.numberOf(*wiring, step) : nullptr;
            if (const std::optional<double> value = numberIn(count)) counts.push_back(*value);
            if (const auto fused = step.node.settings.find("k");
                step.op.ends_with("MoE") && fused != step.node.settings.end())
                counts.insert(counts.end(), fused->second.begin(), fused->second.end());
        }
    }
    // A single one may sample the next token. A router may also pick groups first, so one of its counts will do.
    if (counts.size() < 2) return std::nullopt;
    const bool ok = std::ranges::count(counts, *stated) > 0;
    return CheckedSetting{{key, fmt::format("{}", *stated)},
                          {"experts per token in the graph", fmt::format("{}", ok ? *stated : counts[0])},
                          ok};
}

}  // namespace layoutscope::auditing
