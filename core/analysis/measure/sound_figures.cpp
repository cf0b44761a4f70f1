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

/// Whether the values that share a scale mostly have many sizes. Ternary weights, those that were trained for a grid,
/// and norms near 1 have few, and then all round the same way.
bool areVaried(const Values& values, const Shape& block) {
    constexpr std::int64_t kRuns = 16;
    constexpr std::int64_t kLongestRun = 32;
    constexpr double kSizes = 31;
    constexpr int kFewestSizes = 10;
    const Shape& shape = values.shape();
    std::size_t axis = block.size();
    while (axis > 0 && block[axis - 1] == 1) --axis;
    if (axis-- == 0 || block.size() != shape.size()) return false;
    const std::int64_t stride = denseStrides(shape)[axis];
    const std::int64_t length = std::min(kLongestRun, shape[axis]);
    int votes = 0;
    for (const std::int64_t position : drawPositions(values.count(), kRuns)) {
        const std::int64_t along = position / stride % shape[axis];
        const std::int64_t first =
            position + (std::min(along / length * length, shape[axis] - length) - along) * stride;
        std::vector<double> sizes(length);
        for (std::int64_t i = 0; i < length; ++i) sizes[i] = std::abs(values.at(first + i * stride));
        const double largest = std::ranges::max(sizes);
        std::uint32_t seen = 0;
        for (const double size : sizes) {
            if (const double share = size / largest; share <= 1) seen |= 1U << std::lround(kSizes * share);
        }
        votes += std::popcount(seen) >= kFewestSizes ? 1 : -1;
    }
    return votes > 0;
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
    return measured.rmse <= mostError &&
           std::abs(asQuantised.gain / expectedGainOf(scheme, asQuantised) - 1) <=
               (measured.cosine >= kFineCosine ? kMostFineGainError : kMostGainError) &&
           (hasGainOfVariedValues(asQuantised, scheme) || !areVaried(forwards ? reference : other, scheme.block));
}

}  // namespace layoutscope
