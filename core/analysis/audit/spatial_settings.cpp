#include "core/analysis/audit/spatial_settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/audit/graph_constants.h"
#include "core/analysis/audit/keras_layers.h"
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
            alignsCorners =
                alignsCorners || step.node.settings.contains("coordinate_transformation_mode=align_corners");
            resizes = resizes || step.op == "Resize" || step.op == "Interpolate";
            regroups = regroups || op.starts_with("space_to_batch") || op.starts_with("spacetobatch");
        }
    }

    [[nodiscard]] std::string pools() const {
        return fmt::format("{} by the maximum and {} by the mean", maxPools, meanPools);
    }

    std::int64_t maxPools = 0;
    std::int64_t meanPools = 0;
    bool resizes = false;  ///< By an operator of ONNX or OpenVINO.
    bool alignsCorners = false;
    bool regroups = false;  ///< TensorFlow dilates a filter so.
};

/// Whether it is a filter of more than one place, which one operator applies.
bool spreads(const TensorEntry& weight) {
    if (usesOf(weight.use).size() != 1 || weight.use->axes.size() != Piece{&weight}.shape().size()) return false;
    for (std::size_t axis = 0; const std::int64_t extent : Piece{&weight}.shape()) {
        if (std::string_view("dhw").find(weight.use->axes[axis++]) != std::string_view::npos && extent > 1) return true;
    }
    return false;
}

/// Those above 1, in any order, since a converter may add an axis or turn one.
std::string dilationText(const std::vector<double>& all) {
    std::set<double> steps;
    std::ranges::copy_if(all, std::inserter(steps, steps.end()), [](double step) { return step > 1; });
    return all.empty() ? "" : steps.empty() ? "1" : fmt::format("{}", fmt::join(steps, " and "));
}

/// Empty if its reader does not say.
std::string dilationOf(const TensorEntry& filter) {
    if (usesOf(filter.use).size() != 1) return "";
    const Wiring::Operator& step = filter.use->wiring->operators[filter.use->order];
    if (step.node.settings.contains("dilations")) return dilationText(step.node.settings.at("dilations"));
    // ONNX's own operators leave out a dilation of 1.
    return step.op == "Conv" || step.op == "ConvTranspose" ? "1" : "";
}

/// Empty unless a Keras config says.
std::string dilationStatedFor(const TensorEntry& filter, const KerasLayers& keras) {
    const std::vector<float> steps = numbersInList(keras.setting(keras.holding(filter.name), "dilation_rate"));
    return dilationText({steps.begin(), steps.end()});
}

/// What a filter finds past the edges. Empty if its input is gathered or joined, as any padding may be spelled.
std::string paddingBefore(const TensorEntry& filter, const GraphConstants& constants) {
    const Wiring& wiring = *filter.use->wiring;
    const ValueLinks& links = constants.linksOf(wiring);
    const Wiring::Operator* step = &wiring.operators[filter.use->order];
    if (step->node.inputs.empty() || step->node.inputs[0].meaning.role != ConstantRole::Operand) return "";
    step = links.writerOf(links.originOf(step->node.input(0)));
    // A quantiser may put its factors between the two.
    if (step != nullptr && step->node.elementwise.scales() && !step->constants.empty())
        step = links.writerOf(links.originOf(step->node.input(0)));
    if (step == nullptr) return "zeros";
    const std::string op = toLower(step->op);
    if (op == "mirror_pad" || step->node.settings.contains("mode=reflect")) return "reflected";
    if (step->node.settings.contains("mode=edge")) return "replicated";
    const bool isPad = (op == "pad" || op == "padding") && !step->node.settings.contains("mode=wrap");
    return isPad || step->node.elementwise || multipliesMatrices(*step) || op.find("pool") != std::string::npos
               ? "zeros"
               : "";
}

}  // namespace

std::vector<CheckedSetting> checkSpatialSettings(const std::vector<Pair>& pairs, const Checkpoint& reference,
                                                 const Checkpoint& other) {
    if (!other.wiring()) return {};
    const Wiring none;
    const SpatialCensus before(reference.wiring() ? *reference.wiring() : none);
    const SpatialCensus after(*other.wiring());
    std::vector<CheckedSetting> failures;
    // An optimiser may take either kind out, or respell it, but does not trade one for the other.
    if ((after.maxPools - before.maxPools) * (after.meanPools - before.meanPools) < 0)
        failures.push_back({{"pooling", before.pools()}, {"pooling", after.pools()}});
    if (before.resizes && after.resizes && before.alignsCorners != after.alignsCorners) {
        const auto textOf = [](const SpatialCensus& each) {
            return each.alignsCorners ? "with aligned corners" : "without aligned corners";
        };
        failures.push_back({{"resizing", textOf(before)}, {"resizing", textOf(after)}});
    }
    const GraphConstants constants(entriesOf(*reference.listing()));
    const GraphConstants otherConstants(entriesOf(*other.listing()));
    const KerasLayers keras(*reference.listing());
    for (const Pair& pair : pairs) {
        const TensorEntry& filter = *pair.reference.entry;
        if (!spreads(*pair.other.entry) || isGuess(pair) || isConstant(pair.reference)) continue;
        const auto compare = [&](const std::string& key, const std::string& was, const std::string& is) {
            if (!was.empty() && !is.empty() && was != is)
                failures.push_back(
                    {{key, was}, {(filter.use ? filter.use->node : layerOf(filter.name)) + "." + key, is}});
        };
        if (!before.regroups && !after.regroups)
            compare("dilation", filter.use ? dilationOf(filter) : dilationStatedFor(filter, keras),
                    dilationOf(*pair.other.entry));
        if (spreads(filter))
            compare("padding", paddingBefore(filter, constants), paddingBefore(*pair.other.entry, otherConstants));
    }
    return failures;
}

}  // namespace layoutscope::auditing
