#include "core/view/plot.h"

#include <algorithm>
#include <cmath>

#include "core/view/mapping.h"

namespace layoutscope {

std::vector<Plot::Point> Plot::distinctPoints() const {
    constexpr std::size_t kColumns = 400;
    constexpr std::size_t kRows = 60;
    const auto cellOf = [](double value, const Axis& axis, std::size_t count) {
        const double share = std::clamp((value - axis.low) / (axis.high - axis.low), 0.0, 1.0);
        return static_cast<std::size_t>(share * static_cast<double>(count - 1));
    };
    std::vector<bool> taken(3 * kColumns * kRows);
    std::vector<Point> kept;
    for (const Point& point : points) {
        const std::size_t cell = cellOf(point.y, y, kRows) * kColumns + cellOf(point.x, x, kColumns);
        auto own = taken[3 * cell + static_cast<std::size_t>(point.mark)];
        if (!own) kept.push_back(point);
        own = true;
    }
    return kept;
}

Plot valueAgainstValue(const Scene& scene) {
    constexpr std::int64_t kSampledPoints = 1500;
    /// How far beyond the reference's values, in widths of their range, the other's are still followed.
    constexpr double kFarthestRanges = 2;
    if (!scene.compared || !scene.isLinked()) return {};
    const auto& [sides, measurement, rescale] = *scene.compared;
    const Shape& shape = sides.source.tensor.shape();
    const std::int64_t count = std::min(elementCount(shape), kSampledPoints);
    std::vector<Index> elements;
    for (const Difference& worst : measurement->worst) elements.push_back(worst.index);
    const std::size_t worstCount = elements.size();
    for (std::int64_t i = 0; i < count; ++i)
        elements.push_back(unflatten(shape, samplePosition(i, count, elementCount(shape))));

    Plot plot;
    Statistics xs;
    Statistics ys;
    for (std::size_t i = 0; i < elements.size(); ++i) {
        const auto [x, y] = scene.compared->valuesAt(elements[i]);
        if (!std::isfinite(x) || !std::isfinite(y)) continue;
        // Mismatches lead the worst. Of any other quantised value, only its whole block could tell.
        const Tolerance& tolerance = measurement->tolerance;
        const bool isQuantised = tolerance.kind == Tolerance::Kind::Quantised;
        const bool isUnknown = isQuantised && i >= worstCount && std::cmp_greater(measurement->mismatched, worstCount);
        const bool wrong = i < worstCount ? std::cmp_less(i, measurement->mismatched)
                                          : !isQuantised && !tolerance.admits(x * rescale.scale + rescale.bias,
                                                                              y * rescale.scale + rescale.bias);
        plot.points.push_back({x, y,
                               isUnknown ? Plot::Mark::Expected
                               : wrong   ? Plot::Mark::Wrong
                                         : Plot::Mark::Fine,
                               flatten(shape, elements[i])});
        xs.merge(Statistics::of({&plot.points.back().x, 1}));
        ys.merge(Statistics::of({&plot.points.back().y, 1}));
    }
    const double range = xs.max > xs.min ? xs.max - xs.min : std::max(std::abs(xs.max), 1.0);
    if (plot.points.empty() || !std::isfinite(range * 2 * kFarthestRanges)) return {};
    const double low = std::clamp(ys.min, xs.min - kFarthestRanges * range, xs.min);
    const double high = std::clamp(ys.max, xs.max, xs.max + kFarthestRanges * range);
    for (Plot::Point& point : plot.points) point.y = std::clamp(point.y, low, high);
    const double margin = std::max(high - low, range) / 20;
    plot.x = {"reference", xs.min - range / 40, xs.max + range / 40};
    plot.y = {"other", low - margin, high + margin};
    return plot;
}

}  // namespace layoutscope
