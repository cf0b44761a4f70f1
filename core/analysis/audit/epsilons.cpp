#include "core/analysis/audit/epsilons.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/analysis/audit/model_names.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

/// ncnn's converters print no more digits.
std::string epsilonText(double epsilon) {
    return fmt::format("{:.6g}", epsilon);
}

}  // namespace

std::optional<double> recordedEpsilonOf(const TensorEntry& variance, const ModelConfig& config) {
    if (variance.use && variance.use->wiring) return variance.use->wiring->operators[variance.use->order].epsilon;
    // Transformers' first two MobileNets have no other norms, and give theirs this key.
    if (config.text({"model_type"}).value_or("").starts_with("mobilenet_v")) return config.number({"layer_norm_eps"});
    return config.number({"batch_norm_eps", "batch_norm_epsilon", "bn_eps", "bn_epsilon", "model_args.bn_eps"});
}

std::vector<CheckedSetting> checkEpsilons(const std::vector<Pair>& pairs, const ModelConfig& referenceConfig,
                                          const ModelConfig& otherConfig) {
    std::vector<std::string> usual;
    std::ranges::transform(kUsualEpsilons, std::back_inserter(usual), epsilonText);
    std::set<std::pair<std::string, std::string>> seen;
    std::vector<CheckedSetting> checked;
    for (const Pair& pair : pairs) {
        if (pair.other.entry->shape.size() != 1 || roleInNorm(*pair.other.entry) != ConstantRole::Variance) continue;
        const std::optional<double> before = recordedEpsilonOf(*pair.reference.entry, referenceConfig);
        const std::optional<double> after = recordedEpsilonOf(*pair.other.entry, otherConfig);
        if (!after) continue;
        const std::string found = epsilonText(*after);
        const std::string wanted = before ? epsilonText(*before) : fmt::format("one of {}", fmt::join(usual, ", "));
        if (seen.emplace(wanted, found).second) {
            checked.push_back({{"epsilon", wanted, !before},
                               {layerOf(pair.reference.entry->name) + ".epsilon", found},
                               before ? found == wanted : std::ranges::count(usual, found) > 0});
        }
    }
    return checked;
}

}  // namespace layoutscope::auditing
