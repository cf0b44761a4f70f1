#include <utility>

#include "core/analysis/measure/measure.h"
#include "core/analysis/search/changes/leads.h"

namespace layoutscope::search {
namespace {

/// With fewer beside the most common value, two numbers for each group would account for too much of anything.
constexpr std::int64_t kLeastGroupElems = 6;
constexpr std::int64_t kMostGroups = 1 << 22;
constexpr std::int64_t kTriedGroups = 32;
constexpr std::int64_t kTriedElems = 768;
constexpr std::array<std::int64_t, 5> kUsualBlocks{256, 128, 64, 32, 16};
/// Of the number of groups.
constexpr double kFreedomPerDoubling = 0.05;
/// More groups must leave no more than this share of the misfit that fewer do.
constexpr double kMostFinerMisfit = 0.5;
/// A scale or a bias is left out if the squared error grows by no more than this for each spare point.
constexpr double kMostErrorGrowth = 1.5;
constexpr double kLeastErrorShare = 1e-13;
/// A group whose line leaves more of its squares does not hold the reference's values.
constexpr double kMostUnrelatedShare = 0.5;
/// A rising function is tried before the scales only if they leave less than this alone, and fitted below the second.
constexpr double kMostMisfitForFunction = 0.95;
constexpr double kMostMisfitForShape = 0.5;
constexpr int kShapeTurns = 4;
constexpr std::size_t kPointsPerZero = 16;
constexpr std::int64_t kTriedLines = 16;
constexpr std::int64_t kMostTriedInLine = 64;
constexpr std::int64_t kLongestSoftmax = 1 << 20;
constexpr std::int64_t kMostSoftmaxElems = 1 << 22;  ///< Before scales, it takes a pass for each axis.
constexpr double kMostSumError = 0.02;

/// Calls `take(position, x, y)` for every element, in order.
template <typename Take>
void forEachPoint(const Values& xs, const Values& ys, const std::stop_token& stop, const Take& take) {
    const auto read = [&](SlotRange range) -> std::function<void()> {
        const auto values = std::make_shared<std::vector<float>>(2 * range.size());
        xs.read(range, values->data());
        ys.read(range, values->data() + range.size());
        return [&take, values, range] {
            for (std::int64_t i = 0; i < range.size(); ++i)
                take(range.begin + i, (*values)[i], (*values)[range.size() + i]);
        };
    };
    reduceChunks(xs.count(), read, {stop});
}

/// Groups whose lines are not fitted yet. Most never are, so they take no memory.
struct Grouping {
    GroupScales parts;  ///< Without scales or biases.
    std::int64_t groups = 0;
};

/// Those with fewer groups come first.
std::vector<Grouping> groupingsOf(const SearchInput& input) {
    const Shape& shape = input.shape();
    const std::int64_t count = elementCount(shape);
    const double varying = static_cast<double>(count) * (1 - input.sample.modeShare);
    const Shape strides = denseStrides(shape);
    std::vector<Grouping> groupings;
    const auto add = [&](std::optional<std::size_t> axis, std::int64_t run, std::int64_t groups) {
        const auto isSame = [&](const Grouping& each) { return each.parts.runElems == run && each.groups == groups; };
        if (groups > 1 && groups <= kMostGroups &&
            std::llround(varying / static_cast<double>(groups)) >= kLeastGroupElems &&
            std::ranges::none_of(groupings, isSame))
            groupings.push_back({{axis, run}, groups});
    };
    for (std::size_t axis = 0; axis < shape.size(); ++axis) add(axis, strides[axis], shape[axis]);
    for (const std::int64_t stride : strides) add(std::nullopt, stride, count / stride);
    for (const std::int64_t block : kUsualBlocks) {
        if (!shape.empty() && (shape.back() % block == 0 || strides[0] % block == 0))
            add(std::nullopt, block, count / block);
    }
    for (const std::int64_t side : kUsualBlocks) {
        // In a stack of matrices, no tile lies in two.
        if (shape.size() < 2 || shape.back() <= side || shape.end()[-2] < side) continue;
        const std::int64_t rows = count / shape.back();
        const std::int64_t tiles = ceilDiv(rows, side) * ceilDiv(shape.back(), side);
        if (tiles <= kMostGroups && (rows == shape.end()[-2] || shape.end()[-2] % side == 0))
            groupings.push_back({{.runElems = side, .tileRows = side, .rowElems = shape.back()}, tiles});
    }
    std::ranges::stable_sort(groupings, {}, &Grouping::groups);
    return groupings;
}

/// The position of a group's element. A tile that is cut short repeats its elements.
std::int64_t memberOf(const Grouping& grouping, std::int64_t count, std::int64_t group, std::int64_t member) {
    const auto& [parts, groups] = grouping;
    const std::int64_t run = parts.runElems;
    if (parts.tileRows == 1) return (member / run * groups + group) * run + member % run;
    const std::int64_t top = group / parts.tilesAcross() * parts.tileRows;
    const std::int64_t left = group % parts.tilesAcross() * run;
    return (top + member / run % (count / parts.rowElems - top)) * parts.rowElems + left +
           member % run % (parts.rowElems - left);
}

/// Equally many elements of each of a few groups, group after group.
std::vector<std::int64_t> membersOfGroups(const Grouping& grouping, std::int64_t count) {
    const auto& [parts, groups] = grouping;
    const std::int64_t size = parts.tileRows == 1 ? count / groups : parts.tileRows * parts.runElems;
    const std::vector<std::int64_t> members = drawPositions(size, kTriedElems / std::min(groups, kTriedGroups));
    std::vector<std::int64_t> positions;
    for (const std::int64_t group : drawPositions(groups, kTriedGroups)) {
        for (const std::int64_t member : members) positions.push_back(memberOf(grouping, count, group, member));
    }
    return positions;
}

std::vector<LineSums> sumsOfGroups(const std::vector<DataPoint>& points, std::size_t groups) {
    std::vector<LineSums> sums(groups);
    for (std::size_t i = 0; i < points.size(); ++i) sums[i / (points.size() / groups)].add(points[i].x, points[i].y);
    return sums;
}

/// The points with each group's line undone, so that what came before the lines shows in all of them alike. The lines
/// are fitted to the points after `before`.
std::vector<DataPoint> withoutLines(std::vector<DataPoint> points, const Changes& before, std::size_t groups) {
    const std::vector<LineSums> sums = sumsOfGroups(pointsAfter(before, points), groups);
    for (std::size_t i = 0; i < points.size(); ++i) {
        const Rescale line = sums[i / (points.size() / groups)].line();
        if (points[i].y != 0) points[i].y = (points[i].y - line.bias) / line.scale;
    }
    return points;
}

/// Clamps and curves that may have come before the groups' lines. Each and the lines are fitted in turns.
std::vector<Changes> shapesBeforeLines(const std::vector<DataPoint>& points, std::size_t groups, DType dtype) {
    const auto misfitAfter = [&](const Change& change) {
        return misfitOf(sumsOfGroups(pointsAfter({change}, points), groups));
    };
    std::vector<Changes> shapes;
    for (Change shape : fittedShapes(withoutLines(points, {}, groups), dtype)) {
        for (int turn = 0; turn < kShapeTurns; ++turn) {
            for (const Change& next : fittedShapes(withoutLines(points, {shape}, groups), dtype)) {
                if (next.index() == shape.index() && misfitAfter(next) < misfitAfter(shape)) shape = next;
            }
        }
        shapes.push_back({shape});
    }
    return shapes;
}

/// Whether a function explains many of the suspect's zeros. A line passes over those, so it seems to fit as well.
bool accountsForZeros(const std::vector<DataPoint>& points, const std::vector<DataPoint>& after) {
    std::size_t zeros = 0;
    for (std::size_t i = 0; i < points.size(); ++i) {
        if (points[i].x == 0 || after[i].x != 0) continue;
        if (points[i].y != 0) return false;
        ++zeros;
    }
    return kPointsPerZero * zeros > points.size();
}

/// What may have happened before the scales for parts.
struct Forerunner {
    Changes changes;
    double freedom = 0;
};

/// Offers those that take work only if the points of some groups make them likely.
class Forerunners {
public:
    /// `straight` is the misfit of one line for all.
    Forerunners(const SearchInput& input, double straight) : m_input(input), m_straight(straight) {}

