#include "core/analysis/cast_report.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/tensor/scalar_cast.h"

namespace layoutscope {
namespace {

constexpr int kHistogramBins = 64;

void raise(AxisErrors::Bar& bar, const AxisErrors::Bar& later) {
    if (later.error > bar.error) bar = later;
}

void merge(CastReport& total, const CastReport& later) {
    total.before.merge(later.before);
    total.after.merge(later.after);
    total.merge(later);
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

/// Reads a tensor before and after one cast, or beside another tensor, and measures what changed.
class LossFinder {
public:
    LossFinder(const Tensor& source, DType to, const CastOptions& cast)
        : m_shape(source.shape()),
          m_before(source),
          m_after(source, to, cast),
          m_cast(cast),
          m_copies(source.dtype() == to && !cast.rescale),
          m_losses(std::in_place, source, to, cast) {}
    LossFinder(const Tensor& reference, const Conversion& decoding)
        : m_shape(reference.shape()), m_before(reference), m_after(decoding.source, decoding.dtype, decoding.cast) {}

    [[nodiscard]] const CastOptions& cast() const { return m_cast; }

    [[nodiscard]] CastReport examine(SlotRange chunk) const {
        const std::vector<double> before = m_before.values(chunk);
        CastReport report;
        report.after = report.before = Statistics::of(before);
        if (m_copies) return report;

        if (m_losses) report.merge(m_losses->count(chunk, chunk.begin));
        std::vector<double> errors = m_after.values(chunk);
        report.after = Statistics::of(errors);
        for (std::int64_t i = 0; i < chunk.size(); ++i) {
            errors[i] = errorOf(intendedValue(before[i], m_cast), errors[i]);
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
        if (loss != nullptr && m_losses) {
            CastReport report;
            report.merge(m_losses->count(chunk, from));
            return (report.*loss).count > 0 ? std::optional((report.*loss).firstPosition) : std::nullopt;
        }
        const std::vector<double> before = m_before.values(chunk);
        const std::vector<double> after = m_copies ? before : m_after.values(chunk);
        for (std::int64_t i = from - chunk.begin; i < chunk.size(); ++i) {
            if (!std::isfinite(before[i]) || !std::isfinite(after[i])) return chunk.begin + i;
        }
        return std::nullopt;
    }

private:
    Shape m_shape;
    ElementStream m_before;
    ElementStream m_after;
    CastOptions m_cast;
    bool m_copies = false;
    std::optional<LossCounter> m_losses;
};

Histogram binsFor(const CastReport& report, const CastOptions& cast, bool wholeNumbers) {
    const double ends[] = {intendedValue(report.before.min, cast), intendedValue(report.before.max, cast),
                           report.after.min, report.after.max};
    const Statistics range = Statistics::of(ends);
    return range.finiteCount == 0 ? Histogram() : Histogram(range.min, range.max, kHistogramBins, wholeNumbers);
}

CastReport reportOn(const Tensor& source, const LossFinder& finder, const PassControl& control) {
    const std::int64_t count = source.layout().elementCount();

    CastReport report;
    report.errorsByAxis = emptyBars(source.shape());
    const auto findLosses = [&](SlotRange chunk) {
        return [&report, part = finder.examine(chunk)] { merge(report, part); };
    };
    reduceChunks(count, findLosses, partOf(control, 0, 0.5));

    const Histogram bins = binsFor(report, finder.cast(), !isFloat(source.dtype()) && !finder.cast().rescale);
    report.histogramBefore = report.histogramAfter = bins;
    const auto countValues = [&](SlotRange chunk) {
        return [&report, part = finder.count(chunk, bins)] {
            report.histogramBefore.merge(part.first);
            report.histogramAfter.merge(part.second);
        };
    };
    reduceChunks(count, countValues, partOf(control, 0.5, 1));
    source.stored().storage->verifyChecksum();
    return report;
}

std::optional<std::int64_t> findNext(const LossFinder& finder, std::int64_t count, Loss CastReport::* loss,
                                     std::int64_t after, const PassControl& control) {
    return findNextPosition(
        count, after, [&](SlotRange chunk, std::int64_t from) { return finder.firstWith(loss, chunk, from); }, control);
}

}  // namespace

double intendedValue(double value, const CastOptions& cast) {
    return cast.rescale ? value * cast.rescale->scale + cast.rescale->bias : value;
}

CastReport reportCast(const Tensor& source, DType dtype, const CastOptions& cast, const PassControl& control) {
    return reportOn(source, {source, dtype, cast}, control);
}

CastReport reportDifference(const Tensor& reference, const Conversion& decoding, const PassControl& control) {
    return reportOn(reference, {reference, decoding}, control);
}

std::optional<std::int64_t> findNextLoss(const Conversion& conversion, Loss CastReport::* loss, std::int64_t after,
                                         const PassControl& control) {
    return findNext({conversion.source, conversion.dtype, conversion.cast}, conversion.layout.elementCount(), loss,
                    after, control);
}

std::optional<std::int64_t> findNextNonFinite(const Tensor& reference, const Conversion& decoding, std::int64_t after,
                                              const PassControl& control) {
    return findNext({reference, decoding}, reference.layout().elementCount(), nullptr, after, control);
}

}  // namespace layoutscope
