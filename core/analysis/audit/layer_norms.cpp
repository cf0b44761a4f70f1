#include "core/analysis/audit/layer_norms.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/resemblance.h"
#include "core/base/text.h"

namespace layoutscope::auditing {
namespace {

/// From the root to the scale: a reciprocal, a product with the input, and one with the scale.
constexpr int kMostStepsToScale = 4;

/// The models of Transformers 5 whose code does not read the epsilon in their config.
constexpr auto kIgnoringTheirEpsilon = std::to_array({"biogpt", "cvt", "glpn", "perceiver", "segformer"});

struct LayerNorm {
    double epsilon = 0;
    bool isNarrow = false;               ///< The graph holds it in 16 bits.
    const TensorEntry* scale = nullptr;  ///< Null if it has none of its own.

    [[nodiscard]] bool has(const LayerNorm& other) const {
        /// ncnn's converters print no more digits.
        constexpr double kPrinted = 1e-5;
        /// bfloat16 rounds by this share, and converters raise what float16 would lose to two of its least steps.
        constexpr double kNarrowShare = 0x1p-8;
        constexpr double kNarrowFloor = 0x1p-23;
        const double distance = std::abs(epsilon - other.epsilon);
        return distance <=
               (isNarrow || other.isNarrow ? std::max(kNarrowShare * epsilon, kNarrowFloor) : kPrinted * epsilon);
    }
    [[nodiscard]] std::string text() const { return fmt::format("{:.{}g}", epsilon, isNarrow ? 2 : 6); }
};

class LayerNormFinder {
public:
    explicit LayerNormFinder(const Listing& listing) : m_constants(entriesOf(listing)) {}

    [[nodiscard]] std::vector<LayerNorm> all() const {
        std::vector<LayerNorm> norms;
        for (const Wiring* wiring : m_constants.graphs()) {
            for (std::int64_t order = 0; order < std::ssize(wiring->operators); ++order) {
                const Wiring::Operator& step = wiring->operators[order];
                // A frozen BatchNorm also takes a root, of constants.
                if (step.node.epsilon || step.turn != order) continue;
                std::optional<LayerNorm> norm = spelledOutAt(*wiring, step);
                const auto stated = step.node.settings.find("epsilon");
                if (stated != step.node.settings.end() && !stated->second.empty()) norm = {stated->second[0]};
                if (!norm) continue;
                norm->scale = scaleAfter(*wiring, step);
                norms.push_back(*norm);
            }
        }
        return norms;
    }

private:
    /// Empty unless the operator adds one number, and a root is then taken.
    [[nodiscard]] std::optional<LayerNorm> spelledOutAt(const Wiring& wiring, const Wiring::Operator& step) const {
        if (!equalsIgnoringCase(step.op, "add") || step.constants.size() != 1 || step.readers.size() != 1 ||
            !toLower(wiring.operators[step.readers[0]].op).ends_with("sqrt"))
            return std::nullopt;
        const TensorEntry* entry = m_constants.at(wiring, step.constants[0]);
        const bool isNumber = entry != nullptr && !entry->quantised && Piece{entry}.count() == 1;
        const std::optional<Values> number = isNumber ? tryToOpen({entry}) : std::nullopt;
        if (!number || !isFloat(number->dtype())) return std::nullopt;
        return LayerNorm{number->at(0), bitsOf(number->dtype()) < bitsOf(DType::Float32)};
    }

    [[nodiscard]] const TensorEntry* scaleAfter(const Wiring& wiring, const Wiring::Operator& start) const {
        const Wiring::Operator* step = &start;
        for (int steps = 0; steps <= kMostStepsToScale; ++steps) {
            for (const Wiring::Read& read : step->constants) {
                const TensorEntry* entry = read.role == ConstantRole::Weight ? m_constants.at(wiring, read) : nullptr;
                if (entry != nullptr && entry->use->axes.empty())
                    return usesOf(entry->use).size() == 1 ? entry : nullptr;
            }
            if (step->readers.size() != 1) break;
            step = &wiring.operators[step->readers[0]];
        }
        return nullptr;
    }

    GraphConstants m_constants;
};

/// Equal results are listed once.
std::vector<CheckedSetting> betweenGraphs(const std::vector<Pair>& pairs, const std::vector<LayerNorm>& before,
                                          const std::vector<LayerNorm>& after) {
    std::map<const TensorEntry*, LayerNorm> byScale;
    for (const auto* norms : {&before, &after}) {
        for (const LayerNorm& norm : *norms) byScale.emplace(norm.scale, norm);
    }
    std::set<std::pair<std::string, std::string>> seen;
    std::vector<CheckedSetting> checked;
    for (const Pair& pair : pairs) {
        // Content cannot tell which norm a scale of ones belongs to.
        if (!byScale.contains(pair.reference.entry) || !byScale.contains(pair.other.entry) ||
            (pair.how >= PairedBy::Content && isConstant(pair.reference)))
            continue;
        const LayerNorm& was = byScale.at(pair.reference.entry);
        const LayerNorm& is = byScale.at(pair.other.entry);
        if (seen.emplace(was.text(), is.text()).second)
            checked.push_back(
                {{"epsilon", was.text()}, {layerOf(pair.reference.entry->name) + ".epsilon", is.text()}, was.has(is)});
    }
    return checked;
}

/// The config is on the reference's side of the result.
std::vector<CheckedSetting> besideConfig(const ModelConfig& config, const std::vector<LayerNorm>& norms) {
    std::vector<std::string> keys = config.keysEndingIn({"norm_eps", "norm_epsilon"});
    std::erase_if(
        keys, [&](const std::string& key) { return key.find("batch") != std::string::npos || !config.number({key}); });
    if (keys.empty() || norms.empty() ||
        std::ranges::count(kIgnoringTheirEpsilon, config.text({"model_type"}).value_or("")) > 0)
        return {};
    std::map<std::string, int> counts;
    for (const LayerNorm& norm : norms) ++counts[norm.text()];
    const std::string commonest =
        std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
    const auto isUsed = [&](const std::string& key) {
        return std::ranges::any_of(norms, [&](const LayerNorm& norm) { return norm.has({*config.number({key})}); });
    };
    const auto used = std::ranges::find_if(keys, isUsed);
    const std::string& key = used != keys.end() ? *used : keys[0];
    const std::string stated = LayerNorm{*config.number({key})}.text();
    return {
        {{key, stated}, {"epsilon in the graph's norms", used != keys.end() ? stated : commonest}, used != keys.end()}};
}

}  // namespace

std::vector<CheckedSetting> checkLayerNorms(const std::vector<Pair>& pairs, const Listing& reference,
                                            const ModelConfig& referenceConfig, const Listing& other,
                                            const ModelConfig& otherConfig) {
    const std::vector<LayerNorm> before = LayerNormFinder(reference).all();
    const std::vector<LayerNorm> after = LayerNormFinder(other).all();
    if (before.empty()) return besideConfig(referenceConfig, after);
    return after.empty() ? flipped(besideConfig(otherConfig, before)) : betweenGraphs(pairs, before, after);
}

}  // namespace layoutscope::auditing
