#include "core/analysis/search/line_fit.h"

#include <fmt/core.h>

#include "core/base/text.h"

namespace layoutscope::search {
namespace {

constexpr int kTrialLines = 24;
constexpr std::size_t kTrialPoints = 48;

struct Point {
    double x = 0;
    double y = 0;
    double weight = 1;  ///< A float's error grows with its size, and an integer's does not.
};
using Points = std::vector<Point>;

/// In the reference's units, so that a flat line is no bargain.
double residualOf(const Point& point, const Rescale& line) {
    return std::abs((point.y - point.x * line.scale - line.bias) * point.weight / line.scale);
}

double medianResidual(const Points& points, const Rescale& line) {
    std::vector<double> residuals;
    residuals.reserve(points.size());
    for (const Point& point : points) residuals.push_back(residualOf(point, line));
    const auto median = residuals.begin() + std::ssize(residuals) * 11 / 20;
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

double bestBias(const Points& points, double scale) {
    double sum = 0;
    double weights = 0;
    for (const auto& [x, y, weight] : points) {
        sum += (y - x * scale) * weight * weight;
        weights += weight * weight;
    }
    return sum / weights;
}

double bestScale(const Points& points, const Point& through) {
    double xy = 0;
    double xx = 0;
    for (const auto& [x, y, weight] : points) {
        xy += (x - through.x) * (y - through.y) * weight * weight;
        xx += (x - through.x) * (x - through.x) * weight * weight;
    }
    return xy / xx;
}

Rescale leastSquares(const Points& points) {
    const double meanY = bestBias(points, 0);
    double sum = 0;
    double weights = 0;
    for (const Point& point : points) {
        sum += point.x * point.weight * point.weight;
        weights += point.weight * point.weight;
    }
    const double scale = bestScale(points, {sum / weights, meanY});
    return {scale, bestBias(points, scale)};
}

/// Zeros may be values that were never written, and the most common value would let any line through it win.
Points tellingPoints(const Points& points, double mode) {
    Points telling;
    std::size_t atMode = 0;
    for (const Point& point : points) {
        if (point.x == mode ? 3 * atMode++ <= telling.size() : point.y != 0) telling.push_back(point);
    }
    return telling;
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
    const double least = squaredError(points, best) + 1e-15 * squaredError(points, {0, 0});
    const auto within = [&](const Rescale& line, double ratio) {
        return isUsable(line) && squaredError(points, line) <= least * ratio;
    };
    // Cutting toward zero looks like a scale just under 1, but leaves much of its error behind.
    if (within({}, shrinks ? 8 : 1.1 + 30 / count)) return {};
    Rescale line = best;
    if (const Rescale scaled{bestScale(points, {}), 0}; within(scaled, 1.02 + 12 / count)) {
        line = scaled;
    } else if (const Rescale shifted{1, bestBias(points, 1)}; within(shifted, 1.02 + 12 / count)) {
        line = shifted;
    }
    // A float's rounding errors are not quite random, so they pull the best line a little off the true one.
    const double ratio = std::max(1.0, squaredError(points, line) / least) + 1 / count + (floats ? 0.02 : 0);
    const auto withScale = [&](double scale) { return Rescale{scale, line.bias == 0 ? 0 : bestBias(points, scale)}; };
    for (int digits = 1; digits <= 9; ++digits) {
        const Rescale direct = withScale(withDigits(line.scale, digits));
        const Rescale inverse = withScale(1 / withDigits(1 / line.scale, digits));
        if (!within(direct, ratio) && !within(inverse, ratio)) continue;
        line = within(direct, ratio) ? direct : inverse;
        break;
    }
    for (int digits = 1; digits <= 9; ++digits) {
        if (const Rescale round{line.scale, withDigits(line.bias, digits)}; within(round, ratio + 1 / count))
            return round;
    }
    return line;
}

}  // namespace

std::optional<LineFit> fitLine(std::span<const ValuePair> pairs, const ValueModel& unscaled, const Sample& sample) {
    const bool floats = isFloat(unscaled.dtype());
    Points points;
    for (const ValuePair& pair : pairs) {
        if (!std::isfinite(pair.reference) || !pair.present || unscaled.isAtLimit(pair.found)) continue;
        const double size = std::abs(pair.reference - sample.centre) / sample.spread;
        points.push_back({pair.reference, pair.found, floats ? 1 / (1 + size) : 1});
    }
    const Points telling = tellingPoints(points, sample.mode);
    std::optional<Rescale> line = telling.size() < 3 ? std::nullopt : bestTrialLine(telling);
    if (!line) return std::nullopt;

    Points inliers;
    for (int round = 0; round < 3; ++round) {
        const double limit = 6 * medianResidual(telling, *line) + 1e-6 * sample.spread;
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
            return shrink < -0.1 || shrink > 1.1;
        };
        const bool better = squaredError(centred, cut) <
                            (0.85 - 4 / static_cast<double>(inliers.size())) * squaredError(inliers, *line);
        if (better && std::ranges::none_of(inliers, outside))
            return LineFit{simplified(centred, cut, false, false), true};
    }
    return LineFit{simplified(inliers, *line, floats, unscaled.truncates)};
}

}  // namespace layoutscope::search
