#include "core/analysis/audit/epsilons.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/analysis/audit/model_names.h"
#include "core/base/glob.h"
#include "core/base/text.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {
namespace {

/// ncnn's converters print no more digits.
std::string epsilonText(double epsilon) {
    return fmt::format("{:.6g}", epsilon);
}

constexpr double kPyTorchEpsilon = kUsualEpsilons[0];
constexpr double kKerasEpsilon = kUsualEpsilons[1];

/// The models of timm 1.0 that take Keras's epsilon, by the "architecture" in their config. Many have a twin with the
/// same tensors that does not.
constexpr std::array kTimmLikeKeras{
    "tf_*",        "*_tf_*", "inception_v?",  "inception_resnet_v2", "xception?[15]",
    "xception65p", "dpn*",   "*nasnet?large", "mobilenetv3_rw",      "efficientnet_b?_pruned"};

/// The models of torchvision 0.28 that take it, by a tensor that no other has, and the scope of the norms that do.
constexpr auto kTorchvisionLikeKeras = std::to_array<std::pair<std::string_view, const char*>>({
    {"Mixed_7c.branch_pool.bn.running_var", ""},                          // Inception v3
    {"inception5b.branch1.bn.running_var", ""},                           // GoogLeNet
    {"blocks.0.layers.0.layers.MBconv.layers.pre_norm.running_var", ""},  // MaxViT
    {"features.15.branch3.1.1.running_var", "features."},                 // S3D
    {"features.6.8.block.2.fc1.weight", "features."},                     // EfficientNet B5 to B7, and V2
    {"features.4.block.2.fc1.weight", "features."},                       // MobileNetV3
    {"backbone.4.block.2.fc1.weight", "backbone."},                       // The same in DeepLabV3 and LR-ASPP
    {"backbone.features.0.4.block.2.fc1.weight", ""},                     // SSDlite
});

std::optional<double> epsilonIn(const ModelConfig& config) {
    // Transformers' first two MobileNets have no other norms, and give theirs this key.
    if (config.text({"model_type"}).value_or("").starts_with("mobilenet_v")) return config.number({"layer_norm_eps"});
    return config.number({"batch_norm_eps", "batch_norm_epsilon", "bn_eps", "bn_epsilon", "model_args.bn_eps"});
}

}  // namespace

Epsilons::Epsilons(const Listing& listing, const ModelConfig& config, std::optional<double> stated)
    : m_stated(stated),
      m_ofConfig(epsilonIn(config)),
      m_metadata(listing.textMetadata),
      m_isMindSpore(listing.format == "ckpt") {
    const std::string architecture = config.text({"architecture"}).value_or("");
    if (std::ranges::any_of(kTimmLikeKeras, [&](const char* glob) { return matchesGlob(glob, architecture); }))
        m_scopesLikeKeras.emplace_back();
    for (const TensorEntry& entry : listing.tensors) {
        for (const auto& [ending, scope] : kTorchvisionLikeKeras) {
            if (entry.name.ends_with(ending))
                m_scopesLikeKeras.push_back(entry.name.substr(0, entry.name.size() - ending.size()) + scope);
        }
    }
}

Epsilon Epsilons::of(const TensorEntry& variance) const {
    using enum Epsilon::Origin;
    const std::string& name = variance.name;
    const std::optional<ConstantUse>& use = variance.use;
    if (const auto own = use && use->wiring ? use->wiring->operators[use->order].node.epsilon : std::nullopt)
        return {*own};
    if (m_stated) return {*m_stated, Stated};
    const std::size_t variables = name.rfind("/vars/");
    const auto ofLayer = m_metadata.find(
        (variables != std::string::npos ? name.substr(0, variables) : leafOf(layerOf(name))) + "/epsilon");
    if (const auto recorded = ofLayer != m_metadata.end() ? parseReal(ofLayer->second) : m_ofConfig) return {*recorded};
    if (std::ranges::any_of(m_scopesLikeKeras, [&](const std::string& scope) { return name.starts_with(scope); }))
        return {kKerasEpsilon, Architecture};
    // MindSpore has Keras's names and PyTorch's epsilon. Paddle and MXNet have that epsilon too.
    const bool isKeras = namesKerasVariable(name) || (leafOf(name) == "moving_variance" && !m_isMindSpore);
    return {isKeras ? kKerasEpsilon : kPyTorchEpsilon, Framework};
}

std::vector<CheckedSetting> checkEpsilons(const std::vector<Pair>& pairs, const Epsilons& reference,
                                          const Epsilons& other) {
    std::vector<CheckedSetting> checked;
    for (const Pair& pair : pairs) {
        const TensorEntry& variance = *pair.other.entry;
        if (variance.shape.size() != 1 || roleInNorm(variance) != ConstantRole::Variance) continue;
        const Epsilon before = reference.of(*pair.reference.entry);
        const Epsilon after = other.of(variance);
        const std::string wanted = epsilonText(before.value);
        const std::string found = epsilonText(after.value);
        if (after.origin != Epsilon::Origin::Recorded) continue;
        checked.push_back({{"batch_norm_eps", wanted, before.origin >= Epsilon::Origin::Architecture},
                           {layerOf(pair.reference.entry->name) + ".epsilon", found},
                           found == wanted});
    }
    return checked;
}

}  // namespace layoutscope::auditing
