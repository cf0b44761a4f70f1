#include "core/analysis/search/changes/changed_values.h"

#include <ranges>

#include "core/analysis/search/changes/changed_pictures.h"
#include "core/io/bytes.h"

namespace layoutscope {
namespace {

/// What arithmetic adds to the rounding of a reference that a function made.
constexpr double kFunctionError = 1e-6;
constexpr double kRoundingPlaces = 0.75;
/// A value this close to a tie, in steps, may go either way.
constexpr double kNearTie = 0.15;
/// Codes of 8 bits have so many steps in their jump.
constexpr double kStepsInJump = 256;
/// So few values are read one by one sooner than a conversion is planned.
constexpr std::int64_t kFewestInRange = 8;

template <typename Map>
Span mappedBy(const Span& span, const Map& map) {
    if (!span.isOpen()) return map(span.usual);
    const double a = map(span.least);
    const double b = map(span.most);
    return {std::min(a, b), map(span.usual), std::max(a, b)};
}

/// All that a rising function may have turned into the span, once its result was rounded to `dtype`.
template <typename Inverse>
Span originOf(const Span& span, DType dtype, const Inverse& inverse) {
    if (std::isnan(span.usual)) return span;
    const double error = std::isfinite(span.usual)
                             ? kRoundingPlaces * Spacing(dtype).at(span.usual) + kFunctionError * std::abs(span.usual)
                             : 0;
    const double usual = inverse(span.usual);
    return {inverse(span.least - error), std::isfinite(usual) ? usual : NAN, inverse(span.most + error)};
}

double interpolated(const std::vector<double>& xs, const std::vector<double>& ys, std::size_t above, double x) {
    const std::size_t i = std::clamp<std::size_t>(above, 1, xs.size() - 1);
    return ys[i - 1] + (ys[i] - ys[i - 1]) * (x - xs[i - 1]) / (xs[i] - xs[i - 1]);
}

Span changed(const GroupScales& change, const Span& span, std::int64_t position) {
    const std::int64_t group = change.groupOf(position);
    return mappedBy(span, [&](double x) { return x * change.scales[group] + change.biases[group]; });
}

Span changed(const Function& change, const Span& span, std::int64_t /*position*/) {
    if (!change.leftOut) return mappedBy(span, [&](double x) { return change.of(x); });
    if (span.most < 0 && span.least >= change.lowestDip()) return {-HUGE_VAL, NAN, 0};
    return originOf(span, change.referenceDType, [&](double y) { return change.inverseOf(y); });
}

Span changed(const Softmax& change, const Span& span, std::int64_t position) {
    const double shift = change.shifts[change.lineOf(position)];
    if (!change.leftOut) return mappedBy(span, [&](double x) { return std::exp(x - shift); });
    return originOf(span, change.referenceDType, [&](double y) { return std::log(std::max(y, 0.0)) + shift; });
}

Span changed(const SignJump& change, const Span& span, std::int64_t /*position*/) {
    const double x = span.usual;
    const double usual = (x < change.threshold) == (change.jump > 0) ? x + change.jump : x;
    const double step = std::abs(change.jump) / kStepsInJump;
    if (!(std::abs(x - change.threshold) < step)) return usual;
    return {std::min(x, x + change.jump), usual, std::max(x, x + change.jump)};
}

Span changed(const Steps& change, const Span& span, std::int64_t /*position*/) {
    const auto level = [&](double nudge) {
        return change.origin + change.step * std::nearbyint((span.usual - change.origin) / change.step + nudge);
    };
    return {level(-kNearTie), level(0), level(kNearTie)};
}

/// A value may lie anywhere between the points on either side of its own piece.
Span changed(const Curve& change, const Span& span, std::int64_t /*position*/) {
    if (!std::isfinite(span.usual)) return Span::anything();
    const auto& [xs, ys] = change;
    const auto [first, end] = std::ranges::equal_range(xs, span.usual);
    const double beyond = std::copysign(HUGE_VAL, ys.back() - ys.front());
    const double a = first - xs.begin() < 2 ? -beyond : ys[first - xs.begin() - 2];
    const double b = xs.end() - end < 2 ? beyond : ys[end - xs.begin() + 1];
    const double usual = end - first > 1 ? NAN : interpolated(xs, ys, first - xs.begin(), span.usual);
    return {std::min(a, b), usual, std::max(a, b)};
}

double unchanged(const GroupScales& change, double y, std::int64_t position) {
    return (y - change.biases[change.groupOf(position)]) / change.scales[change.groupOf(position)];
}

double unchanged(const Function& change, double y, std::int64_t /*position*/) {
    const double x = change.leftOut ? change.of(y) : change.inverseOf(y);
    return std::isfinite(x) && change.kind != Function::Kind::Abs ? x : NAN;
}

double unchanged(const Softmax& change, double y, std::int64_t position) {
    const double shift = change.shifts[change.lineOf(position)];
    return change.leftOut ? std::exp(y - shift) : y > 0 ? std::log(y) + shift : NAN;
}

double unchanged(const SignJump& change, double y, std::int64_t /*position*/) {
    return (y - change.firstMoved()) / change.jump >= 0 ? y - change.jump : y;
}

double unchanged(const Steps& /*change*/, double y, std::int64_t /*position*/) {
    return y;
}

double unchanged(const Curve& change, double y, std::int64_t /*position*/) {
    const auto& [xs, ys] = change;
    const auto above =
        ys.front() < ys.back() ? std::ranges::lower_bound(ys, y) : std::ranges::lower_bound(ys, y, std::greater{});
    const double x = interpolated(ys, xs, above - ys.begin(), y);
    return std::isfinite(x) ? x : NAN;
}

/// These two give the position that an element came from, which may lie past the end.
std::int64_t sourceOf(const MovedRuns& change, const Shape& shape, const Shape& dense, std::int64_t position) {
    const std::int64_t stride = change.axis ? dense[*change.axis] : 1;
    const std::int64_t index = change.axis ? position / stride % shape[*change.axis] : position;
    const MovedRuns::Run& run = *std::prev(std::ranges::upper_bound(change.runs, index, {}, &MovedRuns::Run::to));
    return position + (run.from - run.to) * stride;
}

std::int64_t sourceOf(const WrongStrides& change, const Shape& shape, const Shape& dense, std::int64_t position) {
    std::int64_t source = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t stride = change.strideElems[axis];
        if (change.written && stride != dense[axis])
            return position + std::min(position / stride, shape[axis] - 1) * (dense[axis] - stride);
        source += position / dense[axis] % shape[axis] * stride;
    }
    return source;
}

template <typename Kind>
concept Moves = std::is_same_v<Kind, MovedRuns> || std::is_same_v<Kind, WrongStrides>;
template <typename Kind>
concept Redraws = std::is_same_v<Kind, Resize> || std::is_same_v<Kind, Colour>;

template <typename Kind>
ChangedValues applied(const Kind& change, const ChangedValues& before) {
    if constexpr (Redraws<Kind>) {
        return redrawn(change, before);
    } else if constexpr (Moves<Kind>) {
        const auto at = [change, before, dense = denseStrides(before.shape),
                         count = elementCount(before.shape)](std::int64_t position) {
            const std::int64_t source = sourceOf(change, before.shape, dense, position);
            return source < count ? before.at(source) : Span::anything();
        };
        return {before.shape, at, before.source};
    } else {
        const auto at = [own = std::make_shared<const Kind>(change), earlier = before.at](std::int64_t position) {
            return changed(*own, earlier(position), position);
        };
        return {before.shape, at, before.source};
    }
}

template <typename Kind>
void undoOnce(const Kind& change, const Shape& shape, std::int64_t first, SpillVector<float>& values) {
    if constexpr (Redraws<Kind>) {
        values = drawnBack(change, values);
    } else if constexpr (Moves<Kind>) {
        const Shape dense = denseStrides(shape);
        SpillVector<float> before(values.size(), NAN);
        for (std::int64_t i = 0; i < std::ssize(values); ++i) {
            if (const std::int64_t source = sourceOf(change, shape, dense, i); source < std::ssize(values))
                before[source] = values[i];
        }
        values = std::move(before);
    } else {
        for (std::int64_t i = 0; i < std::ssize(values); ++i)
            values[i] = static_cast<float>(unchanged(change, values[i], first + i));
    }
}

}  // namespace

