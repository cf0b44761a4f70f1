#include "core/analysis/cast_report.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/arithmetic.h"

namespace layoutscope {
namespace {

constexpr int kHistogramBins = 64;

void note(Loss& loss, std::int64_t position) {
    if (loss.count++ == 0) loss.firstPosition = position;
}

void merge(Loss& total, const Loss& later) {
    if (total.count == 0) total.firstPosition = later.firstPosition;
    total.count += later.count;
}

void raise(AxisErrors::Bar& bar, const AxisErrors::Bar& later) {
    if (later.error > bar.error) bar = later;
}

void merge(CastReport& total, const CastReport& later) {
    total.before.merge(later.before);
    total.after.merge(later.after);
    for (const auto kind : {&CastReport::overflowed, &CastReport::clamped, &CastReport::flushed, &CastReport::lostNan,
                            &CastReport::newNan}) {
        merge(total.*kind, later.*kind);
    }
    if (later.largestError > total.largestError) {
        total.largestError = later.largestError;
        total.largestErrorPosition = later.largestErrorPosition;
    }
    for (std::size_t axis = 0; axis < later.errorsByAxis.size(); ++axis) {
        std::vector<AxisErrors::Bar>& bars = total.errorsByAxis[axis].bars;
        for (std::size_t bar = 0; bar < bars.size(); ++bar) raise(bars[bar], later.errorsByAxis[axis].bars[bar]);
    }
}

/// Zero unless both are finite.
double errorOf(double intended, double result) {
    const double error = std::abs(result - intended);
    return std::isfinite(error) ? error : 0;
}

std::vector<AxisErrors> emptyBars(const Shape& shape) {
    constexpr std::int64_t kMostBars = 128;
    std::vector<AxisErrors> axes;
    for (const std::int64_t extent : shape) {
        const std::int64_t each = std::max<std::int64_t>(1, ceilDiv(extent, kMostBars));
        axes.push_back({each, std::vector<AxisErrors::Bar>(ceilDiv(extent, each))});
    }
    return axes;
}

/// Finds the worst of each stretch of a row that shares a bar, and takes only that one to the other axes.
std::vector<AxisErrors> barsOf(const Shape& shape, std::span<const double> errors, std::int64_t firstPosition) {
    std::vector<AxisErrors> axes = emptyBars(shape);
    if (shape.empty()) return axes;
    Index index = unflatten(shape, firstPosition);
    const std::int64_t each = axes.back().indicesPerBar;
    for (std::int64_t at = 0; at < std::ssize(errors);) {
        const std::int64_t length =
            std::min({each - index.back() % each, shape.back() - index.back(), std::ssize(errors) - at});
        const auto worst = std::max_element(errors.begin() + at, errors.begin() + at + length);
        for (std::size_t axis = 0; *worst > 0 && axis < shape.size(); ++axis) {
            raise(axes[axis].bars[index[axis] / axes[axis].indicesPerBar],
                  {*worst, firstPosition + (worst - errors.begin())});
        }
        at += length;
        index.back() += length;
        for (std::size_t axis = shape.size() - 1; axis > 0 && index[axis] == shape[axis]; --axis) {
            index[axis] = 0;
            ++index[axis - 1];
        }
    }
    return axes;
}

/// Reads a tensor before and after one cast, and tells the kinds of loss apart.
class LossFinder {
public:
    LossFinder(const Tensor& source, DType to, const CastOptions& cast)
        : m_shape(source.shape()),
          m_before(source),
          m_after(source, to, cast),
          m_cast(cast),
          m_copies(source.dtype() == to && !cast.rescale),
          m_wraps(makeScalarCast(source.dtype(), to, cast).rounding.wrap && !isFloat(to)),
          m_hasRange(to != DType::Bool),
          m_lowest(valueOf(lowestBits(to), to)),
          m_highest(valueOf(highestBits(to), to)) {}

    [[nodiscard]] CastReport examine(SlotRange chunk) const {
        const std::vector<double> before = m_before.values(chunk);
        CastReport report{.before = Statistics::of(before)};
        report.after = report.before;
        if (m_copies) return report;

        std::vector<double> errors = m_after.values(chunk);
        report.after = Statistics::of(errors);
        for (std::int64_t i = 0; i < chunk.size(); ++i) {
            const double intended = intendedValue(before[i], m_cast);
            const double result = std::exchange(errors[i], errorOf(intended, errors[i]));
            if (intended == result) continue;
            if (const auto loss = lossOf(intended, result)) note(report.*loss, chunk.begin + i);
            if (isNewNan(intended, result)) note(report.newNan, chunk.begin + i);
            if (errors[i] > report.largestError) {
                report.largestError = errors[i];
                report.largestErrorPosition = chunk.begin + i;
            }
        }
        report.errorsByAxis = barsOf(m_shape, errors, chunk.begin);
        return report;
    }

