#include "core/analysis/trace/noise_level.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/measure/sampling.h"
#include "core/analysis/measure/tolerance_rules.h"
#include "core/values/spacing.h"

namespace layoutscope::tracing {
namespace {

/// A jump to kUsualError is by kUsualJump. Smaller errors must jump further, up to kMostJump: sums that cancel can
/// magnify them, and there is room for that. A whole layer's larger error need jump only by kLeastJump.
constexpr double kUsualError = 0.05;
constexpr double kUsualJump = 3.5;
constexpr double kMostJump = 30;
constexpr double kLeastJump = 2.6;
constexpr double kJumpExponent = 0.35;
/// One channel's noise varies more than a layer's, as does that of a layer with few elements.
constexpr double kSliceLeeway = 3.5;
constexpr double kFewElementsLeeway = 3;
constexpr std::int64_t kFewElements = 16;
/// No noise is this large, however slowly it grew.
constexpr double kMostNoise = 0.5;
constexpr double kMostCentredGain = 3;
constexpr std::size_t kRunSlices = 4;
/// Noise of up to kMostOnset may set in during so many first layers, of which an exact one counts half: a model starts
/// with copies and lookups. Weights and inputs of 8 bits leave up to 4%.
constexpr double kOnsetLayers = 6;
constexpr double kMostOnset = 0.05;

/// Rounding leaves an RMS error of about this share of a step.
constexpr double kRoundingShare = 0.3;
/// Sums in float32 that are taken in another order.
constexpr double kFloat32Floor = 3e-6;
/// A dump must not excuse itself by a step that no sound quantiser would choose.
constexpr double kMostFloor = 0.06;
constexpr std::int64_t kGridSample = 1024;
constexpr std::size_t kMostGridLevels = 256;
constexpr std::size_t kFewestGridLevels = 8;
constexpr double kGridSlack = 0.02;

/// The step of values that were dequantised from 8 bits; 0 if they lie on no such grid.
double gridStepOf(const Values& values) {
    std::vector<double> levels;
    for (const std::int64_t position : drawPositions(values.count(), kGridSample)) {
        if (const double value = values.at(position); std::isfinite(value)) levels.push_back(value);
    }
    std::ranges::sort(levels);
    levels.erase(std::ranges::unique(levels).begin(), levels.end());
    if (levels.size() < kFewestGridLevels || levels.size() > kMostGridLevels) return 0;
    double step = HUGE_VAL;
    for (std::size_t i = 1; i < levels.size(); ++i) step = std::min(step, levels[i] - levels[i - 1]);
    const auto isOffGrid = [&](double a, double b) { return std::abs(std::remainder((b - a) / step, 1)) > kGridSlack; };
    // Whole numbers in a float were counted, not rounded.
    return step != 1 && std::ranges::adjacent_find(levels, isOffGrid) == levels.end() ? step : 0;
}

/// Of one side alone.
double roundingOf(const Values& values, const Values& partner, double rms) {
    if (!isFloat(values.dtype())) return isFloat(partner.dtype()) ? kRoundingShare / rms : 0;
    const DType dtype = coarserFloatOf(partner, values).value_or(values.dtype());
    double step = gridStepOf(values);
    if (values.scheme()) {
        std::vector<float> decoded(std::min(values.count(), kGridSample));
        std::vector<float> steps(decoded.size());
        values.read({0, std::ssize(decoded)}, decoded.data(), steps.data());
        if (!steps.empty()) step = std::ranges::max(steps);
    }
    const double printed = values.printed().relative + values.printed().absolute / rms;
    return std::max({kRoundingShare * Spacing(dtype).relative, kRoundingShare * step / rms, printed, kFloat32Floor});
}

}  // namespace

LayerErrors::LayerErrors(const SliceErrors& slices)
    : whole(slices.relativeError()),
      centred(slices.centredError()),
      run(whole / std::sqrt(2)),
      edge(run),
      slice(run),
      elements(elementCount(slices.shape())) {
    for (std::size_t axis = 0; axis < slices.axes().size(); ++axis) {
        const std::vector<double> errors = slices.relativeErrors(axis);
        if (errors.empty()) continue;
        slice = std::max(slice, std::ranges::max(errors));
        for (std::size_t i = 0; errors.size() >= 2 * kRunSlices && i + kRunSlices <= errors.size(); ++i)
            run = std::max(run, std::ranges::min(std::span(errors).subspan(i, kRunSlices)));
        // The third of four axes is spatial wherever the channels are.
        const bool isSpatial = slices.axes().size() >= 4 && axis >= 2;
        if (isSpatial) edge = std::max({edge, errors.front(), errors.back()});
    }
}

double roundingErrorOf(const Values& reference, const Values& other, const Rescale& rescale, double rms) {
    if (rms == 0) return 0;
    const double error = std::max(roundingOf(reference, other, rms), roundingOf(other, reference, rms * rescale.scale));
    return std::min(error, kMostFloor);
}

bool NoiseLevel::isJump(const LayerErrors& errors) const {
    const double leeway = errors.elements < kFewElements ? kFewElementsLeeway : 1;
    const auto jumps = [&](double LayerErrors::* figure, double ownLeeway) {
        const double error = errors.*figure;
        const bool isWhole = figure == &LayerErrors::whole;
        const double factor = std::clamp(kUsualJump * std::pow(kUsualError / error, kJumpExponent),
                                         isWhole ? kLeastJump : kUsualJump, kMostJump);
        const double granted = isWhole ? m_granted : m_granted * kUsualJump * ownLeeway;
        return error > granted && error > leeway * ownLeeway * factor * std::max(m_most.*figure, errors.floor);
    };
    return errors.whole > std::max(kMostNoise * leeway, m_granted) || jumps(&LayerErrors::whole, 1) ||
           jumps(&LayerErrors::run, 1) || jumps(&LayerErrors::edge, 1) || jumps(&LayerErrors::slice, kSliceLeeway);
}

bool NoiseLevel::mayBeOnset(const LayerErrors& errors) const {
    // Whole numbers have no floor, and no noise.
    return m_layers < kOnsetLayers && errors.whole <= kMostOnset && errors.floor > 0;
}

double NoiseLevel::plausible() const {
    return std::max(m_reached, m_layers < kOnsetLayers ? kMostOnset / kPeak : 0);
}

void NoiseLevel::admit(const LayerErrors& errors) {
    m_layers += errors.whole > 0 ? 1 : errors.floor > 0 && errors.elements >= kFewElements ? 0.5 : 0;
    m_reached = std::max(m_reached, errors.whole);
    if (errors.elements < kFewElements) return;
    m_most.whole = std::max({m_most.whole, errors.whole, std::min(errors.centred, kMostCentredGain * errors.whole)});
    for (const auto figure : {&LayerErrors::run, &LayerErrors::edge, &LayerErrors::slice})
        m_most.*figure = std::max(m_most.*figure, errors.*figure);
}

}  // namespace layoutscope::tracing
