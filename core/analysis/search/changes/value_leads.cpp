#include <set>

#include "core/analysis/search/changes/leads.h"

namespace layoutscope::search {
namespace {

using Kind = Function::Kind;
using DataPoints = std::vector<DataPoint>;

/// A value that so many points share is an end that they were clamped to.
constexpr std::ptrdiff_t kFewestClamped = 2;
/// One in so many points, at each end, shows whether that end is flat.
constexpr std::size_t kEndShares = 100;
/// What a flat part hid must vary, or it is only some other constant.
constexpr std::ptrdiff_t kFewestHidden = 3;
constexpr double kMostFitError = 0.004;  ///< Of a fitted number, as a share.
/// A jump is the whole range of the codes, so the two parts cannot overlap by more than this share of the values'
/// range.
constexpr double kLeastJumpShare = 0.9;
constexpr double kNearThreshold = 0.02;
constexpr std::size_t kPointsPerLevel = 3;
constexpr double kOffLevel = 0.02;  ///< In steps.
constexpr std::size_t kFewestCurvePoints = 96;
constexpr std::size_t kFewestKnots = 8;
constexpr std::size_t kInnerKnots = 64;
/// A curve that leaves this share of a named function's error shows the name to be wrong, unless the error is slight.
constexpr double kClearlyCloser = 0.6;
constexpr double kLeastTellingError = 0.004;
constexpr std::size_t kZeroNeighbours = 25;

/// For a y that LineSums must not pass over, even if it is zero.
double asWritten(double y) {
    return y == 0 ? std::numeric_limits<double>::min() : y;
}

LineSums sumsWhere(const DataPoints& points, const auto& isWanted) {
    LineSums sums;
    for (const DataPoint& point : points) {
        if (isWanted(point)) sums.add(point.x, point.y);
    }
    return sums;
}

/// The x at which the points at one end stop following the line; infinite if they never do. `end` are those points.
double clampedAt(std::span<const DataPoint> end, const Rescale& line, double range, double beyond) {
    DataPoints byY(end.begin(), end.end());
    std::ranges::sort(byY, {}, &DataPoint::y);
    const double held = (byY[byY.size() / 2].y - line.bias) / line.scale;
    const double scatter = (byY[byY.size() * 3 / 4].y - byY[byY.size() / 4].y) / std::abs(line.scale);
    const bool isFlat = std::copysign(1, beyond) * (end[end.size() / 2].x - held) > kNearThreshold * range;
    return isFlat ? roundest(held, kMostFitError * range / 8 + scatter / 2) : beyond;
}

/// `sorted` is in the order of x, here and below.
void addClamps(const DataPoints& sorted, DType dtype, std::vector<Change>& changes) {
    const std::size_t atEnd = std::min(sorted.size(), std::max<std::size_t>(sorted.size() / kEndShares, 3));
    const auto [bottom, top] = std::ranges::minmax(sorted, {}, &DataPoint::y);
    const double margin = 2 * kNearThreshold * (top.y - bottom.y);
    const auto isInside = [&, low = bottom.y, high = top.y](const DataPoint& point) {
        return point.y > low + margin && point.y < high - margin;
    };
    const Rescale line = sumsWhere(sorted, isInside).line();
    const double range = sorted.back().x - sorted.front().x;
    const double least = clampedAt(std::span(sorted).first(atEnd), line, range, -HUGE_VAL);
    const double most = clampedAt(std::span(sorted).last(atEnd), line, range, HUGE_VAL);
    if (least < most && (std::isfinite(least) || std::isfinite(most)))
        changes.emplace_back(Function{Kind::Clamp, false, least, most});
    const auto ifShared = [&](double x, double beyond) {
        return std::ranges::count(sorted, x, &DataPoint::x) >= kFewestClamped ? x : beyond;
    };
    const double first = ifShared(sorted.front().x, -HUGE_VAL);
    const double last = ifShared(sorted.back().x, HUGE_VAL);
    if (first < last && (std::isfinite(first) || std::isfinite(last)))
        changes.emplace_back(Function{Kind::Clamp, true, first, last, dtype});
}

void addSlopes(const DataPoints& sorted, DType dtype, std::vector<Change>& changes) {
    const LineSums below = sumsWhere(sorted, [](const DataPoint& point) { return point.x < 0; });
    const LineSums above = sumsWhere(sorted, [](const DataPoint& point) { return point.x > 0; });
    const double slope = below.line().scale / above.line().scale;
    if (below.count > 2 && above.count > 2 && slope > 0) {
        const double leak = std::min(slope, 1 / slope);
        changes.emplace_back(Function{Kind::LeakyRelu, slope > 1, roundest(leak, kMostFitError * leak), 0, dtype});
    }
    if (below.count > 0 || above.count <= 2) return;
    LineSums logarithms;
    for (const auto& [x, y] : std::span(sorted).subspan(sorted.size() / 4))
        logarithms.add(std::log(x), std::log(std::abs(y)));
    const double exponent = logarithms.line().scale;
    const double direct = roundest(exponent, kMostFitError * std::abs(exponent));
    const double inverse = 1 / roundest(1 / exponent, kMostFitError / std::abs(exponent));
    if (std::isnormal(direct))
        changes.emplace_back(Function{Kind::Power, false, std::abs(exponent) < 1 ? inverse : direct});
}

void addSignJump(const DataPoints& sorted, std::vector<Change>& changes) {
    // Values at the threshold may fall on either side, so each run of points is weighed against the next.
    constexpr std::size_t kRun = 4;
    std::size_t at = 0;
    double largest = 0;
    for (std::size_t i = kRun; i + kRun <= sorted.size(); ++i) {
        double drop = 0;
        for (std::size_t k = 0; k < kRun; ++k) drop += sorted[i - 1 - k].y - sorted[i + k].y;
        if (std::abs(drop) > largest) std::tie(at, largest) = std::pair(i, std::abs(drop));
    }
    if (at == 0) return;
    const double threshold = (sorted[at - 1].x + sorted[at].x) / 2;
    const double range = sorted.back().x - sorted.front().x;
    const LineSums below =
        sumsWhere(sorted, [&](const DataPoint& p) { return p.x < threshold - kNearThreshold * range; });
    const LineSums above =
        sumsWhere(sorted, [&](const DataPoint& p) { return p.x > threshold + kNearThreshold * range; });
    const double scale = (below.line().scale * below.xSquares() + above.line().scale * above.xSquares()) /
                         (below.xSquares() + above.xSquares());
    const auto offsetOf = [&](const LineSums& sums) { return (sums.sumY / scale - sums.sumX) / sums.count; };
    const double jump = roundest(offsetOf(below) - offsetOf(above), range * kMostFitError / 32);
    if (!(jump >= kLeastJumpShare * range)) return;
    const bool liftsLower = std::abs(offsetOf(above)) <= std::abs(offsetOf(below));
    const double gap = sorted[at].x - sorted[at - 1].x;
    changes.emplace_back(SignJump{std::abs(threshold) <= gap ? -jump / 512 : threshold, liftsLower ? jump : -jump});
}

void addSteps(const DataPoints& points, DType dtype, std::vector<Change>& changes) {
    std::set<double> levels;
    for (const DataPoint& point : points) levels.insert(point.y);
    if (!isFloat(dtype) || levels.size() < 3 || kPointsPerLevel * levels.size() > points.size()) return;
    std::vector<double> gaps;
    for (auto level = std::next(levels.begin()); level != levels.end(); ++level)
        gaps.push_back(*level - *std::prev(level));
    std::vector<double> sizes = gaps;
    std::ranges::sort(sizes);
    LineSums grid;
    double number = 0;
    for (std::size_t i = 0; const double level : levels) {
        grid.add(number, asWritten(level));
        if (i < gaps.size()) number += std::round(gaps[i++] / sizes[sizes.size() / 2]);
    }
    const auto [step, first] = grid.line();
    const auto isOnLevel = [&, gap = step, origin = first](double y) {
        return std::abs(std::remainder(y - origin, gap)) <= kOffLevel * gap + Spacing(dtype).at(y);
    };
    if (!std::ranges::all_of(levels, isOnLevel)) return;
    // The levels may have been rescaled afterwards.
    LineSums all;
    for (const auto& [x, y] : points) all.add(x, asWritten(y));
    Rescale line = all.line();
    if (std::abs(line.scale - 1) < 2 * kNearThreshold && std::abs(line.bias) < step / 4) line = {};
    const double own = std::abs(step / line.scale);
    const double origin = std::remainder((first - line.bias) / line.scale, own);
    changes.emplace_back(
        Steps{own, std::abs(origin) < (line == Rescale{} ? kOffLevel : 4 * kOffLevel) * own ? 0 : origin});
}

/// Through the medians of runs of points, which get shorter toward the ends.
std::optional<Curve> curveThrough(DataPoints sorted) {
    if (sorted.size() < kFewestCurvePoints) return std::nullopt;
    const bool rises = sumsWhere(sorted, [](const DataPoint&) { return true; }).line().scale > 0;
    const std::size_t longest = std::max(sorted.size() / kInnerKnots, kFewestKnots - 1);
    Curve curve;
    for (std::size_t begin = 0, length = 0; begin < sorted.size(); begin += length) {
        length = (std::min({begin, (sorted.size() - begin - 1) / 2, longest}) & ~std::size_t{1}) + 1;
        const auto run = std::span(sorted).subspan(begin, length);
        const double x = run[length / 2].x;
        std::ranges::nth_element(run, run.begin() + static_cast<std::ptrdiff_t>(length / 2), {}, &DataPoint::y);
        const double y = run[length / 2].y;
        if (!curve.xs.empty() && x == curve.xs.back()) continue;
        curve.xs.push_back(x);
        curve.ys.push_back(curve.ys.empty() ? y : rises ? std::max(y, curve.ys.back()) : std::min(y, curve.ys.back()));
    }
    return curve.xs.size() >= kFewestKnots ? std::optional(curve) : std::nullopt;
}

/// In the order of x. A zero among other values was never written, where a run of zeros may be a function's.
DataPoints sortedWithoutLost(DataPoints points) {
    std::erase_if(points, [](const DataPoint& point) { return !std::isfinite(point.x) || !std::isfinite(point.y); });
    std::ranges::sort(points, {}, &DataPoint::x);
    const std::size_t around = std::min(kZeroNeighbours, points.size());
    DataPoints kept;
    for (std::size_t i = 0; i < points.size(); ++i) {
        const auto near =
            std::span(points).subspan(std::min(i - std::min(i, around / 2), points.size() - around), around);
        if (points[i].y != 0 || 2 * std::ranges::count(near, 0.0, &DataPoint::y) >= std::ssize(near))
            kept.push_back(points[i]);
    }
    return kept;
}

/// Whether a function that was left out has hidden values that vary.
bool hidesValues(const Change& change, const DataPoints& after) {
    if (const auto* function = std::get_if<Function>(&change);
        function == nullptr || (function->kind != Kind::Relu && function->kind != Kind::Clamp))
        return false;
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;
    std::set<double> hidden;
    for (const auto& [x, y] : after) {
        if (std::isnan(x)) hidden.insert(y);
        if (!std::isnan(x)) std::tie(lowest, highest) = std::pair(std::min(lowest, y), std::max(highest, y));
    }
    // Those among the other values are small errors, and need no function.
    return std::max(std::distance(hidden.begin(), hidden.lower_bound(lowest)),
                    std::distance(hidden.upper_bound(highest), hidden.end())) >= kFewestHidden;
}

/// The upper quartile of what a straight line leaves, as a share of the ys' spread.
double usualErrorOf(const DataPoints& points) {
    const LineSums sums = sumsWhere(points, [](const DataPoint&) { return true; });
    const Rescale line = sums.line();
    std::vector<double> errors;
    for (const auto& [x, y] : points) {
        if (std::isfinite(x)) errors.push_back(std::abs(y - x * line.scale - line.bias));
    }
    if (errors.empty()) return 0;
    const auto quartile = errors.begin() + std::ssize(errors) * 3 / 4;
    std::ranges::nth_element(errors, quartile);
    return *quartile / std::sqrt(sums.ySquares() / sums.count);
}

/// Whether a function only resembles the one that was applied. What it leaves is then no noise, for a curve follows it.
bool onlyResembles(const DataPoints& after, const DataPoints& afterCurve) {
    if (misfitOf(afterCurve) >= kClearlyCloser * misfitOf(after)) return false;
    const double error = usualErrorOf(after);
    return error > kLeastTellingError && usualErrorOf(afterCurve) < kClearlyCloser * error;
}

}  // namespace

std::vector<Function> fixedFunctions(DType referenceDType) {
    std::vector<Function> functions;
    for (const Kind kind : {Kind::Relu, Kind::Sigmoid, Kind::Tanh, Kind::Gelu, Kind::Silu, Kind::HardSwish})
        functions.insert(functions.end(), {{kind}, {kind, true, 0, 0, referenceDType}});
    // To leave out exp is to apply log.
    functions.insert(functions.end(), {{Kind::Exp}, {Kind::Exp, true, 0, 0, referenceDType}, {Kind::Abs}});
    functions.insert(functions.end(), {{Kind::Clamp, false, 0, 6}, {Kind::Clamp, true, 0, 6, referenceDType}});
    return functions;
}

std::vector<Change> fittedShapes(std::vector<DataPoint> points, DType referenceDType) {
    const DataPoints sorted = sortedWithoutLost(std::move(points));
    std::vector<Change> changes;
    if (sorted.empty()) return changes;
    addClamps(sorted, referenceDType, changes);
    if (const std::optional<Curve> curve = curveThrough(sorted)) changes.emplace_back(*curve);
    return changes;
}

std::vector<Lead> valueLeads(const SearchInput& input, const Transform& placement) {
    const DataPoints sorted = sortedWithoutLost(pointsUnder(input, placement));
    if (sorted.empty()) return {};
    const DType dtype = input.original.dtype();
    const std::vector<Function> fixed = fixedFunctions(dtype);
    std::vector<Change> changes(fixed.begin(), fixed.end());
    addClamps(sorted, dtype, changes);
    addSlopes(sorted, dtype, changes);
    // For bytes, that is only the other dtype.
    if (bitsOf(placement.dtype) > 8) addSignJump(sorted, changes);
    addSteps(sorted, placement.dtype, changes);
    const std::optional<Curve> curve = curveThrough(sorted);
    if (curve) changes.emplace_back(*curve);
    const DataPoints afterCurve = curve ? pointsAfter({*curve}, sorted) : DataPoints{};

    std::vector<Lead> leads;
    for (std::size_t i = 0; i < changes.size(); ++i) {
        const DataPoints after = pointsAfter({changes[i]}, sorted);
        if (std::holds_alternative<Function>(changes[i]) && onlyResembles(after, afterCurve)) continue;
        const double freedom = i < fixed.size()                            ? kNamedFreedom
                               : std::holds_alternative<Curve>(changes[i]) ? kCurveFreedom
                                                                           : kFittedFreedom;
        const Lead lead{misfitOf(after), freedom, [change = changes[i]] { return Changes{change}; }};
        // The line is judged on the same points. A zero that the change accounts for counts against it.
        LineSums straight;
        for (std::size_t k = 0; k < sorted.size(); ++k) {
            const bool isZero = sorted[k].y == 0 && after[k].x == 0;
            if (std::isfinite(after[k].x)) straight.add(sorted[k].x, isZero ? asWritten(0) : sorted[k].y);
        }
        if (lead.cost() < misfitOf(std::span<const LineSums>(&straight, 1)) || hidesValues(changes[i], after))
            leads.push_back(lead);
    }
    return leads;
}

}  // namespace layoutscope::search
