#include "core/analysis/audit/factors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace layoutscope::auditing {
namespace {

/// These are sizes of a factor's logarithm. Rounding and quantisers' gains stay below the first.
constexpr double kLeastMove = 0.02;
constexpr double kLeastGainError = 0.06;
/// Two readings agree if they differ by no more than this share of the move.
constexpr double kMostMisfit = 0.3;
/// A move is measured at this quantile of its factors.
constexpr double kMost = 0.75;
constexpr std::int64_t kRowsShowingColumns = 256;
/// NNCF's AWQ moves only a few groups of channels. Fewer than this could agree by chance.
constexpr std::size_t kFewestMovedChannels = 8;

/// The ratio that most values share to within a float's rounding, so that a few wrong ones do not move it.
std::optional<float> sharedRatioOf(const Factors& before, const Factors& after) {
    constexpr float kRounding = 0.01F;
    Factors ratios(before.size());
    std::ranges::transform(after, before, ratios.begin(), std::divides{});
    std::erase_if(ratios, [](float ratio) { return !std::isfinite(ratio); });
    if (ratios.empty()) return std::nullopt;
    const auto middle = ratios.begin() + std::ssize(ratios) / 2;
    std::ranges::nth_element(ratios, middle);
    const auto isNear = [&](float ratio) { return std::abs(ratio / *middle - 1) <= kRounding; };
    return 4 * std::ranges::count_if(ratios, isNear) >= 3 * std::ssize(ratios) ? std::optional(*middle) : std::nullopt;
}

bool isUsable(float factor) {
    return std::isfinite(factor) && factor > 0;
}

/// The value that this share of the logarithms of a[i] * b[i] lie below, less `centre`, as magnitudes if it is given.
double logQuantile(const Factors& a, const Factors& b, double share, std::optional<double> centre = {}) {
    std::vector<double> logs;
    for (std::size_t i = 0; i < a.size(); ++i) {
        const float product = a[i] * (b.empty() ? 1 : b[i]);
        if (isUsable(product)) logs.push_back(centre ? std::abs(std::log(product) - *centre) : std::log(product));
    }
    if (2 * logs.size() <= a.size()) return NAN;
    const auto at = logs.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(logs.size() - 1));
    std::ranges::nth_element(logs, at);
    return *at;
}

/// Whether the factors undo each other, once each side's own gain is taken out unless `exactly` is set.
bool undoEachOther(const Factors& a, const Factors& b, bool exactly) {
    const double move = logQuantile(a, {}, kMost, exactly ? 0 : logQuantile(a, {}, 0.5));
    const double gain = logQuantile(a, b, 0.5);
    return move >= kLeastMove && logQuantile(a, b, 0.5, gain) <= kMostMisfit * move &&
           (!exactly || std::abs(gain) <= std::min(kLeastGainError, kMostMisfit * move));
}

Factors reciprocalsOf(Factors factors) {
    for (float& factor : factors) factor = 1 / factor;
    return factors;
}

/// With NaN for those that are near 1.
Factors movedAmong(Factors factors) {
    std::ranges::replace_if(
        factors, [](float factor) { return !(std::abs(std::log(factor)) >= kLeastGainError); }, NAN);
    return factors;
}

/// Whether two takers agree on a channel, and its giver does not undo them.
bool isOutvoted(float own, const std::vector<TakerGains>& takers, std::size_t channel) {
    constexpr double kAgreement = 0.002;
    if (takers.size() < 2) return false;
    const auto differs = [&](const TakerGains& each) {
        return std::abs(std::log(own * each.gains[channel])) > kLeastGainError;
    };
    return std::abs(std::log(takers[0].gains[channel] / takers[1].gains[channel])) <= kAgreement &&
           std::ranges::all_of(takers, differs);
}

}  // namespace

