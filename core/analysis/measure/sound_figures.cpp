#include "core/analysis/measure/sound_figures.h"

#include <algorithm>
#include <bit>

#include "core/analysis/measure/sampling.h"
#include "core/analysis/measure/tolerance_rules.h"

namespace layoutscope {
namespace {

/// Rounding to nearest leaves an RMS error of 0.29 steps, and truncation one of 0.58.
constexpr double kMostRmsSteps = 0.45;
/// GPTQ leaves 0.37 to 0.55 on real weights, and zero points that are off by one leave more than 1.
constexpr double kMostCarriedRmsSteps = 0.7;
constexpr double kMostGainError = 0.1;
/// Rounding that keeps the cosine this high hardly moves the gain, so a tensor that is 10% off must not slip by.
constexpr double kFineCosine = 0.99;
constexpr double kMostFineGainError = 0.08;
/// Even one bit keeps this share of the energy of weights with heavy tails. With less, the tensor is lost.
constexpr double kLeastKeptShare = 0.2;
/// Where a few outliers set the step of many values, the small ones round to zero and take the gain with them. That is
/// sound while this share of the energy is kept.
constexpr double kLeastCoarseShare = 0.5;
constexpr int kFewestCoarseBits = 4;
/// On varied values, rounding and clipping move the gain by at most these multiples of the energy that they lose.
/// ggml's quantisers shrink GPT-2 by up to 1.5 times that, and clipping normal values at two deviations by 3 times.
constexpr double kMostShrinking = 4;
constexpr double kMostGrowing = 1;
/// A scale in bfloat16 may be rounded by nearly this, after the codes were chosen.
constexpr double kScaleRounding = 0.005;
constexpr double kLeastChangeOfScale = 3 * kScaleRounding;
/// Sound quantisers leave under 0.1% of real weights nearer to another level, and scales that are 4% off over 1%.
constexpr double kLeastMisroundedShare = 0.005;
constexpr double kFewestMisrounded = 16;
constexpr double kOneSided = 8;

double keptShareOf(const Measurement& measured) {
    return measured.cosine * measured.cosine;
}

double expectedGainOf(const Scheme& scheme, const Measurement& measured) {
    if (scheme.evenLevels && scheme.bits >= kFewestCoarseBits)
        return std::clamp(measured.gain, std::max(keptShareOf(measured), kLeastCoarseShare), 1.0);
    if (scheme.gainRule == GainRule::Fixed)
        return std::clamp(measured.gain, scheme.gain - scheme.gainSpread, scheme.gain + scheme.gainSpread);
    const double kept = std::clamp(keptShareOf(measured), kLeastKeptShare, 1.0);
    return scheme.gainRule == GainRule::LeastSquares ? kept : std::clamp(measured.gain, kept, 1 / kept);
}

/// Whether the gain is near 1 or the scheme's own, as on varied values, whose errors mostly cancel.
bool hasGainOfVariedValues(const Measurement& measured, const Scheme& scheme) {
    const double lost = 1 - keptShareOf(measured);
    // Twice the most that the gain's standard error can be, however few values hold the energy.
    const double chance =
        2 * measured.maxAbsError / (measured.referenceRms * std::sqrt(static_cast<double>(measured.elements)));
    return measured.gain >= std::min(scheme.gain, 1.0) - (kScaleRounding + chance + kMostShrinking * lost) &&
           measured.gain <= std::max(scheme.gain, 1.0) + (kScaleRounding + chance + kMostGrowing * lost);
}

/// Runs of up to `length` neighbours along the innermost axis on which values share a scale, from places all over the
/// tensor. They go by the quantised one's shape, which its original may lack an axis of. Empty if no values share one.
std::vector<std::vector<float>> sampledRuns(const Values& values, const Values& quantised, std::int64_t length) {
    constexpr std::int64_t kPlaces = 16;
    constexpr std::int64_t kRunsAtEach = 16;
    const Shape& shape = quantised.shape();
    const Shape& block = quantised.scheme()->block;
    std::size_t axis = block.size();
    while (axis > 0 && block[axis - 1] == 1) --axis;
    if (axis-- == 0 || block.size() != shape.size() || values.count() != quantised.count()) return {};
    length = std::min(length, shape[axis]);
    const std::int64_t stride = denseStrides(shape)[axis];
    // The runs of a place follow each other if they lie along the last axis, and else lie side by side.
    const std::int64_t count = std::min(kRunsAtEach, stride == 1 ? shape[axis] / length : stride);
    const std::int64_t depth = stride == 1 ? count * length : length;
    std::vector<std::vector<float>> runs;
    std::vector<float> box(count * length);
    for (const std::int64_t position : drawPositions(values.count(), kPlaces)) {
        const std::int64_t along = position / stride % shape[axis];
        const std::int64_t first = position +
                                   (std::min(along, shape[axis] - depth) / length * length - along) * stride -
                                   (stride == 1 ? 0 : std::max<std::int64_t>(position % stride + count - stride, 0));
        const std::int64_t lineElems = stride == 1 ? depth : count;
        for (std::int64_t line = 0; line * lineElems < std::ssize(box); ++line)
            values.read({first + line * stride, first + line * stride + lineElems}, &box[line * lineElems]);
        for (std::int64_t number = 0; number < count; ++number) {
            std::vector<float>& run = runs.emplace_back(length);
            for (std::int64_t i = 0; i < length; ++i)
                run[i] = box[stride == 1 ? number * length + i : i * count + number];
        }
    }
    return runs;
}

/// Whether the values that share a scale mostly have many sizes. Ternary weights, those that were trained for a grid,
/// and norms near 1 have few, and then all round the same way.
bool areVaried(const Values& values, const Values& quantised) {
    constexpr std::int64_t kRunLength = 32;
    constexpr float kSizes = 31;
    constexpr int kFewestSizes = 10;
    int votes = 0;
    for (const std::vector<float>& run : sampledRuns(values, quantised, kRunLength)) {
        const float largest = std::abs(std::ranges::max(run, {}, [](float value) { return std::abs(value); }));
        std::uint32_t seen = 0;
        for (const float value : run) {
            if (const float share = std::abs(value) / largest; share <= 1) seen |= 1U << std::lround(kSizes * share);
        }
        votes += std::popcount(seen) >= kFewestSizes ? 1 : -1;
    }
    return votes > 0;
}

/// A quantiser gives each value its nearest level, or misses it either way. If the scales were changed afterwards, many
/// values lie nearer to a neighbour's level than to their own, and all on one side of it.
bool wasRoundedForOtherScales(const Values& original, const Values& quantised) {
    const std::vector<std::vector<float>> originals = sampledRuns(original, quantised, kStepGroup);
    const std::vector<std::vector<float>> levels = sampledRuns(quantised, quantised, kStepGroup);
    double values = 0, larger = 0, smaller = 0;
    for (std::size_t run = 0; run < originals.size(); ++run) {
        for (std::size_t i = 0; i < levels[run].size(); ++i, ++values) {
            const auto distanceTo = [&](float level) { return std::abs(level - originals[run][i]); };
            const float own = levels[run][i];
            const float nearest = std::ranges::min(levels[run], {}, distanceTo);
            if (distanceTo(own) - distanceTo(nearest) > 2 * kScaleRounding * std::abs(originals[run][i]))
                ++(std::abs(nearest) > std::abs(own) ? larger : smaller);
        }
    }
    const auto [fewer, more] = std::minmax(larger, smaller);
    return more >= std::max(kLeastMisroundedShare * values, kFewestMisrounded) && more >= kOneSided * fewer;
}

}  // namespace

bool isSoundlyQuantised(const Measurement& measured, const Values& reference, const Values& other) {
    const Values* side = quantisedSide(reference, other);
    if (side == nullptr) return true;
    const bool forwards = side == &other;
    const Scheme& scheme = *side->scheme();
    const double mostError = (scheme.carriesErrors ? kMostCarriedRmsSteps : kMostRmsSteps) * measured.rmsStep +
                             measured.tolerance.relative * measured.referenceRms;
    // The gain that counts is that of the quantised values over their originals.
    Measurement asQuantised = measured;
    if (!forwards) asQuantised.gain = keptShareOf(measured) / measured.gain;
    const Values& original = forwards ? reference : other;
    // A coarse rounding shrinks the values, and wider scales may then bring the gain back to 1.
    const bool mayHideChange =
        std::max(std::abs(asQuantised.gain - 1), 1 - keptShareOf(measured)) >= kLeastChangeOfScale;
    return measured.rmse <= mostError &&
           std::abs(asQuantised.gain / expectedGainOf(scheme, asQuantised) - 1) <=
               (measured.cosine >= kFineCosine ? kMostFineGainError : kMostGainError) &&
           (hasGainOfVariedValues(asQuantised, scheme) || !areVaried(original, *side)) &&
           !(scheme.takesNearestLevels && mayHideChange && wasRoundedForOtherScales(original, *side));
}

}  // namespace layoutscope
