#include <fmt/core.h>

#include "core/analysis/search/value_model.h"
#include "core/base/text.h"

namespace layoutscope::search {
namespace {

constexpr int kTrialLines = 24;                ///< Lines through two points; one must miss all stray values.
constexpr std::size_t kTrialPoints = 48;       ///< Bounds the work of judging each.
constexpr std::size_t kLeastPoints = 3;        ///< Any two points lie on a line.
constexpr std::size_t kPointsPerMode = 3;      ///< The most common value gets about one point in so many.
constexpr std::ptrdiff_t kMedianPercent = 55;  ///< Just over half, so that a line must fit a clear majority.
constexpr int kRefits = 3;                     ///< Rounds of dropping stray points and fitting again.
constexpr double kStrayResiduals = 6;          ///< A point is stray beyond this many median residuals,
constexpr double kLeastResidual = 1e-6;        ///< plus this many spreads, as the median may be 0.
constexpr double kLeastError = 1e-15;          ///< Relative. Keeps ratios of errors finite when the fit is exact.
constexpr int kMostDigits = 9;                 ///< Enough to write any float32.
constexpr double kFloatSlack = 0.02;           ///< Extra error allowed a round number, as float rounding skews the fit.
constexpr double kCutSlack = 0.1;              ///< How far outside 0 to 1 the fraction that was cut off may seem.

/// A line is preferred if its squared error is within ratio + slack / count times the best. Few points prove less.
struct ErrorLimit {
    double ratio;
    double slack;
    [[nodiscard]] double at(std::size_t count) const { return ratio + slack / static_cast<double>(count); }
};
constexpr ErrorLimit kNoRescale{1.1, 30};       ///< For dropping both scale and bias.
constexpr double kNoRescaleIfCut = 8;           ///< Wider, as cutting toward zero looks like a scale just under 1.
constexpr ErrorLimit kOneTerm{1.02, 12};        ///< For dropping one of them.
constexpr ErrorLimit kCutTowardZero{0.85, -4};  ///< Cutting must fit clearly better than rounding.

struct Point {
    double x = 0;
    double y = 0;
    double weight = 1;  ///< A float's error grows with its size, and an integer's does not.
};
using Points = std::vector<Point>;

/// In the reference's units, so that a nearly flat line does not get small residuals for free.
double residualOf(const Point& point, const Rescale& line) {
    return std::abs((point.y - point.x * line.scale - line.bias) * point.weight / line.scale);
}

double medianResidual(const Points& points, const Rescale& line) {
    std::vector<double> residuals;
    residuals.reserve(points.size());
    for (const Point& point : points) residuals.push_back(residualOf(point, line));
    const auto median = residuals.begin() + std::ssize(residuals) * kMedianPercent / 100;
    std::ranges::nth_element(residuals, median);
    return *median;
}

double squaredError(const Points& points, const Rescale& line) {
    double sum = 0;
    for (const Point& point : points) {
        const double error = (point.y - point.x * line.scale - line.bias) * point.weight;
        sum += error * error;
    }
    return sum;
}

bool isUsable(const Rescale& line) {
    return std::isnormal(line.scale) && std::isfinite(line.bias);
}

double weightedSum(const Points& points, const auto& termOf) {
    double sum = 0;
    for (const Point& point : points) sum += termOf(point) * point.weight * point.weight;
    return sum;
}

double weightedMean(const Points& points, const auto& termOf) {
    return weightedSum(points, termOf) / weightedSum(points, [](const Point&) { return 1; });
}

double bestBias(const Points& points, double scale) {
    return weightedMean(points, [&](const Point& p) { return p.y - p.x * scale; });
}

double bestScale(const Points& points, const Point& through) {
    return weightedSum(points, [&](const Point& p) { return (p.x - through.x) * (p.y - through.y); }) /
           weightedSum(points, [&](const Point& p) { return (p.x - through.x) * (p.x - through.x); });
}

Rescale leastSquares(const Points& points) {
    const double meanX = weightedMean(points, [](const Point& p) { return p.x; });
    const double scale = bestScale(points, {meanX, bestBias(points, 0)});
    return {scale, bestBias(points, scale)};
}

/// Drops zeros, which may never have been written, and thins out the most common value, or any line through it wins.
Points informativePoints(const Points& points, double mode) {
    Points informative;
    std::size_t atMode = 0;
    for (const Point& point : points) {
        if (point.x == mode ? kPointsPerMode * atMode++ <= informative.size() : point.y != 0)
            informative.push_back(point);
    }
    return informative;
}

std::optional<Rescale> bestTrialLine(Points points) {
    points.resize(std::min(points.size(), kTrialPoints));
    std::optional<Rescale> best;
    double least = std::numeric_limits<double>::infinity();
    for (int trial = 0; trial <= kTrialLines; ++trial) {
        const Point& a = points[trial % points.size()];
        const Point& b = points[(trial * 7 + 1 + trial / points.size()) % points.size()];
        const double scale = (a.y - b.y) / (a.x - b.x);
        const Rescale line = trial == 0 ? Rescale{} : Rescale{scale, a.y - a.x * scale};
        if (!isUsable(line)) continue;
        if (const double residual = medianResidual(points, line); residual < least) {
            least = residual;
            best = line;
        }
    }
    return best;
}

double withDigits(double value, int digits) {
    return parseReal(fmt::format("{:.{}g}", value, digits)).value_or(value);
}

/// The plainest line whose error is not significantly larger than that of the best.
Rescale simplified(const Points& points, const Rescale& best, bool floats, bool shrinks) {
    const auto count = static_cast<double>(points.size());
    const double least = squaredError(points, best) + kLeastError * squaredError(points, {0, 0});
    const auto within = [&](const Rescale& line, double ratio) {
        return isUsable(line) && squaredError(points, line) <= least * ratio;
    };
    if (within({}, shrinks ? kNoRescaleIfCut : kNoRescale.at(points.size()))) return {};
    Rescale line = best;
    if (const Rescale scaled{bestScale(points, {}), 0}; within(scaled, kOneTerm.at(points.size()))) {
        line = scaled;
    } else if (const Rescale shifted{1, bestBias(points, 1)}; within(shifted, kOneTerm.at(points.size()))) {
        line = shifted;
    }
    const double ratio = std::max(1.0, squaredError(points, line) / least) + 1 / count + (floats ? kFloatSlack : 0);
    const auto withScale = [&](double scale) { return Rescale{scale, line.bias == 0 ? 0 : bestBias(points, scale)}; };
    for (int digits = 1; digits <= kMostDigits; ++digits) {
        const Rescale direct = withScale(withDigits(line.scale, digits));
        const Rescale inverse = withScale(1 / withDigits(1 / line.scale, digits));
        if (!within(direct, ratio) && !within(inverse, ratio)) continue;
        line = within(direct, ratio) ? direct : inverse;
        break;
    }
    for (int digits = 1; digits <= kMostDigits; ++digits) {
        if (const Rescale round{line.scale, withDigits(line.bias, digits)}; within(round, ratio + 1 / count))
            return round;
    }
    return line;
}

}  // namespace

std::optional<ValueModel> fitLine(std::span<const ValuePair> pairs, const ValueModel& unscaled, const Sample& sample) {
    const bool floats = isFloat(unscaled.dtype);
    Points points;
    for (const ValuePair& pair : pairs) {
        if (!std::isfinite(pair.reference) || !pair.present || unscaled.isAtLimit(pair.found)) continue;
        const double size = std::abs(pair.reference - sample.centre) / sample.spread;
        points.push_back({pair.reference, pair.found, floats ? 1 / (1 + size) : 1});
    }
    const Points informative = informativePoints(points, sample.mode);
    std::optional<Rescale> line = informative.size() < kLeastPoints ? std::nullopt : bestTrialLine(informative);
    if (!line) return std::nullopt;

    Points inliers;
    for (int round = 0; round < kRefits; ++round) {
        const double limit = kStrayResiduals * medianResidual(informative, *line) + kLeastResidual * sample.spread;
        inliers.clear();
        std::ranges::copy_if(points, std::back_inserter(inliers), [&](const Point& point) {
            return residualOf(point, *line) <= limit + unscaled.roundingAt(point.y) / std::abs(line->scale);
        });
        line = leastSquares(inliers);
        if (!isUsable(*line)) return std::nullopt;
    }
    if (!floats && !unscaled.truncates) {
        Points centred = inliers;
        for (Point& point : centred) point.y += point.y == 0 ? 0 : std::copysign(0.5, point.y);
        const Rescale cut = leastSquares(centred);
        const auto outside = [&](const Point& point) {
            const double shrink = std::abs(point.x * cut.scale + cut.bias) - std::abs(point.y);
            return shrink < -kCutSlack || shrink > 1 + kCutSlack;
        };
        const bool better =
            squaredError(centred, cut) < kCutTowardZero.at(inliers.size()) * squaredError(inliers, *line);
        if (better && std::ranges::none_of(inliers, outside)) {
            ValueModel model(unscaled.dtype, simplified(centred, cut, false, false), sample);
            model.truncates = true;
            return model;
        }
    }
    return ValueModel(unscaled.dtype, simplified(inliers, *line, floats, unscaled.truncates), sample);
}

}  // namespace layoutscope::search