Factors gainsOf(const Values& before, const Values& after, bool byRow) {
    const std::int64_t rows = before.shape()[0];
    const std::int64_t columns = before.count() / rows;
    std::vector<double> products(byRow ? rows : columns);
    std::vector<double> squares(products.size());
    std::vector<double> afterSquares(products.size());
    Factors a(columns);
    Factors b(columns);
    for (std::int64_t row = 0; row < rows; row += byRow ? 1 : rows / kRowsShowingColumns + 1) {
        before.read({row * columns, (row + 1) * columns}, a.data());
        after.read({row * columns, (row + 1) * columns}, b.data());
        if (const std::optional<float> ratio = byRow ? sharedRatioOf(a, b) : std::nullopt) {
            std::tie(products[row], squares[row]) = std::pair(*ratio, 1);
            continue;
        }
        for (std::int64_t column = 0; column < columns; ++column) {
            products[byRow ? row : column] += double{a[column]} * b[column];
            squares[byRow ? row : column] += double{a[column]} * a[column];
            afterSquares[byRow ? row : column] += double{b[column]} * b[column];
        }
    }
    Factors gains(products.size());
    std::ranges::transform(products, squares, gains.begin(),
                           [](double x, double y) { return static_cast<float>(x / y); });
    // A channel that was shrunk may have drowned in its quantiser's noise.
    constexpr double kLeastNoiseShare = 0.1;
    constexpr double kTimesUsualNoise = 4;
    std::vector<double> noise(gains.size());
    for (std::size_t i = 0; i < noise.size(); ++i)
        noise[i] = squares[i] * afterSquares[i] > 0
                       ? std::fmax(1 - products[i] * products[i] / (squares[i] * afterSquares[i]), 0)
                       : 0;
    std::vector<double> sorted = noise;
    std::ranges::sort(sorted);
    for (std::size_t i = 0; i < noise.size(); ++i) {
        if (noise[i] > std::max(kLeastNoiseShare, kTimesUsualNoise * sorted[sorted.size() / 2])) gains[i] = NAN;
    }
    return gains;
}

bool movesMost(const Factors& factors) {
    return logQuantile(factors, {}, kMost, 0) >= kLeastMove;
}

bool showsMove(const Factors& factors) {
    return movesMost(factors) ||
           std::cmp_greater_equal(std::ranges::count_if(movedAmong(factors), isUsable), kFewestMovedChannels);
}

double misfitBetween(const Factors& a, const Factors& b) {
    return logQuantile(a, b, 0.5, logQuantile(a, b, 0.5));
}

bool undoInPart(const Factors& a, const Factors& b) {
    std::array<Factors, 2> moved;
    for (std::size_t i = 0; const float factor : movedAmong(a)) {
        // A quantiser may have wiped out most of the channels that were shrunk.
        if (isUsable(factor) && std::isfinite(b[i]) && b[i] != 0) {
            moved[0].push_back(factor);
            moved[1].push_back(b[i]);
        }
        ++i;
    }
    return moved[0].size() >= kFewestMovedChannels && undoEachOther(moved[0], moved[1], true);
}

Factors factorsFrom(Factors own, const std::vector<TakerGains>& takers, bool areFitted) {
    for (const bool exactly : {true, false}) {
        for (const auto& [taker, alsoGives] : takers) {
            if (!undoEachOther(own, taker, exactly) && !(exactly && undoInPart(own, taker))) continue;
            // If one is off by a gain, it is the taker when another undoes the giver exactly. Else AWQ's habit decides:
            // its largest and smallest factors undo each other.
            const auto imbalance = [](const Factors& each) {
                return std::abs(logQuantile(each, {}, 0) + logQuantile(each, {}, 1));
            };
            const bool blamesGiver = !exactly && !alsoGives && (takers.size() > 1 || imbalance(own) > imbalance(taker));
            const double share = blamesGiver ? 1 : exactly && areFitted ? 0.5 : 0;
            const auto gain = static_cast<float>(share > 0 ? std::exp(share * logQuantile(own, taker, 0.5)) : 1);
            for (std::size_t i = 0; i < own.size(); ++i)
                own[i] = isUsable(own[i]) && !(exactly && isOutvoted(own[i], takers, i)) ? own[i] / gain
                         : isUsable(taker[i])                                            ? 1 / taker[i]
                                                                                         : 1;
            return own;
        }
    }
    return {};
}

Factors factorsFromTakers(const std::vector<TakerGains>& takers) {
    if (takers.size() < 2) return {};
    const std::size_t plain = takers[0].alsoGives ? 1 : 0;
    Factors factors = reciprocalsOf(takers[plain].gains);
    if (!undoEachOther(factors, takers[1 - plain].gains, !takers[1 - plain].alsoGives)) return {};
    std::ranges::replace_if(factors, std::not_fn(isUsable), 1);
    return factors;
}

}  // namespace layoutscope::auditing
