#include "core/analysis/cast_report.h"

#include <cmath>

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

void merge(CastReport& total, const CastReport& later) {
    total.before.merge(later.before);
    total.after.merge(later.after);
    for (const auto kind :
         {&CastReport::overflowed, &CastReport::clamped, &CastReport::flushed, &CastReport::lostNan}) {
        merge(total.*kind, later.*kind);
    }
    if (later.largestError > total.largestError) {
        total.largestError = later.largestError;
        total.largestErrorPosition = later.largestErrorPosition;
    }
}

/// Tells the kinds of loss apart for one target.
class LossFinder {
public:
    LossFinder(DType from, DType to, const CastOptions& cast)
        : m_cast(cast),
          m_wraps(makeScalarCast(from, to, cast).rounding.wrap && !isFloat(to)),
          m_hasRange(to != DType::Bool),
          m_lowest(valueOf(lowestBits(to), to)),
          m_highest(valueOf(highestBits(to), to)) {}

    [[nodiscard]] CastReport examine(std::span<const double> before, std::span<const double> after,
                                     std::int64_t firstPosition) const {
        CastReport report{.before = Statistics::of(before), .after = Statistics::of(after)};
        for (std::int64_t i = 0; i < std::ssize(before); ++i) {
            const double intended = intendedValue(before[i], m_cast);
            if (intended == after[i]) continue;
            if (Loss* loss = lossOf(report, intended, after[i])) note(*loss, firstPosition + i);
            const double error = std::abs(after[i] - intended);
            if (error > report.largestError && std::isfinite(error)) {
                report.largestError = error;
                report.largestErrorPosition = firstPosition + i;
            }
        }
        return report;
    }

private:
    [[nodiscard]] Loss* lossOf(CastReport& report, double intended, double result) const {
        if (std::isnan(intended)) return std::isnan(result) ? nullptr : &report.lostNan;
        if (!std::isfinite(result)) return &report.overflowed;
        if (m_hasRange && (intended < m_lowest || intended > m_highest)) {
            return m_wraps ? &report.overflowed : &report.clamped;
        }
        return result == 0 ? &report.flushed : nullptr;
    }

    CastOptions m_cast;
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
    const ElementStream before(source);
    const ElementStream after(source, dtype, cast);
    const LossFinder finder(source.dtype(), dtype, cast);
    const std::int64_t count = source.layout().elementCount();

    CastReport report;
    const auto findLosses = [&](SlotRange chunk) {
        return [&report, part = finder.examine(before.values(chunk), after.values(chunk), chunk.begin)] {
            merge(report, part);
        };
    };
    reduceChunks(count, findLosses, halfOf(control, 0));

    const Histogram bins = binsFor(report, cast, !isFloat(source.dtype()) && !cast.rescale);
    report.histogramBefore = report.histogramAfter = bins;
    const auto countValues = [&](SlotRange chunk) {
        std::vector<double> intended = before.values(chunk);
        for (double& value : intended) value = intendedValue(value, cast);
        Histogram partBefore = bins;
        Histogram partAfter = bins;
        partBefore.add(intended);
        partAfter.add(after.values(chunk));
        return [&report, partBefore, partAfter] {
            report.histogramBefore.merge(partBefore);
            report.histogramAfter.merge(partAfter);
        };
    };
    reduceChunks(count, countValues, halfOf(control, 1));
    return report;
}

}  // namespace layoutscope
