// DeBERTa's layers each make keys and queries of one table of relative positions, perhaps after a norm. No input goes
// into those, so an exporter may store them in place of the table.

#include <fmt/core.h>

#include <algorithm>

#include "core/analysis/audit/combined_rows.h"
#include "core/analysis/audit/computations.h"
#include "core/analysis/audit/shown_values.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

constexpr Computation::Kind kProjected = Computation::Kind::Projected;

/// What one dense layer makes of the table.
struct Projection {
    std::string layer;
    bool onlyForPositions = false;
    Checkpoint::Operands operands;
};

/// A layer that has no projections for positions uses those of its tokens.
std::vector<Projection> projectionsIn(const Checkpoint& source, const ModelConfig& config) {
    const bool shares = config.text({"share_att_key"}) == "true";
    const std::string terms = config.text({"pos_att_type"}).value_or("");
    std::vector<Projection> projections;
    for (const TensorEntry& weight : source.listing()->tensors) {
        for (const auto& [term, kind] : {std::pair("c2p", "key"), {"p2c", "query"}}) {
            const TensorEntry* bias =
                weight.name.ends_with(fmt::format("self.{}{}_proj.weight", shares ? "" : "pos_", kind))
                    ? source.find(scopeOf(weight.name) + "bias")
                    : nullptr;
            if (bias != nullptr && terms.find(term) != std::string::npos)
                projections.push_back({layerOf(weight.name), !shares, {{"weight", weight}, {"bias", *bias}}});
        }
    }
    return projections;
}

/// The table after its norm, if it has one. Adds the norm's operands.
std::string normedTable(const Checkpoint& source, const TensorEntry& table, const ModelConfig& config,
                        Checkpoint::Operands& operands) {
    const std::string scope = scopeOf(layerOf(table.name)) + "LayerNorm.";
    const TensorEntry* gamma = source.find(scope + "weight");
    const TensorEntry* beta = source.find(scope + "bias");
    if (gamma == nullptr || beta == nullptr) return "x";
    const std::int64_t width = table.shape[1];
    operands["gamma"] = *gamma;
    operands["beta"] = *beta;
    operands["average"] = averagingColumn(width);
    return fmt::format("({0} / sqrt(norm{0} * norm{0} / {1} + {2}) * along(1, gamma) + along(1, beta))",
                       "(x - x @ average)", width, config.number({"layer_norm_eps"}).value_or(1e-7));
}

/// [positions, heads * width] as [heads, positions, width].
TensorEntry byHead(const TensorEntry& projected, std::int64_t heads) {
    const std::int64_t positions = projected.shape[0];
    RowSums rows;
    for (std::int64_t i = 0; i < heads * positions; ++i) rows.push_back({{i % positions * heads + i / positions}});
    return combinedRows({projected}, rows, {heads, positions, projected.shape[1] / heads});
}

}  // namespace

void projectRelativePositions(Checkpoint& source, const Checkpoint& target, const ModelConfig& config,
                              LayoutCache& cache) {
    const std::int64_t heads = parseInteger(config.text({"num_attention_heads"}).value_or("")).value_or(0);
    const auto found = std::ranges::find_if(source.listing()->tensors, [&](const TensorEntry& entry) {
        return entry.name.ends_with("rel_embeddings.weight") && entry.shape.size() == 2 &&
               elementCount(entry.shape) > 0;
    });
    if (found == source.listing()->tensors.end() || !target.isGraph() || heads < 1 || found->shape[1] % heads != 0)
        return;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the entries move as tensors are added.
    const TensorEntry table = *found;
    ShownValues shown(target, cache);
    if (shown.shows(table)) return;
    Checkpoint::Operands ofNorm;
    const Formula formula(normedTable(source, table, config, ofNorm) + " @ transpose(weight) + along(1, bias)");
    const auto addTo = [&](Checkpoint& side, const Projection& projection) {
        Checkpoint::Operands operands = projection.operands;
        operands.insert(ofNorm.begin(), ofNorm.end());
        std::vector<std::string> inputs{table.name};
        for (const auto& [symbol, entry] : projection.onlyForPositions ? operands : ofNorm) {
            if (!entry.name.empty()) inputs.push_back(entry.name);
        }
        TensorEntry result = table;
        result.name = projection.layer + " (of relative positions)";
        side.add(result);
        side.usedUp.insert(inputs.begin(), inputs.end());
        side.compute(result.name, kProjected, formula, operands, inputs);
        const TensorEntry rows = byHead(*side.find(result.name), heads);
        side.compute(result.name, kProjected, Formula("rows"), {{"rows", rows}}, {}, rows.shape);
        return *side.find(result.name);
    };
    const std::vector<Projection> projections = projectionsIn(source, config);
    // Tried on a copy, since a graph may instead hold the table, damaged.
    Checkpoint trial(source.listing());
    if (std::ranges::none_of(projections, [&](const Projection& each) { return shown.shows(addTo(trial, each)); }))
        return;
    for (const Projection& projection : projections) addTo(source, projection);
}

}  // namespace layoutscope::auditing