ChangedValues ChangedValues::of(const Values& values) {
    const StoredArray dense = densified(values.takenAs(Layout::plain(values.shape())).tensor()->stored());
    const auto at = [slots = SlotValues(dense, {values.dtype()})](std::int64_t position) {
        return Span(slots[position]);
    };
    return {values.shape(), at, dense.storage};
}

ChangedValues ChangedValues::after(const Changes& changes) const {
    ChangedValues result = *this;
    for (const Change& change : changes)
        result = std::visit([&](const auto& each) { return applied(each, result); }, change);
    return result;
}

Values ChangedValues::usual() const {
    const auto decode = [spanAt = at](SlotRange range, float* values, float* /*steps*/) {
        for (std::int64_t i = 0; i < range.size(); ++i) values[i] = static_cast<float>(spanAt(range.begin + i).usual);
    };
    return {shape, DType::Float32, source, decode};
}

Values ChangedValues::nearestTo(const Values& other, const Rescale& rescale) const {
    const auto decode = [spanAt = at, other, rescale](SlotRange range, float* values, float* /*steps*/) {
        if (range.size() >= kFewestInRange) other.read(range, values);
        for (std::int64_t i = 0; i < range.size(); ++i) {
            const double found = range.size() >= kFewestInRange ? values[i] : other.at(range.begin + i);
            values[i] = static_cast<float>(spanAt(range.begin + i).nearestTo(found, rescale));
        }
    };
    return {shape, DType::Float32, source, decode};
}

bool keepPlaces(const Changes& changes) {
    const auto keeps = []<typename Kind>(const Kind&) { return !Moves<Kind> && !Redraws<Kind>; };
    return std::ranges::all_of(changes, [&](const Change& change) { return std::visit(keeps, change); });
}

SpillVector<float> undone(const Changes& changes, const Shape& shape, SpillVector<float> values, std::int64_t first) {
    for (const Change& change : changes | std::views::reverse)
        std::visit([&](const auto& each) { undoOnce(each, shape, first, values); }, change);
    return values;
}

}  // namespace layoutscope
