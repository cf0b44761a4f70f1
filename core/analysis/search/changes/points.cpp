#include <fmt/core.h>

#include "core/analysis/search/changes/leads.h"
#include "core/base/text.h"

namespace layoutscope::search {

void LineSums::add(double x, double y) {
    if (!std::isfinite(x) || !std::isfinite(y) || (y == 0 && x != 0)) return;
    *this = {count + 1, sumX + x, sumY + y, xx + x * x, xy + x * y, yy + y * y};
}

Rescale LineSums::line() const {
    constexpr double kLeastVariation = 1e-12;
    if (count == 0) return {};
    const double scale = xSquares() > kLeastVariation * xx ? (xy - sumX * sumY / count) / xSquares() : 1;
    return {scale, (sumY - scale * sumX) / count};
}

double LineSums::correlation() const {
    const double share = (xy - sumX * sumY / count) / std::sqrt(xSquares() * ySquares());
    return std::isfinite(share) ? std::clamp(share, -1.0, 1.0) : 0;
}

double LineSums::errorOf(const Rescale& line) const {
    const auto [scale, bias] = line;
    return std::max(0.0, yy + scale * (scale * xx - 2 * xy) + bias * (bias * count + 2 * scale * sumX - 2 * sumY));
}

double misfitOf(std::span<const LineSums> groups) {
    constexpr double kFewestSpare = 12;
    double errors = 0;
    double squares = 0;
    double spare = 0;
    double varying = 0;
    for (const LineSums& group : groups) {
        if (group.count <= 2) continue;
        errors += group.errorOf(group.line());
        squares += group.ySquares();
        spare += group.count - 2;
        varying += group.count - 1;
    }
    const double misfit = std::sqrt(errors / spare / (squares / varying));
    return spare >= kFewestSpare && misfit < 1 ? misfit : 1;
}

double misfitOf(std::span<const DataPoint> points) {
    LineSums sums;
    for (const auto& [x, y] : points) sums.add(x, y);
    return misfitOf(std::span<const LineSums>(&sums, 1));
}

double roundingMisfitOf(std::span<const DataPoint> points, DType dtype) {
    LineSums sums;
    for (const auto& [x, y] : points) sums.add(std::isfinite(y) && y != 0 ? Spacing(dtype).at(y) : NAN, y);
    return sums.ySquares() > 0 ? std::sqrt(sums.xx / 12 / sums.ySquares()) : 0;
}

std::vector<DataPoint> pointsUnder(const SearchInput& input, const Transform& placement) {
    const PlacedValues found(input, placement);
    std::vector<DataPoint> points(input.sample.values.size());
    for (std::size_t i = 0; i < points.size(); ++i)
        points[i] = {input.sample.values[i], found[flatten(input.shape(), input.sample.indices[i])]};
    return points;
}

std::vector<DataPoint> pointsAfter(const Changes& changes, std::vector<DataPoint> points) {
    const ChangedValues before{{std::ssize(points)}, [&](std::int64_t i) { return Span(points[i].x); }};
    const ChangedValues after = before.after(changes);
    for (std::int64_t i = 0; i < std::ssize(points); ++i) points[i].x = after.at(i).usual;
    return points;
}

double roundest(double value, double error) {
    constexpr int kMostDigits = 9;
    if (std::abs(value) <= error) return 0;
    for (int digits = 1; digits <= kMostDigits; ++digits) {
        const double rounded = parseReal(fmt::format("{:.{}g}", value, digits)).value_or(value);
        if (std::abs(rounded - value) <= error) return rounded;
    }
    return value;
}

double Lead::cost() const {
    return (misfit + kLeastMisfit) * std::exp2(freedom + flaws / 2.0);
}

}  // namespace layoutscope::search
