#include "core/analysis/audit/embedding_factor.h"

#include <fmt/core.h>

#include <cmath>

#include "core/analysis/audit/model_names.h"
#include "core/analysis/audit/resemblance.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::auditing {

std::optional<CheckedSetting> checkEmbeddingFactor(const std::vector<Pair>& pairs, const ModelConfig& config,
                                                   const Listing& graph) {
    /// Gemma's code rounds it to the model's dtype, which may be bfloat16.
    constexpr double kRounding = 0x1p-7;
    const std::string type = config.text({"model_type"}).value_or("");
    const bool isRoot =
        schemes::isAmong(type, "gemma gemma2 gemma3 gemma3_text") ||
        (schemes::isAmong(type, "bart m2m_100 marian mbart pegasus") && config.text({"scale_embedding"}) == "true");
    const double factor = isRoot ? std::sqrt(config.number({"hidden_size", "d_model"}).value_or(1))
                                 : config.number({"embedding_multiplier"}).value_or(1);
    const auto looksTokensUp = [](const Pair& pair) {
        return pair.other.entry->use && pair.other.entry->use->axes == "ec" &&
               namesEmbedding(pair.reference.entry->name);
    };
    if (factor == 1 || std::ranges::none_of(pairs, looksTokensUp)) return std::nullopt;
    // Quantisers put operators between the two, and a graph may take the root as it runs. So it may lie anywhere.
    const bool isHeld = std::ranges::any_of(graph.tensors, [&](const TensorEntry& entry) {
        const double number = entry.use && entry.use->role != ConstantRole::Setting ? numberIn(&entry).value_or(0) : 0;
        return std::abs(number / factor - 1) <= kRounding ||
               (isRoot && std::abs(number / (factor * factor) - 1) <= kRounding);
    });
    const std::string text = fmt::format("{:.5g}", factor);
    return CheckedSetting{
        {"embedding's factor", text}, {"embedding.factor", isHeld ? text : "not in the graph"}, isHeld};
}

}  // namespace layoutscope::auditing
