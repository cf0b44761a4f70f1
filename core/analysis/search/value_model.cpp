#include "core/analysis/search/value_model.h"

namespace layoutscope::search {
namespace {

using Agreement = ValueModel::Agreement;
using Pairs = std::span<const ValuePair>;

/// Noise levels, in Noise::unitAt(). The search follows a mapping through errors below the second, where rounding is
/// coarse enough to hide them, and never through those above the third.
constexpr double kArithmeticNoise = 2e-6;
constexpr double kLeastNoise = 2e-3;
constexpr double kMostNoise = 0.12;
/// The level is a multiple of the sample's error at some share from the top, so that it covers the elements not drawn.
constexpr double kShownNoiseTail = 0.02;
constexpr double kShownNoiseFactor = 6;
constexpr double kHiddenNoiseTail = 0.003;
constexpr double kHiddenNoiseFactor = 5;
constexpr double kLargestToMedianError = 40;
constexpr int kFewestCutValues = 16;        ///< For errors toward zero to be no chance.
constexpr double kMostOverflowShare = 0.4;  ///< With more, any mapping would do.
constexpr double kMostScaleDecades = 30;    ///< No program scales its values by more.
constexpr double kMostlyBlankShare = 0.9;
constexpr double kFullWeightSpreads = 32;   ///< Errors of values farther out than this count for less.
constexpr double kLeastChance = 0x1p-16;    ///< No single match counts for more than 16 bits.
constexpr double kMostWindowChance = 0.25;  ///< Of a match, as estimated from the width of the limits alone.

/// The error that rounding leaves, in noise units.
double excessOf(const ValuePair& pair, const ValueModel& model, double roundingShare = 1) {
    const double wanted = model.expected(pair.reference);
    const double excess = std::abs(pair.found - wanted) - roundingShare * model.roundingAt(pair.found);
    return excess <= 0 ? 0 : excess / model.noise.unitAt(wanted);
}

bool pointsTowardZero(Pairs pairs, const ValueModel& model) {
    int beyondNearest = 0;
    int toward = 0;
    int away = 0;
    int far = 0;
    for (const ValuePair& pair : pairs) {
        if (pair.found == 0 && isFloat(model.dtype)) continue;
        if (!(excessOf(pair, model) <= kMostNoise)) {
            ++far;
            continue;
        }
        const double shrink = std::abs(pair.reference) - std::abs(pair.found);
        toward += shrink > 0 ? 1 : 0;
        away += shrink < 0 ? 1 : 0;
        beyondNearest += shrink > model.spacing.at(pair.found) * 0.51 && pair.found != 0 ? 1 : 0;
    }
    // Pairs that fit nothing fall on either side by chance.
    return toward >= kFewestCutValues && 8 * beyondNearest >= toward && 2 * away <= far && 8 * away <= toward;
}

bool roundingSuffices(Pairs pairs, const ValueModel& model) {
    return std::ranges::all_of(pairs, [&](const ValuePair& pair) {
        return !pair.present || model.judge(pair.reference, pair.found) != Agreement::Differs;
    });
}

/// Counts, indices and labels are right or wrong. 8-bit integers may be measurements, if errors are all over them.
bool mustBeExact(Pairs pairs, const ValueModel& model) {
    const auto whole = [](double value) { return !std::isfinite(value) || value == std::trunc(value); };
    const bool coarse = isFloat(model.dtype) && model.spacing.at(model.noise.unitAt(0) * 2) > 1;
    const auto differing = std::ranges::count_if(pairs, [](const ValuePair& p) { return p.reference != p.found; });
    const bool measured = bitsOf(model.dtype) == 8 && 4 * differing > std::ssize(pairs);
    return model.rescale == Rescale{} && !measured && !coarse &&
           std::ranges::all_of(pairs, [&](const ValuePair& p) { return whole(p.reference) && whole(p.found); });
}

/// Noise touches most elements. An error that most are free of is a fault of the others, however small it is.
double widespreadError(Pairs pairs, const ValueModel& model, double mode) {
    std::vector<double> errors;
    for (const ValuePair& pair : pairs) {
        const double wanted = model.expected(pair.reference);
        const double error = std::max(std::abs(pair.found - wanted), model.roundingAt(pair.found) / 3);
        const double share = error / std::min(model.noise.unitAt(wanted), std::abs(wanted - model.rescale.bias));
        if (pair.reference != mode && std::isfinite(share)) errors.push_back(share);
    }
    if (errors.empty()) return 0;
    const auto median = errors.begin() + std::ssize(errors) / 2;
    std::ranges::nth_element(errors, median);
    return *median;
}

double noiseLevel(Pairs pairs, const ValueModel& model, const Sample& sample) {
    if (mustBeExact(pairs, model)) return 0;
    std::vector<double> near;
    double strays = 0;
    for (const ValuePair& pair : pairs) {
        // Without its margin, rounding hides less of the noise.
        const double excess = excessOf(pair, model, (model.truncates ? 1 : 0.5) / model.roundingPlaces());
        if (excess <= kMostNoise) {
            near.push_back(excess);
        } else if (excess < 4 * kMostNoise || pair.found == 0) {
            strays += excess < 4 * kMostNoise ? 0.5 : 0.2;
        }
    }
    // Pairs that fit nothing land within the limit about as densely as just beyond it.
    const auto belowTop = [&](double share) {
        const auto dropped =
            static_cast<std::ptrdiff_t>(strays + 2 * std::sqrt(strays) + share * static_cast<double>(near.size()));
        if (dropped >= std::ssize(near)) return 0.0;
        std::ranges::nth_element(near, near.begin() + dropped, std::greater{});
        return near[dropped];
    };
    // Under coarse rounding, noise shows in only a few values.
    const double hidden = bitsOf(model.dtype) <= 8 ? kHiddenNoiseFactor * belowTop(kHiddenNoiseTail) : 0;
    const double widespread = kLargestToMedianError * widespreadError(pairs, model, sample.mode);
    const double shown = std::min(kShownNoiseFactor * belowTop(kShownNoiseTail), widespread);
    return std::clamp(std::max(shown, hidden), std::clamp(widespread, kArithmeticNoise, kLeastNoise), kMostNoise);
}

/// Misread bits can look like a scale: an integer's, taken for a float, are that integer times the smallest subnormal,
/// and any two values can be scaled to any other two.
bool onlyMisreadsBits(const Rescale& rescale, DType dtype) {
    if (std::abs(std::log10(std::abs(rescale.scale))) > kMostScaleDecades) return true;
    return isFloat(dtype) && bitsOf(dtype) > 8 && std::abs(rescale.scale / Spacing(dtype).at(0) - 1) < 0.01;
}

ValueModel chooseModel(Pairs pairs, DType dtype, const Sample& sample, bool admitsRescale) {
    ValueModel unscaled(dtype, {}, sample);
    unscaled.truncates = pointsTowardZero(pairs, unscaled);
    if (!admitsRescale || sample.spread == 0 || roundingSuffices(pairs, unscaled)) return unscaled;
    const std::optional<ValueModel> scaled = fitLine(pairs, unscaled, sample);
    return !scaled || scaled->rescale == Rescale{} || onlyMisreadsBits(scaled->rescale, dtype) ? unscaled : *scaled;
}

void findBlank(std::vector<double>& strays, Fit& fit) {
    const auto count = std::ssize(strays);
    const auto nans = static_cast<std::int64_t>(std::erase_if(strays, [](double v) { return std::isnan(v); }));
    std::ranges::sort(strays);
    const auto [mode, occurrences] = modeOf(strays);
    if (2 * nans > count) fit.blank = std::numeric_limits<double>::quiet_NaN();
    if (2 * occurrences > count && occurrences >= 3) fit.blank = mode;
    fit.mostlyBlank = static_cast<double>(nans + occurrences) >= kMostlyBlankShare * static_cast<double>(count);
}

/// The share of matches when values are paired at random.
double chanceOf(Pairs pairs, const ValueModel& model) {
    const std::size_t shifts = std::min<std::size_t>(pairs.size() - 1, pairs.size() > 256 ? 2 : 6);
    double matches = 0;
    for (std::size_t shift = 1; shift <= shifts; ++shift) {
        for (std::size_t i = 0; i < pairs.size(); ++i) {
            const ValuePair& other = pairs[(i + shift) % pairs.size()];
            matches += model.judge(pairs[i].reference, other.found) != Agreement::Differs ? 1 : 0;
        }
    }
    return shifts == 0 ? 0 : matches / static_cast<double>(shifts * pairs.size());
}

}  // namespace

ValueModel::ValueModel(DType foundDType, const Rescale& line, const Sample& sample)
    : dtype(foundDType),
      spacing(dtype),
      lowest(valueOf(lowestBits(dtype), dtype)),
      highest(valueOf(highestBits(dtype), dtype)),
      rescale(line),
      noise{.centre = expected(sample.centre), .spread = sample.spread * std::abs(line.scale)} {}

Fit fitValues(Pairs pairs, DType dtype, const Sample& sample, const ExplainOptions& options) {
    Fit fit{.model = chooseModel(pairs, dtype, sample, options.admitsRescale)};
    ValueModel& model = fit.model;
    model.noise.level = options.admitsNoise          ? noiseLevel(pairs, model, sample)
                        : model.rescale == Rescale{} ? 0
                                                     : kArithmeticNoise;

    double matches = 0;
    double overflows = 0;
    double errors = 0;
    double limits = 0;
    std::vector<double> strays;
    for (const ValuePair& pair : pairs) {
        const Agreement agreement = pair.present ? model.judge(pair.reference, pair.found) : Agreement::Differs;
        if (agreement == Agreement::Differs) strays.push_back(pair.present ? pair.found : 0);
        overflows += agreement == Agreement::Overflowed ? 1 : 0;
        matches += agreement == Agreement::Matches ? 1 : 0;
        if (agreement != Agreement::Matches || !std::isfinite(pair.reference)) continue;
        const double wanted = model.expected(pair.reference);
        // The rounding of a mask would outweigh all else.
        const double weight = std::fmin(1, kFullWeightSpreads * model.noise.spread / model.noise.unitAt(wanted));
        errors += std::abs(pair.found - wanted) * (weight > 0 ? weight : 1);
        limits += model.limitAt(wanted, pair.found);
        fit.noisy = fit.noisy || excessOf(pair, model) > kArithmeticNoise;
    }
    const auto count = static_cast<double>(pairs.size());
    // A mask may overflow as a whole, and leave the values beside it to go by.
    const double mask = pairs.empty() ? 0 : std::ranges::min(pairs, {}, &ValuePair::reference).reference;
    const auto masked = static_cast<double>(std::ranges::count_if(
        pairs, [&](const ValuePair& pair) { return pair.reference == mask && std::isinf(pair.found); }));
    if (matches == 0 || overflows - masked > kMostOverflowShare * (count - masked)) return fit;
    fit.complete = strays.empty();
    fit.overflows = overflows > 0;
    findBlank(strays, fit);
    const double spread = model.noise.spread > 0 ? model.noise.spread : std::max(std::abs(model.noise.centre), 1e-300);
    fit.error = errors / matches / spread;

    const double chance =
        std::clamp(std::max(chanceOf(pairs, model), std::min(limits / matches / spread / 2, kMostWindowChance)),
                   kLeastChance, 1.0);
    fit.matched = fit.complete ? 1 : std::max(0.0, (matches + overflows) / count - chance) / std::max(1 - chance, 1e-9);
    const double fitted = (model.rescale == Rescale{} ? 0 : 2) + (fit.noisy ? 1 : 0);
    fit.evidenceBits = std::max(0.0, fit.matched * count - overflows - fitted) * -std::log2(chance);
    return fit;
}

}  // namespace layoutscope::search
