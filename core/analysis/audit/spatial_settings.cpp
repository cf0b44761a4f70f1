#include "core/analysis/audit/spatial_settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/resemblance.h"
#include "core/analysis/audit/siblings.h"

namespace layoutscope::auditing {
namespace {

/// How many operators of a graph are of each kind.
struct SpatialCensus {
    explicit SpatialCensus(const Wiring& wiring) {
        for (const Wiring::Operator& step : wiring.operators) {
            const std::string op = toLower(step.op);
            const bool pools = op.find("pool") != std::string::npos && op.find("global") == std::string::npos;
            maxPools += pools && op.find("max") != std::string::npos ? 1 : 0;
            meanPools += pools && op.find("av") != std::string::npos ? 1 : 0;
            reflects = reflects || op == "mirror_pad" || (op == "pad" && step.node.settings.contains("mode=reflect"));
            regroups = regroups || op.starts_with("space_to_batch") || op.starts_with("spacetobatch");
        }
    }

    [[nodiscard]] std::string pools() const {
        return fmt::format("{} by the maximum and {} by the mean", maxPools, meanPools);
    }

    std::int64_t maxPools = 0;
    std::int64_t meanPools = 0;
    bool reflects = false;
    bool regroups = false;  ///< TensorFlow dilates a filter so.
};

/// Those above 1, in any order, since a converter may add an axis or turn one. Empty if its reader does not say.
std::optional<std::string> dilationOf(const TensorEntry& weight) {
    if (usesOf(weight.use).size() != 1 || weight.shape.size() < 3) return std::nullopt;
    const Shape shape = Piece{&weight}.shape();
    std::int64_t places = 1;
    for (std::size_t axis = 0; axis < std::min(shape.size(), weight.use->axes.size()); ++axis)
        places *= weight.use->axes[axis] == 'o' || weight.use->axes[axis] == 'i' ? 1 : shape[axis];
    // A filter of one place has nothing to spread.
    if (places == 1) return std::nullopt;
    const OperatorSettings& settings = weight.use->wiring->operators[weight.use->order].node.settings;
    const auto found = settings.find("dilations");
    if (found == settings.end()) return std::nullopt;
    std::set<double> steps;
    std::ranges::copy_if(found->second, std::inserter(steps, steps.end()), [](double step) { return step > 1; });
    return steps.empty() ? "1" : fmt::format("{}", fmt::join(steps, " and "));
}

}  // namespace

std::vector<CheckedSetting> checkSpatialSettings(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                                 const Checkpoint& other) {
    if (!reference.wiring() || !other.wiring()) return {};
    const SpatialCensus before(*reference.wiring());
    const SpatialCensus after(*other.wiring());
    std::vector<CheckedSetting> failures;
    // An optimiser may take either kind out, or respell it, but does not trade one for the other.
    if ((after.maxPools - before.maxPools) * (after.meanPools - before.meanPools) < 0)
        failures.push_back({{"pooling", before.pools()}, {"pooling", after.pools()}});
    const auto statesPadding = [](const Checkpoint& side) {
        return side.listing()->format == "onnx" || side.listing()->format == "openvino";
    };
    if (before.reflects != after.reflects && statesPadding(before.reflects ? other : reference)) {
        const auto textOf = [](const SpatialCensus& each) {
            return each.reflects ? "reflected in places" : "never reflected";
        };
        failures.push_back({{"padding", textOf(before)}, {"padding", textOf(after)}});
    }
    for (const Pair& pair : before.regroups || after.regroups ? std::span<const Pair>{} : pairs) {
        const std::optional<std::string> was = dilationOf(*pair.reference.entry);
        const std::optional<std::string> is = dilationOf(*pair.other.entry);
        if (was && is && was != is && !isGuess(pair) && !isConstant(pair.reference))
            failures.push_back({{"dilation", *was}, {pair.reference.entry->use->node + ".dilation", *is}});
    }
    return failures;
}

}  // namespace layoutscope::auditing