    /// The first is no change at all.
    std::vector<Forerunner> of(const std::vector<DataPoint>& points, std::size_t groups) {
        const DType dtype = m_input.original.dtype();
        const double alone = misfitOf(sumsOfGroups(points, groups));
        std::vector<Forerunner> all(1);
        for (const Function& function : fixedFunctions(dtype)) {
            if (alone < kMostMisfitForFunction || function.kind == Function::Kind::Abs)
                all.push_back({{function}, kNamedFreedom});
        }
        if (alone < std::min(kMostMisfitForShape, m_straight)) {
            for (const Changes& shape : shapesBeforeLines(points, groups, dtype))
                all.push_back({shape, std::holds_alternative<Curve>(shape[0]) ? kCurveFreedom : kFittedFreedom});
        }
        if (alone < kMostMisfitForFunction && m_input.reference.count() <= kMostSoftmaxElems &&
            misfitOf(sumsOfGroups(pointsAfter({Function{Function::Kind::Exp}}, points), groups)) < alone) {
            for (std::size_t axis = m_softmaxes.size(); axis < m_input.shape().size(); ++axis)
                m_softmaxes.push_back(softmaxAlong(m_input, axis));
            for (const Softmax& softmax : m_softmaxes) {
                if (softmax.extent > 1) all.push_back({{softmax}, kNamedFreedom + kFreedomPerDoubling});
            }
        }
        return all;
    }

private:
    const SearchInput& m_input;
    double m_straight;
    std::vector<Softmax> m_softmaxes;  ///< Along each axis, once they are needed.
};

GroupScales fitted(const Grouping& grouping, const SearchInput& input, const Transform& placement,
                   const Changes& earlier) {
    GroupScales lines = grouping.parts;
    lines.scales.assign(grouping.groups, 1);
    lines.biases.assign(grouping.groups, 0);
    SpillVector<LineSums> sums(grouping.groups);
    forEachPoint(earlier.empty() ? input.reference : input.changed.after(earlier).usual(),
                 Aligned(placement, input.other).values, input.control.stop,
                 [&](std::int64_t position, double x, double y) { sums[lines.groupOf(position)].add(x, y); });
    const auto scaleOnly = [](const LineSums& each) { return Rescale{each.xx > 0 ? each.xy / each.xx : 1, 0}; };
    const auto biasOnly = [](const LineSums& each) {
        return Rescale{1, each.count > 0 ? (each.sumY - each.sumX) / each.count : 0};
    };
    const auto errorOf = [&](const auto& lineOf, double numbers) {
        double error = 0;
        double spare = 0;
        for (const LineSums& each : sums) {
            error += each.errorOf(std::invoke(lineOf, each)) + kLeastErrorShare * each.yy;
            spare += std::max(each.count - numbers, 0.0);
        }
        return error / spare;
    };
    const double allowed = kMostErrorGrowth * errorOf(&LineSums::line, 2);
    const bool scales = errorOf(scaleOnly, 1) <= allowed;
    const bool shifts = !scales && errorOf(biasOnly, 1) <= allowed;
    for (std::size_t i = 0; i < sums.size(); ++i) {
        const LineSums& each = sums[i];
        const Rescale line = scales ? scaleOnly(each) : shifts ? biasOnly(each) : each.line();
        const bool unrelated = each.count > 2 && each.xSquares() > kLeastErrorShare * each.xx &&
                               !(each.errorOf(each.line()) < kMostUnrelatedShare * each.ySquares());
        if (std::isnormal(line.scale) && !unrelated)
            std::tie(lines.scales[i], lines.biases[i]) = std::pair(line.scale, line.bias);
    }
    return lines;
}

Softmax softmaxWithoutShifts(const SearchInput& input, std::size_t axis, bool leftOut) {
    const Shape& shape = input.shape();
    return {axis, leftOut, shape[axis], denseStrides(shape)[axis], {}, input.original.dtype()};
}

/// The logits are the suspect's values over `scale`. Small probabilities are coarse, so they count for less.
Softmax softmaxLeftOut(const SearchInput& input, const Transform& placement, std::size_t axis, double scale) {
    Softmax softmax = softmaxWithoutShifts(input, axis, true);
    softmax.shifts.resize(input.reference.count() / softmax.extent);
    const Spacing spacing(softmax.referenceDType);
    SpillVector<double> weights(softmax.shifts.size());
    forEachPoint(input.reference, Aligned(placement, input.other).values, input.control.stop,
                 [&](std::int64_t position, double x, double y) {
                     if (!(x > 0) || !std::isfinite(y) || y == 0) return;
                     const double weight = std::min(x / spacing.at(x), 1 / spacing.relative);
                     softmax.shifts[softmax.lineOf(position)] += weight * (y / scale - std::log(x));
                     weights[softmax.lineOf(position)] += weight;
                 });
    for (std::size_t i = 0; i < weights.size(); ++i) softmax.shifts[i] /= weights[i] > 0 ? weights[i] : 1;
    return softmax;
}

void addSoftmaxLeads(const SearchInput& input, const Transform& placement, std::size_t axis, std::vector<Lead>& leads) {
    const Softmax lines = softmaxWithoutShifts(input, axis, false);
    if (lines.extent < 2 || lines.extent > kLongestSoftmax) return;
    const PlacedValues found(input, placement);
    LineSums applied;
    std::vector<LineSums> leftOut;
    bool sumsToOne = true;
    for (const std::int64_t line :
         drawPositions(input.reference.count() / lines.extent, std::max(kTriedLines, kTriedElems / 4 / lines.extent))) {
        const std::int64_t first =
            line / lines.strideElems * lines.strideElems * lines.extent + line % lines.strideElems;
        std::vector<double> xs(lines.extent);
        for (std::int64_t i = 0; i < lines.extent; ++i) xs[i] = input.referenceValues[first + i * lines.strideElems];
        const auto top = std::ranges::max_element(xs);
        double sum = 0;
        double exponentials = 0;
        for (const double x : xs) std::tie(sum, exponentials) = std::pair(sum + x, exponentials + std::exp(x - *top));
        sumsToOne = sumsToOne && std::abs(sum - 1) <= kMostSumError;
        std::vector<std::int64_t> places = drawPositions(lines.extent, kMostTriedInLine);
        if (std::ranges::count(places, top - xs.begin()) == 0) places.push_back(top - xs.begin());
        LineSums& own = leftOut.emplace_back();
        for (const std::int64_t i : places) {
            const double y = found[first + i * lines.strideElems];
            applied.add(std::exp(xs[i] - *top) / exponentials, y);
            own.add(std::log(xs[i]), y);
        }
    }
    // Over one line, a softmax is exp and a scale. It is the better name if no scale is left.
    const double freedom = kNamedFreedom - kFreedomPerDoubling;
    if (lines.extent < input.reference.count() || std::abs(applied.line().scale - 1) <= kMostSumError)
        leads.push_back({misfitOf(std::span<const LineSums>(&applied, 1)), freedom,
                         [&input, axis] { return Changes{softmaxAlong(input, axis)}; }});
    if (!sumsToOne) return;
    // All lines have one slope, and each its own height.
    LineSums pooled;
    for (const LineSums& each : leftOut) {
        pooled.count += each.count;
        pooled.xx += each.xSquares();
        pooled.xy += each.line().scale * each.xSquares();
        pooled.yy += each.ySquares();
    }
    const double misfit = misfitOf(std::span<const LineSums>(&pooled, 1));
    const double scale = roundest(pooled.line().scale, std::abs(pooled.line().scale) * misfit / 8);
    leads.push_back({misfit, freedom, [&input, placement, axis, scale] {
                         return Changes{softmaxLeftOut(input, placement, axis, scale)};
                     }});
}

}  // namespace

Softmax softmaxAlong(const SearchInput& input, std::size_t axis) {
    Softmax softmax = softmaxWithoutShifts(input, axis, false);
    softmax.shifts.assign(input.reference.count() / softmax.extent, std::numeric_limits<float>::lowest());
    SpillVector<double> sums(softmax.shifts.size());
    forEachPoint(input.reference, input.reference, input.control.stop,
                 [&](std::int64_t position, double x, double /*same*/) {
                     const std::int64_t line = softmax.lineOf(position);
                     double& top = softmax.shifts[line];
                     sums[line] = x > top ? sums[line] * std::exp(top - x) + 1 : sums[line] + std::exp(x - top);
                     top = std::max(top, x);
                 });
    for (std::size_t i = 0; i < sums.size(); ++i) softmax.shifts[i] += std::log(sums[i]);
    return softmax;
}

std::vector<Lead> groupLeads(const SearchInput& input, const Transform& placement) {
    const PlacedValues found(input, placement);
    std::vector<Lead> leads;
    for (std::size_t axis = 0; axis < input.shape().size(); ++axis) addSoftmaxLeads(input, placement, axis, leads);
    const double straight = misfitOf(pointsUnder(input, placement));
    std::erase_if(leads, [&](const Lead& lead) { return lead.cost() >= straight; });

    Forerunners forerunners(input, straight);
    double coarserMisfit = HUGE_VAL;
    for (const Grouping& grouping : groupingsOf(input)) {
        const std::vector<std::int64_t> positions = membersOfGroups(grouping, input.reference.count());
        std::vector<DataPoint> points;
        points.reserve(positions.size());
        for (const std::int64_t position : positions)
            points.push_back({input.referenceValues[position], found[position]});
        const std::size_t groups = std::min(grouping.groups, kTriedGroups);
        const double freedom = kFittedFreedom + kFreedomPerDoubling * std::log2(static_cast<double>(grouping.groups));
        double plainCost = HUGE_VAL;
        double least = coarserMisfit;
        for (const Forerunner& forerunner : forerunners.of(points, groups)) {
            const Changes& before = forerunner.changes;
            const ChangedValues changed = input.changed.after(before);
            std::vector<DataPoint> after = points;
            for (std::size_t i = 0; i < after.size() && !before.empty(); ++i)
                after[i].x = changed.at(positions[i]).usual;
            const std::vector<LineSums> sums = sumsOfGroups(after, groups);
            const auto make = [&input, placement, before, grouping] {
                Changes changes = before;
                changes.emplace_back(fitted(grouping, input, placement, before));
                return changes;
            };
            // One line for all is judged against the same spread, that within the groups.
            const LineSums all = sumsOfGroups(after, 1).front();
            double squares = 0;
            for (const LineSums& each : sums) squares += each.ySquares();
            const double misfit = misfitOf(sums);
            const Lead lead{misfit, freedom + forerunner.freedom, make};
            if (Lead{misfit, freedom}.cost() < std::sqrt(all.errorOf(all.line()) / squares) &&
                (lead.cost() < plainCost || accountsForZeros(points, after)) &&
                misfit + kLeastMisfit < kMostFinerMisfit * coarserMisfit) {
                leads.push_back(lead);
                least = std::min(least, misfit + kLeastMisfit);
            }
            if (before.empty()) plainCost = lead.cost();
        }
        coarserMisfit = least;
    }
    return leads;
}

}  // namespace layoutscope::search
