#include "core/analysis/audit/quantiser_traces.h"

#include <algorithm>
#include <cmath>

namespace layoutscope::auditing {
namespace {

/// For the rounding of scales.
constexpr double kSlackSteps = 0.02;

struct Rounded {
    double wanted = 0;
    float found = 0;
    float step = 0;
};

/// @pre The other is quantised.
Rounded roundedAt(const QuantiserTraces& traces, std::size_t place) {
    const std::int64_t slot = traces.reading.layout.slotOf(traces.sample.indices[place]);
    Rounded value{traces.sample.values[place]};
    traces.other.read({slot, slot + 1}, &value.found, &value.step);
    return value;
}

/// A correction comes from a layer's weights and inputs, so beside the bias it is no gain, no common shift, and not
/// all in one value.
bool looksLikeNoise(const QuantiserTraces& traces) {
    /// These are shares of the error's length, and stand for half and three quarters of its square.
    constexpr double kMostExplained = 0.7;
    constexpr double kMostInOneValue = 0.87;
    const auto& [reference, sample, other, reading] = traces;
    double sum = 0;
    for (std::size_t i = 0; i < sample.values.size(); ++i)
        sum += other.at(reading.layout.slotOf(sample.indices[i])) - sample.values[i];
    return std::abs(reading.gain - 1) <= kMostExplained * reading.relativeError() &&
           std::abs(sum) <= kMostExplained * reading.rmse * static_cast<double>(sample.values.size()) &&
           reading.maxAbsError <= kMostInOneValue * reading.rmse * std::sqrt(static_cast<double>(reading.elements)) &&
           2 * reading.mismatched >= reading.elements;
}

}  // namespace

// No file records what was added to a bias, so it only has to be small: in each value, and in all together.
std::optional<double> QuantiserTraces::allowedCorrection(double usualShare) const {
    /// NNCF's corrections reached 21% of a bias's RMS, and in one value 16 times their own RMS.
    constexpr double kLargestShare = 0.25;
    constexpr double kDeviations = 3;
    const bool mayBeLarge = looksLikeNoise(*this);
    if (!(reading.relativeError() <= (mayBeLarge ? kLargestShare : usualShare))) return std::nullopt;
    const double largest = largestMagnitudeOf(reference);
    const double usual = 2 * usualShare * largest;
    return mayBeLarge ? std::max({usual, kLargestShare * largest, kDeviations * reading.rmse}) : usual;
}

bool QuantiserTraces::showTruncation() const {
    if (!other.scheme() || reading.missing == reading.mismatched || reading.notFinite > 0) return false;
    std::array fits{true, true};
    bool passesRounding = false;
    for (std::size_t i = 0; i < sample.values.size(); ++i) {
        const auto [wanted, found, step] = roundedAt(*this, i);
        const auto isCut = [gap = step](double loss) {
            return loss >= -kSlackSteps * gap && loss <= (1 + kSlackSteps) * gap;
        };
        passesRounding = passesRounding || std::abs(wanted - found) > (0.5 + kSlackSteps) * step;
        fits = {fits[0] && isCut(std::abs(wanted) - std::abs(found)) && wanted * found >= 0,
                fits[1] && isCut(wanted - found)};
    }
    return passesRounding && (fits[0] || fits[1]);
}

bool QuantiserTraces::showOnlyCoarseSteps() const {
    constexpr double kLeastError = 0.1;
    if (!other.scheme() || reading.relativeError() < kLeastError || reading.notFinite > 0 || reading.gain == 0)
        return false;
    float widest = 0;
    for (std::size_t i = 0; i < sample.values.size(); ++i) {
        const auto [wanted, found, step] = roundedAt(*this, i);
        if (!(std::abs(wanted - found) <= (0.5 + kSlackSteps) * step)) return false;
        widest = std::max(widest, step);
    }
    return reading.maxAbsError <= (0.5 + kSlackSteps) * widest;
}

bool QuantiserTraces::showSaturatedBias() const {
    constexpr double kRounding = 1e-3;
    bool isAnySaturated = false;
    for (std::size_t i = 0; other.scheme() && i < sample.values.size(); ++i) {
        const auto [wanted, found, step] = roundedAt(*this, i);
        if (std::abs(wanted - found) <= step + kRounding * std::abs(wanted)) continue;
        if (!(std::abs(std::abs(found / step) / 0x1p31 - 1) <= kRounding)) return false;
        isAnySaturated = true;
    }
    return isAnySaturated;
}

}  // namespace layoutscope::auditing