    /// The values that the cast aims at, and those that it gives.
    [[nodiscard]] std::pair<Histogram, Histogram> count(SlotRange chunk, const Histogram& bins) const {
        std::vector<double> intended = m_before.values(chunk);
        for (double& value : intended) value = intendedValue(value, m_cast);
        std::pair counts(bins, bins);
        counts.first.add(intended);
        if (m_copies) return {counts.first, counts.first};
        counts.second.add(m_after.values(chunk));
        return counts;
    }

    [[nodiscard]] std::optional<std::int64_t> firstWith(Loss CastReport::* loss, SlotRange chunk,
                                                        std::int64_t from) const {
        const std::vector<double> before = m_before.values(chunk);
        const std::vector<double> after = m_copies ? before : m_after.values(chunk);
        for (std::int64_t i = from - chunk.begin; i < chunk.size(); ++i) {
            const double intended = intendedValue(before[i], m_cast);
            const bool matches = loss == nullptr               ? !std::isfinite(before[i]) || !std::isfinite(after[i])
                                 : loss == &CastReport::newNan ? isNewNan(intended, after[i])
                                                               : lossOf(intended, after[i]) == loss;
            if (matches) return chunk.begin + i;
        }
        return std::nullopt;
    }

private:
    static bool isNewNan(double intended, double result) { return std::isnan(result) && !std::isnan(intended); }

    [[nodiscard]] Loss CastReport::* lossOf(double intended, double result) const {
        if (intended == result) return nullptr;
        if (std::isnan(intended)) return std::isnan(result) ? nullptr : &CastReport::lostNan;
        if (!std::isfinite(result)) return &CastReport::overflowed;
        if (m_hasRange && (intended < m_lowest || intended > m_highest)) {
            return m_wraps ? &CastReport::overflowed : &CastReport::clamped;
        }
        return result == 0 ? &CastReport::flushed : nullptr;
    }

    Shape m_shape;
    ElementStream m_before;
    ElementStream m_after;
    CastOptions m_cast;
    bool m_copies;
    bool m_wraps;
    bool m_hasRange;
    double m_lowest;
    double m_highest;
};

Histogram binsFor(const CastReport& report, const CastOptions& cast, bool wholeNumbers) {
    const double ends[] = {intendedValue(report.before.min, cast), intendedValue(report.before.max, cast),
                           report.after.min, report.after.max};
    const Statistics range = Statistics::of(ends);
    return range.finiteCount == 0 ? Histogram() : Histogram(range.min, range.max, kHistogramBins, wholeNumbers);
}

/// Maps the progress of one of two passes to its half of the whole.
PassControl halfOf(const PassControl& control, int half) {
    if (!control.progress) return control;
    return {control.stop, [&control, half](double share) { control.progress((half + share) / 2); }};
}

}  // namespace

double intendedValue(double value, const CastOptions& cast) {
    return cast.rescale ? value * cast.rescale->scale + cast.rescale->bias : value;
}

CastReport reportCast(const Tensor& source, DType dtype, const CastOptions& cast, const PassControl& control) {
    const LossFinder finder(source, dtype, cast);
    const std::int64_t count = source.layout().elementCount();

    CastReport report{.errorsByAxis = emptyBars(source.shape())};
    const auto findLosses = [&](SlotRange chunk) {
        return [&report, part = finder.examine(chunk)] { merge(report, part); };
    };
    reduceChunks(count, findLosses, halfOf(control, 0));

    const Histogram bins = binsFor(report, cast, !isFloat(source.dtype()) && !cast.rescale);
    report.histogramBefore = report.histogramAfter = bins;
    const auto countValues = [&](SlotRange chunk) {
        return [&report, part = finder.count(chunk, bins)] {
            report.histogramBefore.merge(part.first);
            report.histogramAfter.merge(part.second);
        };
    };
    reduceChunks(count, countValues, halfOf(control, 1));
    source.stored().storage->verifyChecksum();
    return report;
}

std::optional<std::int64_t> findNextLoss(const Conversion& conversion, Loss CastReport::* loss, std::int64_t after,
                                         const PassControl& control) {
    const LossFinder finder(conversion.source, conversion.dtype, conversion.cast);
    return findNextPosition(
        conversion.layout.elementCount(), after,
        [&](SlotRange chunk, std::int64_t from) { return finder.firstWith(loss, chunk, from); }, control);
}

}  // namespace layoutscope
