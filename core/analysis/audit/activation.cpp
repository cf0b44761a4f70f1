#include "core/analysis/audit/activation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

constexpr double kReach = 8;
constexpr std::size_t kAtZero = Activation::kSampleCount / 2;
/// Of the largest result. Constants in 16 bits and GELU's tanh stay below it, and a quick GELU is off by 2.5e-3.
constexpr double kLikeShare = 1.5e-3;

bool areAlike(const Activation::Samples& a, const Activation::Samples& b) {
    return std::ranges::equal(a, b, [](double x, double y) { return std::abs(x - y) <= kLikeShare; });
}

struct UsualActivation {
    std::string_view text;
    std::string_view namesInConfigs;  ///< With spaces between.
    Activation activation;
};

const std::vector<UsualActivation>& usualActivations() {
    const auto of = [](std::string_view op) { return Activation::of(elementwiseNamed(op)); };
    static const std::vector<UsualActivation> kUsual{
        {"missing", "linear", of("add")},
        {"a ReLU", "relu", of("relu")},
        {"a ReLU6", "relu6", of("relu6")},
        {"a squared ReLU", "relu2", Activation::of(elementwiseNamed("relu"), elementwiseNamed("square"))},
        {"a leaky ReLU", "leaky_relu", of("leakyrelu")},
        {"a GELU", "gelu gelu_new gelu_fast gelu_pytorch_tanh gelu_python gelu_python_tanh gelu_accurate gelu_10",
         of("gelu")},
        {"a quick GELU", "quick_gelu", of("quickgelu")},
        {"a SiLU", "silu swish", of("swish")},
        {"a hard swish", "hardswish", of("hardswish")},
        {"a Mish", "mish", of("mish")},
        {"an ELU", "elu", of("elu")},
        {"a SELU", "selu", of("selu")},
        {"a softplus", "softplus", of("softplus")},
        {"a sigmoid", "sigmoid", of("sigmoid")},
        {"a hard sigmoid", "hardsigmoid", of("hsigmoid")},
        {"a softmax or exp", "softmax", of("exp")},
        {"tanh", "tanh", of("tanh")},
    };
    return kUsual;
}

}  // namespace

Activation::Samples Activation::inputs() {
    Samples samples{};
    for (std::size_t i = 0; i < kSampleCount; ++i) samples.at(i) = kReach * (static_cast<double>(i) / kAtZero - 1);
    return samples;
}

std::optional<Activation> Activation::giving(Samples results) {
    const double atZero = results[kAtZero];
    double largest = 0;
    for (double& each : results) {
        each -= atZero;
        if (!std::isfinite(each)) return std::nullopt;
        largest = std::max(largest, std::abs(each));
    }
    if (largest == 0) return std::nullopt;
    const double scale = std::copysign(largest, results.back());
    for (double& each : results) each /= scale;
    Activation activation;
    activation.m_variants = {results};
    activation.m_scale = scale;
    return activation;
}

Activation Activation::of(const Elementwise& inner, const Elementwise& outer) {
    Samples samples = inputs();
    for (double& each : samples) each = outer(inner(each));
    return giving(samples).value_or(Activation{});
}

std::optional<Activation> Activation::usual() const {
    for (const UsualActivation& usual : usualActivations()) {
        if (areAlike(m_variants.at(0), usual.activation.m_variants[0])) return usual.activation;
    }
    return std::nullopt;
}

std::optional<Activation> Activation::named(std::string_view name) {
    for (const UsualActivation& usual : usualActivations()) {
        if (std::ranges::count(split(usual.namesInConfigs, ' '), toLower(name)) > 0) return usual.activation;
    }
    return std::nullopt;
}

bool Activation::isLike(const Activation& other) const {
    if (half && other.half && half != other.half) return false;
    if (mayHide(other) || other.mayHide(*this)) return true;
    return std::ranges::any_of(m_variants, [&](const Samples& mine) {
        return std::ranges::any_of(other.m_variants, [&](const Samples& theirs) { return areAlike(mine, theirs); });
    });
}

bool Activation::mayHide(const Activation& other) const {
    const auto limits = hiddenClamp != HiddenClamp::None ? other.asClamp() : std::nullopt;
    return limits && (hiddenClamp == HiddenClamp::Any || limits->at(0) < 0);
}

bool Activation::isLinear() const {
    return areAlike(m_variants.at(0), usualActivations()[0].activation.m_variants[0]);
}

std::optional<std::array<double, 2>> Activation::asClamp() const {
    const Samples& samples = m_variants.at(0);
    const Samples xs = inputs();
    std::size_t steepest = 1;
    const auto riseTo = [&](std::size_t i) { return samples.at(i) - samples.at(i - 1); };
    for (std::size_t i = 2; i < kSampleCount; ++i) steepest = riseTo(i) > riseTo(steepest) ? i : steepest;
    // To the nearest thousandth, so that a limit of 0 reads as that.
    const auto whereItIs = [&](double y) {
        return std::round(1000 * (xs.at(steepest) + (y - samples.at(steepest)) / riseTo(steepest) * (xs[1] - xs[0]))) /
                   1000 +
               0.0;
    };
    const std::array limits{whereItIs(samples.front()), whereItIs(samples.back())};
    const Activation clamp = of(elementwiseNamed("clip", limits[0], limits[1]));
    return !clamp.m_variants.empty() && areAlike(samples, clamp.m_variants[0]) ? std::optional(limits) : std::nullopt;
}

std::string Activation::text() const {
    return name() + (half == 1 ? " on its second half" : "");
}

std::string Activation::name() const {
    for (const Samples& variant : m_variants | std::views::reverse) {
        for (const UsualActivation& usual : usualActivations()) {
            if (areAlike(variant, usual.activation.m_variants[0])) return std::string(usual.text);
        }
    }
    if (const auto limits = asClamp()) return fmt::format("a clamp between {} and {}", limits->at(0), limits->at(1));
    const Samples& samples = m_variants.at(0);
    const auto at = [&](double x) { return samples.at(static_cast<std::size_t>((x / kReach + 1) * kAtZero)); };
    if (const double slope = -at(-kReach); isLike(of(elementwiseNamed("leakyrelu", slope))))
        return fmt::format("a leaky ReLU with a slope of {:.3g}", slope);
    return fmt::format("a function that rises from -1 to 0, 1 and 8 in the ratios {:.3g} : {:.3g} : {:.3g}", 0 - at(-1),
                       at(1), at(kReach) - at(1));
}

void Activation::addVariant(const Activation& variant) {
    m_variants.insert(m_variants.end(), variant.m_variants.begin(), variant.m_variants.end());
}

}  // namespace layoutscope::auditing
